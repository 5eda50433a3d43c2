// Playback controls: play, pause, step and seek. All frames are in memory, so none needs a request.

import { formatInteger } from "../format.js";
import { isDialogOpen } from "../ui/dialog.js";
import {
  createDiv,
  createElement,
  createIcon,
  createIconButton,
  createSelect,
  isEventTarget,
  setChildren,
} from "../ui/dom.js";
import { clamp } from "../utils.js";

const TARGET_DURATION_MS = 7000; // of the whole playback at normal speed
const MIN_FRAME_MS = 60;
const MAX_FRAME_MS = 700;
const FRAME_DURATION_DECAY = 0.85; // The first frames change most, so they are shown longest.
const SPEEDS = [0.25, 0.5, 1, 2, 4];
/** @type {Record<string, number | undefined>} */
const KEY_FRAME_OFFSETS = { ArrowLeft: -1, ArrowRight: 1, PageUp: -1, PageDown: 1 };

export class Player {
  frameIndex = 0;
  /** @type {PlaybackFrame[]} */
  #frames = [];
  /** @type {number | undefined} */
  #timer;
  #speed = 1;
  #playButton = createIconButton("play", "Play", () => this.#togglePlayback());
  #slider = createElement("input", { type: "range", min: 0, max: 0, "aria-label": "Step" });
  #counter = createElement("output");
  #onFrame;

  /** @param {(frameIndex: number) => void} onFrame */
  constructor(onFrame) {
    this.#onFrame = onFrame;
    this.#slider.addEventListener("input", () => this.#pauseAt(this.#slider.valueAsNumber));
    const speedChoices = SPEEDS.map((speed) => [String(speed), `${speed}×`]);
    this.element = createDiv(
      "player card",
      createIconButton("back", "Step back", () => this.#pauseAt(this.frameIndex - 1)),
      this.#playButton,
      createIconButton("forward", "Step forward", () => this.#pauseAt(this.frameIndex + 1)),
      this.#slider,
      this.#counter,
      createSelect("Speed", speedChoices, "1", (speed) => {
        this.#speed = Number(speed);
      }),
    );
  }

  /** @param {PlaybackFrame[]} frames */
  setFrames(frames) {
    this.pause();
    this.#frames = frames;
    this.#slider.max = String(Math.max(0, frames.length - 1));
    this.#counter.textContent = "";
  }

  /** @param {number} frameIndex */
  seek(frameIndex) {
    if (!this.#frames.length) return;
    const lastIndex = this.#frames.length - 1;
    this.frameIndex = clamp(frameIndex, 0, lastIndex);
    const [step, lastStep] = [this.frameIndex, lastIndex].map((index) =>
      formatInteger(this.#frames[index].number + 1),
    );
    this.#counter.textContent = `Step ${step} of ${lastStep}`;
    this.#slider.value = String(this.frameIndex);
    this.#slider.setAttribute("aria-valuetext", this.#counter.textContent);
    this.#onFrame(this.frameIndex);
  }

  autoplay() {
    if (!matchMedia("(prefers-reduced-motion: reduce)").matches) this.#play();
  }

  pause() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#setPlayButton("play", "Play");
  }

  /**
   * A focused control keeps the keys that it uses, except Page Up and Page Down, which presentation remotes send.
   * @param {KeyboardEvent} event
   */
  handleKey(event) {
    const isSpace = event.key === " ";
    const frameOffset = KEY_FRAME_OFFSETS[event.key];
    if ((!isSpace && !frameOffset) || event.altKey || event.metaKey || isDialogOpen()) return;
    const controlSelector = isSpace ? "button, select, summary, [type=checkbox]" : "input, select";
    if (!event.key.startsWith("Page") && isEventTarget(event, controlSelector)) return;
    event.preventDefault();
    if (frameOffset) this.#pauseAt(this.frameIndex + frameOffset);
    else this.#togglePlayback();
  }

  /** @param {number} frameIndex */
  #pauseAt(frameIndex) {
    this.pause();
    this.seek(frameIndex);
  }

  #togglePlayback() {
    if (this.#timer) {
      this.pause();
      return;
    }
    if (this.frameIndex === this.#frames.length - 1) this.seek(0);
    this.#play();
  }

  #play() {
    if (this.frameIndex >= this.#frames.length - 1) {
      this.pause();
      return;
    }
    if (!this.#timer) this.#setPlayButton("pause", "Pause");
    const baseDuration = clamp(TARGET_DURATION_MS / this.#frames.length, MIN_FRAME_MS, MAX_FRAME_MS);
    const duration = Math.max(baseDuration, MAX_FRAME_MS * FRAME_DURATION_DECAY ** this.frameIndex);
    this.#timer = setTimeout(() => {
      this.seek(this.frameIndex + 1);
      this.#play();
    }, duration / this.#speed);
  }

  /** @param {"play" | "pause"} iconName @param {string} label */
  #setPlayButton(iconName, label) {
    setChildren(this.#playButton, createIcon(iconName));
    this.#playButton.title = label;
    this.#playButton.ariaLabel = label;
  }
}

// The Watch view: plays back a method's iterations on the open dataset, beside the ground truth.

import { runTask } from "../api.js";
import { getMethod, session } from "../session.js";
import { state } from "../state.js";
import { downloadTaskResult } from "../ui/background_tasks.js";
import { createButton, createDiv, createElement, setChildrenKeepingFocus } from "../ui/dom.js";
import { createMethodPicker } from "../ui/method_picker.js";
import { ParameterForm } from "../ui/parameter_form.js";
import { TaskRunner } from "../ui/task_runner.js";
import { withParameter } from "../utils.js";
import { PlaybackPanels } from "./panels.js";
import { Player } from "./player.js";

/**
 * The default initializations converge in too few iterations to watch, so the view uses random ones.
 * If a method accepts two entries for one parameter, the later one applies.
 * @type {[string, ParameterValue][]}
 */
const RANDOM_INIT_PARAMS = [
  ["init", "random"],
  ["init_params", "random"],
  ["init_params", "random_from_data"],
  ["n_init", 1],
];
const INIT_PARAMETER_NAMES = ["init", "init_params"];
// These methods get no n_clusters, because their selection of it is what the playback shows.
const COUNT_SELECTING_METHODS = ["auto", "leiden", "louvain", "affinity-propagation"];
const DEBOUNCE_MS = 200;
const MAX_PREVIEW_FRAMES = 200;

export class WatchView {
  #runner = new TaskRunner();
  #settingsContainer = createElement("div");
  #panels = new PlaybackPanels();
  #player = new Player((frameIndex) => this.#showFrame(frameIndex));
  #exportButton = createButton("Save as GIF", () => this.#exportGif(), { disabled: true });
  #nextSeedButton = createButton("New start", () => this.#runWithNextSeed());
  /** @type {ParameterForm | null} */
  #form = null;
  /** It has a `request` once the run is complete. @type {(Playback & {request?: PlaybackRequest}) | null} */
  #playback = null;
  #debounceTimer = 0;

  constructor() {
    const runButton = createButton("Run", () => this.#recordPlayback(), { class: "primary" });
    this.#panels.element.append(this.#runner.element);
    this.element = createDiv(
      "view watch",
      createElement(
        "aside",
        { class: "sidebar", "aria-label": "Settings" },
        this.#settingsContainer,
        createDiv("buttons", runButton, this.#nextSeedButton, this.#exportButton),
      ),
      createDiv("main-panel", this.#panels.element, this.#player.element),
    );
    addEventListener("keydown", (event) => {
      if (!this.element.hidden) this.#player.handleKey(event);
    });
  }

  refresh() {
    this.#renderSettings();
    this.#recordPlayback(this.#settings.frameIndex);
  }

  cancelTasks() {
    this.#runner.cancel();
    clearTimeout(this.#debounceTimer);
  }

  pause() {
    this.#player.pause();
  }

  get #settings() {
    const { methods } = session.info;
    state.watch ??= createDefaultSettings(methods.includes("kmeans") ? "kmeans" : methods[0]);
    return state.watch;
  }

  #renderSettings() {
    const { method, params } = this.#settings;
    const { parameters } = getMethod(method);
    const primaryNames = [...INIT_PARAMETER_NAMES, "random_state"];
    this.#form = new ParameterForm(
      parameters,
      ({ name }, value) => {
        this.#setParameter(name, value);
        clearTimeout(this.#debounceTimer);
        this.#debounceTimer = setTimeout(() => this.#recordPlayback(), DEBOUNCE_MS);
      },
      primaryNames,
    );
    const picker = createMethodPicker(method, (selectedMethod) => {
      state.watch = createDefaultSettings(selectedMethod);
      this.refresh();
    });
    picker.append(this.#form.element);
    this.#form.setValues(params);
    this.#nextSeedButton.hidden = !parameters.some(({ name }) => INIT_PARAMETER_NAMES.includes(name));
    setChildrenKeepingFocus(this.#settingsContainer, picker);
  }

  /** @param {string} name @param {ParameterValue | undefined} value */
  #setParameter(name, value) {
    this.#settings.params = withParameter(this.#settings.params, name, value);
    this.#form?.setValues(this.#settings.params);
  }

  /** Run the method, then play from the start, or pause at `frameIndex`. @param {number} [frameIndex] */
  async #recordPlayback(frameIndex) {
    clearTimeout(this.#debounceTimer);
    const { method, params } = structuredClone(this.#settings);
    const request = { ...session.dataset, method, params, view: session.layoutRequest };
    this.#setPlayback(null);
    await this.#runner.run("Running", async (options) => {
      const playback = await runTask("watch", request, {
        ...options,
        onMessage: ({ rows, glimpse: previewFrame }) => {
          if (rows && previewFrame) this.#appendPreviewFrame(rows, previewFrame);
        },
      });
      this.#setPlayback({ ...playback, request });
      const lastFrame = playback.shots[playback.shots.length - 1];
      this.#form?.setValues(this.#settings.params, {
        n_clusters: lastFrame.shares.length,
        ...playback.params,
      });
      this.#player.seek(frameIndex ?? 0);
      if (frameIndex === undefined && !this.element.hidden) this.#player.autoplay();
    });
  }

  /** @param {(Playback & {request?: PlaybackRequest}) | null} playback */
  #setPlayback(playback) {
    this.#playback = playback;
    this.#exportButton.disabled = !playback?.request;
    this.#panels.setPlayback(session.layout, playback);
    this.#player.setFrames(playback?.shots ?? []);
  }

  /** Preview frames can be browsed during a run and after it is cancelled. @param {IntArray} rows @param {PlaybackFrame} frame */
  #appendPreviewFrame(rows, frame) {
    let frames = this.#playback?.shots ?? [];
    const isAtEnd = this.#player.frameIndex >= frames.length - 1;
    if (frames.length >= MAX_PREVIEW_FRAMES) frames = frames.filter((_, index) => index % 2 === 0);
    this.#setPlayback({ rows, shots: [...frames, frame] });
    this.#player.seek(isAtEnd ? Infinity : this.#player.frameIndex);
  }

  /** @param {number} frameIndex */
  #showFrame(frameIndex) {
    this.#settings.frameIndex = frameIndex;
    this.#panels.showFrame(frameIndex);
  }

  #runWithNextSeed() {
    this.#setParameter("random_state", Number(this.#settings.params.random_state ?? 0) + 1);
    this.#recordPlayback();
  }

  #exportGif() {
    if (this.#playback?.request) downloadTaskResult("Rendering the GIF", "film", this.#playback.request);
  }
}

/** @param {string} method */
function createDefaultSettings(method) {
  const parameters = new Map(getMethod(method).parameters.map((parameter) => [parameter.name, parameter]));
  const acceptedEntries = RANDOM_INIT_PARAMS.filter(([name, value]) =>
    typeof value === "string" ? parameters.get(name)?.choices.includes(value) : parameters.has(name),
  );
  const params = Object.fromEntries(acceptedEntries);
  const trueCount = session.layout.truth?.sizes.length;
  if (trueCount && parameters.has("n_clusters") && !COUNT_SELECTING_METHODS.includes(method)) {
    params.n_clusters = trueCount;
  }
  return { method, params };
}

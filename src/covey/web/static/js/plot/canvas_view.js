// A canvas that fills its container at device resolution and is redrawn at most once per frame.

import { theme } from "../theme.js";
import { createDiv, createElement } from "../ui/dom.js";
import { requireValue } from "../utils.js";

export class CanvasView {
  #isDirty = false;
  width = 0;
  height = 0;

  /** @param {string} label The accessible name. */
  constructor(label) {
    this.canvas = createElement("canvas", { role: "img", "aria-label": label });
    this.element = createDiv("canvas-view", this.canvas);
    this.context = requireValue(
      this.canvas.getContext("2d", { alpha: false, willReadFrequently: true }),
      "The 2D context",
    );
    new ResizeObserver(([{ contentRect }]) => {
      this.width = contentRect.width;
      this.height = contentRect.height;
      this.render();
    }).observe(this.element);
    this.canvas.canvasView = this;
  }

  /** The root font size in pixels. Plot dimensions are multiples of it, so they scale with the window. */
  get em() {
    return parseFloat(getComputedStyle(document.documentElement).fontSize);
  }

  /** @param {number} sizeInEm */
  getFont(sizeInEm, weight = 400) {
    return `${weight} ${sizeInEm * this.em}px ${getComputedStyle(document.body).fontFamily}`;
  }

  /** The position of an event, in CSS pixels of this canvas. @param {MouseEvent} event @returns {Point} */
  getEventPixel(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  makeFocusable() {
    this.canvas.tabIndex = 0;
    this.canvas.setAttribute("role", "application"); // so that screen readers forward the arrow keys
  }

  invalidate() {
    if (this.#isDirty) return;
    this.#isDirty = true;
    requestAnimationFrame(() => {
      if (this.#isDirty) this.render();
    });
  }

  render() {
    this.#isDirty = false;
    if (!this.width || !this.height) return;
    const { canvas, context } = this;
    const deviceWidth = Math.round(this.width * devicePixelRatio) || 1;
    const deviceHeight = Math.round(this.height * devicePixelRatio) || 1;
    if (canvas.width !== deviceWidth || canvas.height !== deviceHeight) {
      canvas.width = deviceWidth;
      canvas.height = deviceHeight;
    }
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.fillStyle = theme.colors.background;
    context.fillRect(0, 0, this.width + 1, this.height + 1);
    context.save();
    this.draw();
    context.restore();
  }

  /** Subclasses draw on `this.context` here, in CSS pixels. */
  draw() {}
}

theme.addEventListener("change", () => {
  for (const canvas of document.querySelectorAll("canvas")) canvas.canvasView?.invalidate();
});

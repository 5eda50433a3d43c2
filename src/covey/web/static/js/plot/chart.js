// A method's diagnostic chart, drawn from a chart specification, with a draggable handle that sets parameters.

import { getPaletteColor, readCssVariable, theme } from "../theme.js";
import { clamp, roundSignificant } from "../utils.js";
import { clipToBox, computeLinearTicks, computeNonlinearTicks, computePlotBox, drawAxes } from "./axes.js";
import { CanvasView } from "./canvas_view.js";
import { ARROW_DIRECTIONS } from "./gestures.js";
import { drawDisc, tracePolyline } from "./overlays.js";

/** @type {["x", "y"]} */
const AXIS_NAMES = ["x", "y"];
const KEY_STEPS_PER_AXIS = 40;
const MAX_OVERSHOOT = 9; // in axis lengths; gives infinite values a finite pixel position

export class Chart extends CanvasView {
  /** @type {ChartSpec | null} */
  #spec = null;
  /** The axes and handle at the start of a drag, which new results must not move. @type {Partial<ChartSpec> | null} */
  #dragSnapshot = null;
  /** @type {ArrayLike<number>} */
  #clusterColors = [];
  #onDrag;

  /** @param {(params: Record<string, number>) => void} onDrag Receives the values that the handle sets. */
  constructor(onDrag) {
    super("The method's chart");
    this.#onDrag = onDrag;
    this.makeFocusable();
    this.canvas.addEventListener("pointerdown", (event) => {
      if (!this.#spec?.handle) return;
      this.canvas.setPointerCapture(event.pointerId);
      const { x, y, handle } = this.#spec;
      this.#dragSnapshot = { x, y, handle };
      this.#moveHandle(this.getEventPixel(event));
    });
    this.canvas.addEventListener("pointermove", (event) => {
      if (this.#dragSnapshot) this.#moveHandle(this.getEventPixel(event));
    });
    this.canvas.addEventListener("lostpointercapture", () => {
      this.#dragSnapshot = null;
      this.invalidate();
    });
    this.canvas.addEventListener("keydown", (event) => this.#handleKey(event));
  }

  /** @param {ChartSpec} spec @param {IntArray} clusterColors */
  setData(spec, clusterColors) {
    this.#spec = spec;
    this.#clusterColors = clusterColors;
    this.canvas.setAttribute("aria-label", `${spec.title}. ${spec.note}`);
    this.canvas.dataset.dragAxes = Object.keys(spec.handle ?? {}).join("");
    this.invalidate();
  }

  get #displayedSpec() {
    return this.#spec && { ...this.#spec, ...this.#dragSnapshot };
  }

  /** @param {ChartSpec} spec */
  #createScales({ x, y }) {
    const box = computePlotBox(this, { hasXTicks: !x.bare, hasXTitle: Boolean(x.name) });
    return {
      box,
      x: createScale(x, box.left, box.width, box.width / (6 * this.em)),
      y: createScale(y, box.top + box.height, -box.height, box.height / (2.6 * this.em)),
    };
  }

  /** @param {number[]} pixel */
  #moveHandle(pixel) {
    const spec = this.#displayedSpec;
    if (!spec?.handle) return;
    const scales = this.#createScales(spec);
    /** @type {Record<string, number>} */
    const params = {};
    for (const [dimension, axis] of AXIS_NAMES.entries()) {
      const binding = spec.handle[axis];
      if (!binding) continue;
      binding.at = scales[axis].toValue(pixel[dimension]);
      params[binding.sets] = binding.at;
    }
    this.invalidate();
    this.#onDrag(params);
  }

  /** @param {KeyboardEvent} event */
  #handleKey(event) {
    const spec = this.#displayedSpec;
    const direction = ARROW_DIRECTIONS[event.key];
    if (!spec?.handle || !direction) return;
    event.preventDefault();
    const scales = this.#createScales(spec);
    const pixel = AXIS_NAMES.map((axis, dimension) => {
      const { toPixel, centerPixel, keyStep } = scales[axis];
      const value = spec.handle?.[axis]?.at;
      return (value == null ? centerPixel : toPixel(value)) + keyStep * direction[dimension];
    });
    this.#moveHandle(pixel);
  }

  /** @override */
  draw() {
    const spec = this.#displayedSpec;
    if (!spec) return;
    const scales = this.#createScales(spec);
    const { box } = scales;
    drawAxes(this, box, scales.x, scales.y);
    clipToBox(this.context, {
      left: box.left - 6,
      top: box.top,
      width: box.width + 12,
      height: box.height + 4,
    });
    for (const mark of spec.marks) {
      this.#drawMark(
        mark,
        mark.x.map((x, index) => [scales.x.toPixel(x), scales.y.toPixel(mark.y[index] ?? Infinity)]),
      );
    }
    const [left, top] = AXIS_NAMES.map((axis) => {
      const value = spec.handle?.[axis]?.at;
      return value == null ? null : scales[axis].toPixel(value);
    });
    if (left !== null || top !== null) this.#drawHandle(box, left, top);
  }

  /** @param {ChartMark} mark @param {Point[]} pixels */
  #drawMark({ kind, tone: colorVariable, cluster, bold }, pixels) {
    const { context } = this;
    const colorIndex = cluster < 0 ? -1 : this.#clusterColors[cluster];
    const color = colorVariable ? readCssVariable(colorVariable) : getPaletteColor(colorIndex);
    context.globalAlpha = colorVariable === "faint" && kind !== "line" ? 0.45 : 1;
    if (kind === "dots") {
      const radius = this.em * (bold ? 0.36 : 0.17);
      for (const pixel of pixels)
        drawDisc(context, pixel, radius, color, bold ? theme.colors.background : null);
    } else if (kind === "area") {
      tracePolyline(context, pixels);
      context.fillStyle = color;
      context.fill();
    } else {
      tracePolyline(context, pixels);
      context.strokeStyle = color;
      context.lineWidth = bold ? 2 : 1.3;
      context.lineCap = "square";
      context.stroke();
    }
    context.globalAlpha = 1;
  }

  /**
   * A handle on one axis is a dashed line. On both axes it is the corner of a shaded region.
   * @param {Box} box @param {number | null} left @param {number | null} top
   */
  #drawHandle(box, left, top) {
    const { context, em } = this;
    const { accent, background } = theme.colors;
    const right = box.left + box.width;
    if (left !== null && top !== null) {
      context.fillStyle = accent;
      context.globalAlpha = 0.08;
      context.fillRect(left, box.top, right - left, top - box.top);
      context.globalAlpha = 1;
    }
    const vertices = [[left ?? box.left, top ?? box.top + box.height]];
    if (left !== null) vertices.unshift([left, box.top]);
    if (top !== null) vertices.push([right, top]);
    tracePolyline(context, vertices);
    context.strokeStyle = accent;
    context.lineWidth = 1.5;
    context.lineCap = "butt";
    context.setLineDash([5, 4]);
    context.stroke();
    context.setLineDash([]);
    drawDisc(
      context,
      [left ?? right - 0.5 * em, top ?? box.top + 0.5 * em],
      0.4 * em,
      background,
      accent,
      2.5,
    );
  }
}

/** @param {ChartAxis} axis @param {number} startPixel @param {number} pixelLength @param {number} tickCount */
function createScale(axis, startPixel, pixelLength, tickCount) {
  const { name, low, high, log: isLog, bare: hidesTicks, whole: isInteger } = axis;
  const start = isLog ? Math.log(low) : low;
  const end = isLog ? Math.log(high) : high;
  const ticks = isLog
    ? computeNonlinearTicks(start, end, tickCount, Math.exp)
    : computeLinearTicks(low, high, tickCount, isInteger ? 1 : 0);
  return {
    name,
    ticks: hidesTicks ? [] : ticks,
    centerPixel: startPixel + pixelLength / 2,
    keyStep: Math.abs(pixelLength) / (isInteger ? high - low : KEY_STEPS_PER_AXIS),
    /** @param {number} value */
    toPixel(value) {
      const position = isLog ? Math.log(value) : value;
      return (
        startPixel + pixelLength * clamp((position - start) / (end - start), -MAX_OVERSHOOT, MAX_OVERSHOOT)
      );
    },
    /** @param {number} pixel */
    toValue(pixel) {
      const position = start + (end - start) * clamp((pixel - startPixel) / pixelLength, 0.004, 1);
      const value = isLog ? Math.exp(position) : position;
      return isInteger ? Math.max(1, Math.round(value)) : roundSignificant(value);
    },
  };
}

// A scatter plot of a layout's rows, colored by cluster, with an optional overlay.

import { parseHexColor, theme } from "../theme.js";
import { clipToBox, computeLinearTicks, computeNonlinearTicks, computePlotBox, drawAxes } from "./axes.js";
import { Camera, createDefaultViewport } from "./camera.js";
import { CanvasView } from "./canvas_view.js";
import { drawEdges } from "./overlays.js";
import { drawPoints } from "./points.js";

export class ScatterPlot extends CanvasView {
  viewport = createDefaultViewport();
  /** @type {PointLayout | null} */
  layout = null;
  visibleRowCount = 0;
  /** @type {(() => void) | null} */
  onDrawn = null;
  /** @type {Uint8Array | null} */
  #colorIndices = null;
  /** @type {ScatterStyle} */
  #style = {};
  #hasAxes;
  #markerScale;

  /** @param {string} label */
  constructor(label, { hasAxes = false, markerScale = 1 } = {}) {
    super(label);
    this.#hasAxes = hasAxes;
    this.#markerScale = markerScale;
  }

  /** @param {PointLayout} layout @param {ScatterStyle} style */
  setData(layout, style = {}) {
    this.layout = layout;
    this.#style = style;
    this.#colorIndices = null;
    this.invalidate();
  }

  resetViewport() {
    Object.assign(this.viewport, createDefaultViewport());
    this.invalidate();
  }

  /**
   * Add a canvas listener that is called only while the plot has data.
   * @template {keyof HTMLElementEventMap} Type
   * @param {Type} type @param {(event: HTMLElementEventMap[Type]) => void} listener
   */
  addListener(type, listener) {
    this.canvas.addEventListener(type, (event) => {
      if (this.layout) listener(event);
    });
  }

  get camera() {
    return new Camera(this.viewport, this.#computeBox(), this.layout?.shape);
  }

  /** @override */
  draw() {
    const { camera, context, layout } = this;
    if (!layout) return;
    if (this.#axes) {
      const [xScale, yScale] = this.#axes.map((axis, dimension) =>
        this.#createScale(camera, axis, dimension),
      );
      drawAxes(this, camera.box, xScale, yScale);
    }
    clipToBox(context, camera.box);
    drawEdges(this, layout);
    this.#colorIndices ??= this.#computeColorIndices(layout.x.length);
    const { dimmed, secondaryText } = theme.colors;
    const points = {
      x: layout.x,
      y: layout.y,
      colorIndices: this.#colorIndices,
      palette: [...theme.palette, parseHexColor(dimmed), parseHexColor(secondaryText)],
      firstBackgroundIndex: theme.palette.length - 1,
    };
    this.visibleRowCount = drawPoints(context, camera, points, (this.#markerScale * this.em) / 14);
    this.#style.drawOverlay?.(this);
    this.onDrawn?.();
  }

  /** Return null if no row is within `maxDistance` pixels. @param {Point} pixel @param {number} maxDistance */
  findNearestRow([left, top], maxDistance) {
    if (!this.layout) return null;
    const { x, y } = this.layout;
    const { originX, originY, scaleX, scaleY } = this.camera;
    let nearestRow = null;
    let minSquaredDistance = maxDistance * maxDistance;
    for (let row = 0; row < x.length; row++) {
      const squaredDistance =
        (originX + x[row] * scaleX - left) ** 2 + (originY + y[row] * scaleY - top) ** 2;
      if (squaredDistance < minSquaredDistance) {
        nearestRow = row;
        minSquaredDistance = squaredDistance;
      }
    }
    return nearestRow;
  }

  get #axes() {
    return this.#hasAxes ? this.layout?.sides : undefined;
  }

  #computeBox() {
    const axes = this.#axes;
    if (axes) return computePlotBox(this, { hasXTicks: !axes[0].bare, hasYTicks: !axes[1].bare });
    const margin = 0.3 * this.em;
    return { left: margin, top: margin, width: this.width - 2 * margin, height: this.height - 2 * margin };
  }

  /** Each row's index into the theme palette, extended by the dimmed and unlabeled colors. @param {number} rowCount */
  #computeColorIndices(rowCount) {
    const { labels, colors, focusedCluster = null, isDimmed } = this.#style;
    const noiseIndex = theme.palette.length - 1;
    const dimmedIndex = noiseIndex + 1;
    const unlabeledIndex = noiseIndex + 2;
    const colorIndices = new Uint8Array(rowCount);
    if (!labels || !colors) return colorIndices.fill(isDimmed ? dimmedIndex : unlabeledIndex);
    // Indexed by label + 1, because noise has label -1.
    const lookup = [noiseIndex, ...colors].map((colorIndex, index) =>
      focusedCluster === null || index - 1 === focusedCluster ? colorIndex : dimmedIndex,
    );
    for (let row = 0; row < rowCount; row++) colorIndices[row] = lookup[labels[row] + 1];
    return colorIndices;
  }

  /** @param {Camera} camera @param {LayoutAxis} axis @param {number} dimension 0 for x, 1 for y. */
  #createScale(camera, { name, low, high, knee: linearWidth, bare: hidesTicks }, dimension) {
    const { left, top, width, height } = camera.box;
    const corners = [camera.toCoordinates(left, top + height), camera.toCoordinates(left + width, top)];
    const [start, end] = corners.map((corner) => low + corner[dimension] * (high - low));
    const tickCount = dimension === 0 ? width / (7 * this.em) : height / (4.5 * this.em);
    const ticks = linearWidth
      ? computeNonlinearTicks(start, end, tickCount, (position) => linearWidth * Math.sinh(position))
      : computeLinearTicks(start, end, tickCount);

    /** @param {number} value */
    function toPixel(value) {
      const position = linearWidth ? Math.asinh(value / linearWidth) : value;
      const coordinate = (position - low) / (high - low);
      return camera.toPixel(coordinate, coordinate)[dimension];
    }

    return { name, ticks: hidesTicks ? [] : ticks, toPixel };
  }
}

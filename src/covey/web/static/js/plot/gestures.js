// Pan, zoom, hover and selection in a scatter plot, by pointer and by keyboard.

/** @import { ScatterPlot } from "./scatter.js" */

const MAX_CLICK_DISTANCE = 4; // pixels; a pointer that moves further is dragging
const KEY_ZOOM_FACTOR = 1.4;

/** @type {Record<string, Point | undefined>} */
export const ARROW_DIRECTIONS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/**
 * The callbacks receive a row index, or null if no row is near the pointer.
 * @param {ScatterPlot} plot @param {Record<"onHover" | "onSelect", (row: number | null) => void>} callbacks
 */
export function addGestures(plot, { onHover, onSelect }) {
  /** @type {{lastPixel: Point, distance: number} | null} */
  let drag = null;

  /** @param {MouseEvent} event */
  function findRowUnderPointer(event) {
    return plot.findNearestRow(plot.getEventPixel(event), plot.em);
  }

  function handleCameraChange() {
    plot.invalidate();
    onHover(null);
  }

  /** Return whether the key has an action. @param {string} key */
  function handleKey(key) {
    const direction = ARROW_DIRECTIONS[key];
    if (direction) {
      plot.camera.pan(-3 * plot.em * direction[0], -3 * plot.em * direction[1]);
      handleCameraChange();
    } else if (["+", "=", "-"].includes(key)) {
      plot.camera.zoom(key === "-" ? 1 / KEY_ZOOM_FACTOR : KEY_ZOOM_FACTOR);
      handleCameraChange();
    } else if (key === "0") {
      plot.resetViewport();
    } else if (key === "Escape") {
      onSelect(null);
    } else if (key === "Enter") {
      const row = plot.findNearestRow(plot.camera.centerPixel, Infinity);
      onSelect(row);
      onHover(row);
    } else {
      return false;
    }
    return true;
  }

  plot.makeFocusable();
  plot.addListener("pointerdown", (event) => {
    plot.canvas.setPointerCapture(event.pointerId);
    drag = { lastPixel: plot.getEventPixel(event), distance: 0 };
  });
  plot.addListener("pointermove", (event) => {
    if (!drag) {
      onHover(findRowUnderPointer(event));
      return;
    }
    const pixel = plot.getEventPixel(event);
    const deltaX = pixel[0] - drag.lastPixel[0];
    const deltaY = pixel[1] - drag.lastPixel[1];
    drag = { lastPixel: pixel, distance: drag.distance + Math.hypot(deltaX, deltaY) };
    if (drag.distance > MAX_CLICK_DISTANCE) {
      plot.camera.pan(deltaX, deltaY);
      handleCameraChange();
    }
  });
  plot.addListener("pointerup", (event) => {
    if (drag && drag.distance <= MAX_CLICK_DISTANCE) onSelect(findRowUnderPointer(event));
    drag = null;
  });
  plot.addListener("pointercancel", () => {
    drag = null;
  });
  plot.addListener("pointerleave", () => onHover(null));
  plot.addListener("blur", () => onHover(null));
  plot.addListener("dblclick", () => plot.resetViewport());
  plot.addListener("wheel", (event) => {
    event.preventDefault();
    const pixelsPerUnit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const pinchGain = event.ctrlKey ? 5 : 1; // Browsers report a touchpad pinch as Ctrl+wheel.
    plot.camera.zoom(Math.exp((-event.deltaY * pixelsPerUnit * pinchGain) / 500), plot.getEventPixel(event));
    handleCameraChange();
  });
  plot.addListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (handleKey(event.key)) event.preventDefault();
  });
}

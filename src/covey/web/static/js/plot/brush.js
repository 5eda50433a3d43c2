// Freehand strokes on a plot, drawn with the pointer or with Space and the arrow keys.

/** @import { ScatterPlot } from "./scatter.js" */
import { createElement } from "../ui/dom.js";
import { clamp } from "../utils.js";
import { ARROW_DIRECTIONS } from "./gestures.js";

/**
 * Return the cursor element. The callbacks receive normalized coordinates.
 * @param {ScatterPlot} plot
 * @param {{onStart: (point: Point) => void, onMove: (point: Point) => void, onEnd: () => void}} callbacks
 */
export function addBrush(plot, { onStart, onMove, onEnd }) {
  const cursor = createElement("i", { class: "brush-cursor", hidden: true });
  /** @type {Point | null} */
  let cursorPixel = null;
  let isDrawing = false;

  function getCursorPixel() {
    return cursorPixel ?? plot.camera.centerPixel;
  }

  /** @param {Point} pixel */
  function moveCursor([left, top]) {
    cursorPixel = [clamp(left, 0, plot.width), clamp(top, 0, plot.height)];
    cursor.hidden = false;
    cursor.style.left = `${cursorPixel[0]}px`;
    cursor.style.top = `${cursorPixel[1]}px`;
    if (isDrawing) onMove(plot.camera.toCoordinates(...cursorPixel));
  }

  /** @param {boolean} shouldDraw */
  function setDrawing(shouldDraw) {
    if (shouldDraw === isDrawing) return;
    isDrawing = shouldDraw;
    cursor.classList.toggle("drawing", isDrawing);
    if (isDrawing) onStart(plot.camera.toCoordinates(...getCursorPixel()));
    else onEnd();
  }

  function hideCursor() {
    cursor.hidden = true;
  }

  plot.element.append(cursor);
  plot.makeFocusable();
  plot.addListener("pointerdown", (event) => {
    plot.canvas.setPointerCapture(event.pointerId);
    moveCursor(plot.getEventPixel(event));
    setDrawing(true);
  });
  plot.addListener("pointermove", (event) => moveCursor(plot.getEventPixel(event)));
  plot.addListener("pointerup", () => setDrawing(false));
  plot.addListener("pointercancel", () => setDrawing(false));
  plot.addListener("pointerleave", hideCursor);
  plot.addListener("blur", () => {
    setDrawing(false);
    hideCursor();
  });
  plot.addListener("keydown", (event) => {
    const isSpace = event.key === " ";
    const direction = isSpace ? [0, 0] : ARROW_DIRECTIONS[event.key];
    if (!direction) return;
    event.preventDefault();
    const step = plot.em * (event.shiftKey ? 4 : 1);
    const [left, top] = getCursorPixel();
    moveCursor([left + step * direction[0], top + step * direction[1]]);
    if (isSpace && !event.repeat) setDrawing(!isDrawing);
  });
  return cursor;
}

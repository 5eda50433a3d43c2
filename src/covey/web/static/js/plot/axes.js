// Axes: tick values, tick labels, grid lines and titles.

/** @import { CanvasView } from "./canvas_view.js" */
import { theme } from "../theme.js";

/** @typedef {{name: string, ticks: number[], toPixel: (value: number) => number}} AxisScale */

const TICK_MULTIPLIERS = [1, 2, 5, 10];
const MAX_TICKS = 50;

/** The plot area inside the axes. @param {CanvasView} view @returns {Box} */
export function computePlotBox(
  { width, height, em },
  { hasXTicks = true, hasYTicks = true, hasXTitle = true },
) {
  const left = em * (hasYTicks ? 4.6 : 2);
  const bottom = em * (0.7 + (hasXTicks ? 1.2 : 0) + (hasXTitle ? 1.3 : 0));
  return { left, top: 0.6 * em, width: width - left - em, height: height - bottom - 0.6 * em };
}

/** About `tickCount` round values. @param {number} low @param {number} high @param {number} tickCount */
export function computeLinearTicks(low, high, tickCount, minStep = 0) {
  const rawStep = Math.max((high - low) / Math.max(tickCount, 1), minStep);
  const magnitude = 10 ** Math.floor(Math.log10(rawStep));
  const step =
    magnitude * (TICK_MULTIPLIERS.find((multiplier) => multiplier * magnitude >= 0.8 * rawStep) ?? 10);
  const firstIndex = Math.ceil(low / step);
  const length = Math.min(MAX_TICKS, Math.floor(high / step) - firstIndex + 1) || 0;
  return Array.from({ length }, (_, index) => Number(((firstIndex + index) * step).toPrecision(14)));
}

/**
 * Round values near evenly spaced positions of a nonlinear scale. `low` and `high` are transformed values.
 * @param {number} low @param {number} high @param {number} tickCount @param {(position: number) => number} invert
 */
export function computeNonlinearTicks(low, high, tickCount, invert) {
  const minValue = invert(low);
  const maxValue = invert(high);
  if (minValue > 0 && maxValue < 8 * minValue) return computeLinearTicks(minValue, maxValue, tickCount);
  const values = Array.from({ length: Math.ceil(tickCount) + 1 }, (_, index) =>
    invert(low + ((high - low) * index) / tickCount),
  );
  return [...new Set(values.map(roundTick))].filter((value) => value >= minValue && value <= maxValue);
}

/** @param {number} value */
function roundTick(value) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.abs(value) || 1));
  const multiplier =
    TICK_MULTIPLIERS.find((candidate) => candidate * magnitude * 1.5 >= Math.abs(value)) ?? 10;
  return Math.sign(value) * magnitude * multiplier;
}

/** @param {number} magnitude */
function selectNotation(magnitude) {
  if (magnitude >= 1e15 || (magnitude > 0 && magnitude < 1e-4)) return "scientific";
  return magnitude >= 1e5 ? "compact" : "standard";
}

/** @param {number} value */
function formatTick(value) {
  return value
    .toLocaleString("en", { notation: selectNotation(Math.abs(value)), maximumSignificantDigits: 12 })
    .replace(/^-0$/, "0")
    .replace("-", "−");
}

/** @param {CanvasView} view @param {Box} box @param {AxisScale} xScale @param {AxisScale} yScale */
export function drawAxes(view, box, xScale, yScale) {
  const { context, em } = view;
  const right = box.left + box.width;
  const bottom = box.top + box.height;
  context.font = view.getFont(0.78);
  context.textBaseline = "middle";
  context.textAlign = "center";
  for (const value of xScale.ticks) {
    context.fillStyle = theme.colors.grid;
    context.fillRect(Math.round(xScale.toPixel(value)), box.top, 1, box.height);
    context.fillStyle = theme.colors.mutedText;
    context.fillText(formatTick(value), xScale.toPixel(value), bottom + 0.85 * em);
  }
  context.textAlign = "right";
  for (const value of yScale.ticks) {
    context.fillStyle = theme.colors.grid;
    context.fillRect(box.left, Math.round(yScale.toPixel(value)), box.width, 1);
    context.fillStyle = theme.colors.mutedText;
    context.fillText(formatTick(value), box.left - 0.45 * em, yScale.toPixel(value), 2.7 * em);
  }
  context.fillStyle = theme.colors.border;
  if (xScale.name || yScale.name) context.fillRect(box.left, Math.round(bottom), box.width, 1);

  context.font = view.getFont(0.85);
  context.fillStyle = theme.colors.secondaryText;
  context.textAlign = "center";
  context.fillText(xScale.name, (box.left + right) / 2, view.height - 0.95 * em, box.width);
  context.save();
  context.translate(0.9 * em, (box.top + bottom) / 2);
  context.rotate(-Math.PI / 2);
  context.fillText(yScale.name, 0, 0, box.height + em);
  context.restore();
}

/** @param {CanvasRenderingContext2D} context @param {Box} box */
export function clipToBox(context, box) {
  context.beginPath();
  context.rect(box.left, box.top, box.width, box.height);
  context.clip();
}

// Shapes drawn with the points of a scatter plot. Lists of coordinates are flat: x0, y0, x1, y1, ...

/** @import { Camera } from "./camera.js" */
/** @import { ScatterPlot } from "./scatter.js" */
import { getPaletteColor, theme } from "../theme.js";
import { clamp } from "../utils.js";

const ELLIPSE_STANDARD_DEVIATIONS = 2;
const ELLIPSE_SEGMENTS = 72;

/** @param {Camera} camera @param {Float32Array} coordinates @param {number} index */
export function getPointPixel(camera, coordinates, index) {
  return camera.toPixel(coordinates[2 * index], coordinates[2 * index + 1]);
}

/**
 * @param {CanvasRenderingContext2D} context @param {Point} center @param {number} radius
 * @param {string} fillColor @param {string | null} strokeColor
 */
export function drawDisc(context, [left, top], radius, fillColor, strokeColor = null, lineWidth = 1.5) {
  context.beginPath();
  context.arc(left, top, radius, 0, 2 * Math.PI);
  context.fillStyle = fillColor;
  context.fill();
  if (!strokeColor) return;
  context.strokeStyle = strokeColor;
  context.lineWidth = lineWidth;
  context.stroke();
}

/** Start a path through `pixels`. @param {CanvasDrawPath & CanvasPath} context @param {number[][]} pixels */
export function tracePolyline(context, pixels) {
  context.beginPath();
  for (const [left, top] of pixels) context.lineTo(left, top);
}

/** @param {ScatterPlot} plot @param {PointLayout} layout */
export function drawEdges({ context, camera }, { x, y, edges }) {
  if (!edges) return;
  context.strokeStyle = theme.colors.mutedText;
  context.lineWidth = 1 / devicePixelRatio;
  context.globalAlpha = clamp(9 / Math.sqrt(edges.length), 0.05, 0.5);
  for (let index = 0; index < edges.length; index += 2) {
    const endpoints = [edges[index], edges[index + 1]].map((row) => camera.toPixel(x[row], y[row]));
    tracePolyline(context, endpoints);
    context.stroke();
  }
  context.globalAlpha = 1;
}

/**
 * Draw each cluster's number, so that clusters are not identified by color alone.
 * @param {ScatterPlot} plot @param {Float32Array} positions @param {IntArray} colors
 * @param {number | null} focusedCluster
 */
export function drawClusterBadges(plot, positions, colors, focusedCluster) {
  const { context, camera, em } = plot;
  const clusterCount = positions.length / 2;
  const radius = em * (clusterCount > 20 ? 0.62 : 0.78);
  /** @type {Point[]} */
  const drawnPixels = [];
  context.font = plot.getFont((1.12 * radius) / em, 600);
  context.textAlign = "center";
  context.textBaseline = "middle";
  for (let cluster = 0; cluster < clusterCount; cluster++) {
    const [left, top] = getPointPixel(camera, positions, cluster);
    const hasOverlap = drawnPixels.some(([x, y]) => Math.hypot(x - left, y - top) < 2 * radius);
    const isDimmed = focusedCluster !== null && focusedCluster !== cluster;
    if (positions[2 * cluster] < 0 || hasOverlap || isDimmed) continue;
    drawnPixels.push([left, top]);
    drawDisc(context, [left, top], radius, theme.colors.background, getPaletteColor(colors[cluster]), 2);
    context.fillStyle = theme.colors.text;
    context.fillText(String(cluster), left, top + 0.06 * radius);
  }
}

/**
 * @param {ScatterPlot} plot @param {Float32Array} centers
 * @param {Float32Array} covariances A 2x2 matrix for each center.
 * @param {ArrayLike<number>} colors The palette index of each center.
 */
export function drawEllipses({ context, camera, em }, centers, covariances, colors) {
  for (let index = 0; 2 * index < centers.length; index++) {
    const [varianceX, covarianceXY, , varianceY] = covariances.subarray(4 * index, 4 * index + 4);
    // The Cholesky factor [[l11, 0], [l21, l22]] maps a circle onto the ellipse.
    const l11 = Math.sqrt(varianceX);
    const l21 = l11 ? covarianceXY / l11 : 0;
    const l22 = Math.sqrt(Math.max(0, varianceY - l21 * l21));
    const outline = Array.from({ length: ELLIPSE_SEGMENTS + 1 }, (_, step) => {
      const angle = (2 * Math.PI * step) / ELLIPSE_SEGMENTS;
      const u = ELLIPSE_STANDARD_DEVIATIONS * Math.cos(angle);
      const v = ELLIPSE_STANDARD_DEVIATIONS * Math.sin(angle);
      return camera.toPixel(centers[2 * index] + l11 * u, centers[2 * index + 1] + l21 * u + l22 * v);
    });
    tracePolyline(context, outline);
    context.fillStyle = getPaletteColor(colors[index], 0.07);
    context.fill();
    context.strokeStyle = getPaletteColor(colors[index]);
    context.lineWidth = 0.12 * em;
    context.stroke();
  }
}

/**
 * Draw discs with the given relative areas, largest first so that none is hidden.
 * @param {ScatterPlot} plot @param {Float32Array} centers @param {Float32Array | number[]} areas
 * @param {IntArray} colors
 */
export function drawCenters({ context, camera }, centers, areas, colors) {
  const maxRadius = 0.14 * Math.min(camera.box.width, camera.box.height);
  for (const index of [...areas.keys()].sort((a, b) => areas[b] - areas[a])) {
    const radius = Math.max(2, maxRadius * Math.sqrt(areas[index]));
    const color = getPaletteColor(colors[index], 0.92);
    drawDisc(context, getPointPixel(camera, centers, index), radius, color, theme.colors.background);
  }
}

/** @param {ScatterPlot} plot @param {Float32Array} coordinates @param {number} radiusInEm */
export function drawDots({ context, camera, em }, coordinates, radiusInEm) {
  const { text, background } = theme.colors;
  for (let index = 0; 2 * index < coordinates.length; index++) {
    drawDisc(context, getPointPixel(camera, coordinates, index), radiusInEm * em, text, background, 1);
  }
}

/** @param {ScatterPlot} plot @param {Float32Array} trajectories Shape (steps, seeds, 2). @param {number} stepCount */
export function drawTrajectories({ context, camera }, trajectories, stepCount) {
  const seedCount = trajectories.length / 2 / stepCount;
  context.strokeStyle = theme.colors.text;
  context.lineWidth = 0.8;
  context.globalAlpha = 0.4;
  for (let seed = 0; seed < seedCount; seed++) {
    const pixels = Array.from({ length: stepCount }, (_, step) =>
      getPointPixel(camera, trajectories, step * seedCount + seed),
    );
    tracePolyline(context, pixels);
    context.stroke();
  }
  context.globalAlpha = 1;
}

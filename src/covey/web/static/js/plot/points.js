// Rasterizes points directly into the canvas's pixels: as markers, or as a density map if there are many.

/** @import { Camera } from "./camera.js" */
import { theme } from "../theme.js";
import { clamp } from "../utils.js";

/**
 * @typedef {object} ColoredPoints
 * @property {Float32Array} x
 * @property {Float32Array} y
 * @property {Uint8Array} colorIndices Each point's index into `palette`.
 * @property {number[][]} palette RGB triples.
 * @property {number} firstBackgroundIndex Points with at least this color index are drawn below the others.
 */

/** @typedef {Record<"scaleX" | "scaleY" | "originX" | "originY", number>} PixelTransform */

const MAX_MARKERS = 60_000;
const MAX_LARGE_MARKERS = 20_000;
const MAX_CELL_COUNT = 4095; // The density scale saturates at this many points in a cell.
const SUBPIXEL_STEPS = 3; // Marker masks are precomputed for this many offsets within a pixel, on each axis.

/**
 * Return the number of visible points.
 * @param {CanvasRenderingContext2D} context @param {Camera} camera @param {ColoredPoints} points
 * @param {number} markerScale
 */
export function drawPoints(context, camera, points, markerScale) {
  const pixelRatio = devicePixelRatio;
  const { box } = camera;
  const [left, top, width, height] = [box.left, box.top, box.width, box.height].map((length) =>
    Math.round(length * pixelRatio),
  );
  if (width < 1 || height < 1) return 0;
  const image = context.getImageData(left, top, width, height);
  const transform = {
    scaleX: camera.scaleX * pixelRatio,
    scaleY: camera.scaleY * pixelRatio,
    originX: camera.originX * pixelRatio - left,
    originY: camera.originY * pixelRatio - top,
  };
  const visibleCount = countVisiblePoints(image, transform, points);
  const area = (width * height) / pixelRatio ** 2;
  if (visibleCount > Math.min(MAX_MARKERS, area / 3)) {
    const cellSize = Math.round(pixelRatio * (visibleCount < area ? 1.6 : 1));
    drawDensity(image, transform, points, cellSize);
  } else {
    let radius = clamp(0.17 * Math.sqrt(area / (visibleCount + 1)), 0.95, 4.2 * markerScale);
    if (visibleCount < MAX_LARGE_MARKERS) radius = Math.max(radius, 1.2 * markerScale);
    const opacity = visibleCount > MAX_LARGE_MARKERS ? 0.6 : 0.85;
    drawMarkers(image, transform, points, radius * pixelRatio, opacity);
  }
  context.putImageData(image, left, top);
  return visibleCount;
}

/** @param {ImageData} image @param {PixelTransform} transform @param {ColoredPoints} points */
function countVisiblePoints({ width, height }, { scaleX, scaleY, originX, originY }, { x, y }) {
  let count = 0;
  for (let row = 0; row < x.length; row++) {
    const left = originX + x[row] * scaleX;
    const top = originY + y[row] * scaleY;
    if (left >= 0 && left < width && top >= 0 && top < height) count++;
  }
  return count;
}

/**
 * An antialiased `size` x `size` alpha mask of a disc, for each subpixel offset.
 * @param {number} radius @param {number} size @param {number} opacity
 */
function computeMarkerMasks(radius, size, opacity) {
  return Array.from({ length: SUBPIXEL_STEPS ** 2 }, (_, maskIndex) => {
    const centerX = (size - 1) / 2 + ((maskIndex % SUBPIXEL_STEPS) + 0.5) / SUBPIXEL_STEPS;
    const centerY = (size - 1) / 2 + (Math.floor(maskIndex / SUBPIXEL_STEPS) + 0.5) / SUBPIXEL_STEPS;
    return Float32Array.from({ length: size * size }, (_, index) => {
      const distance = Math.hypot((index % size) + 0.5 - centerX, Math.floor(index / size) + 0.5 - centerY);
      return opacity * clamp(radius + 0.5 - distance, 0, 1);
    });
  });
}

/**
 * @param {ImageData} image @param {PixelTransform} transform @param {ColoredPoints} points
 * @param {number} radius @param {number} opacity
 */
function drawMarkers({ data, width, height }, { scaleX, scaleY, originX, originY }, points, radius, opacity) {
  const { x, y, colorIndices, palette, firstBackgroundIndex } = points;
  const halfSize = Math.ceil(radius);
  const size = 2 * halfSize + 1;
  const masks = computeMarkerMasks(radius, size, opacity);
  for (const isBackgroundPass of [true, false]) {
    for (let row = 0; row < x.length; row++) {
      const left = originX + x[row] * scaleX;
      const top = originY + y[row] * scaleY;
      const isBackground = colorIndices[row] >= firstBackgroundIndex;
      const isVisible = left >= 0 && left < width && top >= 0 && top < height;
      if (isBackground !== isBackgroundPass || !isVisible) continue;
      const mask =
        masks[
          Math.floor((top % 1) * SUBPIXEL_STEPS) * SUBPIXEL_STEPS + Math.floor((left % 1) * SUBPIXEL_STEPS)
        ];
      const [red, green, blue] = palette[colorIndices[row]];
      const startX = Math.floor(left) - halfSize;
      const startY = Math.floor(top) - halfSize;
      for (let maskY = Math.max(0, -startY); maskY < size && startY + maskY < height; maskY++) {
        for (let maskX = Math.max(0, -startX); maskX < size && startX + maskX < width; maskX++) {
          const alpha = mask[maskY * size + maskX];
          const offset = 4 * ((startY + maskY) * width + startX + maskX);
          data[offset] += alpha * (red - data[offset]);
          data[offset + 1] += alpha * (green - data[offset + 1]);
          data[offset + 2] += alpha * (blue - data[offset + 2]);
        }
      }
    }
  }
}

/**
 * Count the points in each grid cell, and reservoir-sample one point's color per cell.
 * A mean of two colors would look like a third cluster.
 * @param {number} gridWidth @param {number} gridHeight @param {number} cellSize
 * @param {PixelTransform} transform @param {ColoredPoints} points
 */
function binPoints(gridWidth, gridHeight, cellSize, transform, { x, y, colorIndices }) {
  const counts = new Uint32Array(gridWidth * gridHeight);
  const cellColors = new Uint8Array(gridWidth * gridHeight);
  const scaleX = transform.scaleX / cellSize;
  const scaleY = transform.scaleY / cellSize;
  const originX = transform.originX / cellSize;
  const originY = transform.originY / cellSize;
  for (let row = 0; row < x.length; row++) {
    const left = originX + x[row] * scaleX;
    const top = originY + y[row] * scaleY;
    if (!(left >= 0 && left < gridWidth && top >= 0 && top < gridHeight)) continue;
    const cell = (top | 0) * gridWidth + (left | 0);
    const hash = Math.imul(row, 0x9e3779b1) >>> 16; // uniform in [0, 65536), and stable between frames
    if (hash * ++counts[cell] < 65536) cellColors[cell] = colorIndices[row];
  }
  return { counts, cellColors };
}

/**
 * Opacity increases with the log count of a cell. The densest cells are also darkened (lightened in the dark theme).
 * @param {ImageData} image @param {PixelTransform} transform @param {ColoredPoints} points @param {number} cellSize
 */
function drawDensity({ data, width, height }, transform, points, cellSize) {
  const gridWidth = Math.ceil(width / cellSize);
  const { counts, cellColors } = binPoints(
    gridWidth,
    Math.ceil(height / cellSize),
    cellSize,
    transform,
    points,
  );
  const maxCount = clamp(
    counts.reduce((max, count) => Math.max(max, count)),
    4,
    MAX_CELL_COUNT,
  );
  const densities = Float32Array.from(
    { length: maxCount + 1 },
    (_, count) => Math.log(count) / Math.log(maxCount),
  );
  const peakValue = theme.isDark ? 255 : 0;
  for (let top = 0; top < height; top++) {
    const rowOffset = Math.floor(top / cellSize) * gridWidth;
    for (let left = 0; left < width; left++) {
      const cell = rowOffset + ((left / cellSize) | 0);
      if (!counts[cell]) continue;
      const density = densities[Math.min(counts[cell], maxCount)];
      const alpha = Math.min(1, 0.36 + 1.05 * density);
      const peakWeight =
        cellColors[cell] < points.firstBackgroundIndex ? Math.max(0, 0.9 * (density - 0.62)) : 0;
      const rgb = points.palette[cellColors[cell]];
      for (let channel = 0, offset = 4 * (top * width + left); channel < 3; channel++, offset++) {
        data[offset] += alpha * (rgb[channel] + peakWeight * (peakValue - rgb[channel]) - data[offset]);
      }
    }
  }
}

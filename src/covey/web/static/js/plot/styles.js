// Scatter plot styles for cluster labels and for the ground truth.

import { sum } from "../utils.js";
import { drawCenters, drawEllipses } from "./overlays.js";

/** Rows colored by their labels, or dimmed if there are none. @param {Partial<ColoredLabels> | null} [clusters] */
export function createLabelStyle(clusters) {
  return clusters?.labels ? { labels: clusters.labels, colors: clusters.colours } : { isDimmed: true };
}

/** The true centers and covariances over dimmed rows. @param {GroundTruth} truth @returns {ScatterStyle} */
export function createCenterStyle({ colours: colors, sizes, centres: centers, spreads: covariances }) {
  const totalSize = sum(sizes);
  const relativeAreas = sizes.map((size) => (0.25 * size) / totalSize);
  return {
    isDimmed: true,
    drawOverlay(plot) {
      drawEllipses(plot, centers, covariances, colors);
      drawCenters(plot, centers, relativeAreas, colors);
    },
  };
}

// A cluster's profile: the distribution of each distinguishing feature, in the cluster and in the others.

import { runTask } from "../api.js";
import { formatPercent } from "../format.js";
import { CanvasView } from "../plot/canvas_view.js";
import { tracePolyline } from "../plot/overlays.js";
import { getPaletteColor, theme } from "../theme.js";
import {
  createDiv,
  createElement,
  createHint,
  createMeter,
  createRangeLabels,
  setChildren,
} from "../ui/dom.js";

/** The element is filled asynchronously. @param {ClusterRequest} request @param {number} cluster @param {number} colorIndex */
export function createProfile(request, cluster, colorIndex) {
  const element = createDiv("profile");
  runTask("profile", { ...request, cluster }).then(
    ({ traits: features, confidence }) =>
      setChildren(
        element,
        features.map((feature) => createFeatureSummary(feature, colorIndex)),
        createHint(
          features.length ? "Gray: the other clusters." : "No single column distinguishes this cluster.",
        ),
        confidence !== null && createHint(`The mean confidence of its rows is ${formatPercent(confidence)}.`),
      ),
    (error) => setChildren(element, createHint(error.message)),
  );
  return element;
}

/** @param {ProfileFeature} feature @param {number} colorIndex */
function createFeatureSummary({ description, used, shares, histograms, ends: rangeLabels }, colorIndex) {
  return createDiv(
    "profile-feature",
    createElement("p", {}, description, !used && createElement("small", {}, " not used for clustering")),
    shares && [createMeter(shares[0], colorIndex), createMeter(shares[1])],
    histograms && new HistogramPair(histograms, colorIndex, description).element,
    rangeLabels && createRangeLabels(rangeLabels),
  );
}

class HistogramPair extends CanvasView {
  #histograms;
  #colorIndex;

  /** @param {Float32Array[]} histograms @param {number} colorIndex @param {string} description */
  constructor(histograms, colorIndex, description) {
    super(description);
    this.#histograms = histograms;
    this.#colorIndex = colorIndex;
  }

  /** @override */
  draw() {
    const [inCluster, inOtherClusters] = this.#histograms;
    const maxFrequency = Math.max(...inCluster, ...inOtherClusters);
    this.#drawHistogram(inOtherClusters, maxFrequency, theme.colors.dimmed);
    this.#drawHistogram(inCluster, maxFrequency, getPaletteColor(this.#colorIndex, 0.85));
  }

  /** @param {Float32Array} frequencies @param {number} maxFrequency @param {string} color */
  #drawHistogram(frequencies, maxFrequency, color) {
    const { context, width, height } = this;
    const outline = [...frequencies].flatMap((frequency, bin) =>
      [bin, bin + 1].map((edge) => [
        (edge * width) / frequencies.length,
        height * (1 - frequency / maxFrequency),
      ]),
    );
    tracePolyline(context, [[0, height], ...outline, [width, height]]);
    context.fillStyle = color;
    context.fill();
  }
}

// The main scatter plot, with its controls for the projection and the color mode.

import { formatInteger } from "../format.js";
import { createDefaultViewport } from "../plot/camera.js";
import { addGestures } from "../plot/gestures.js";
import { drawClusterBadges, drawDots, drawEllipses, drawTrajectories } from "../plot/overlays.js";
import { ScatterPlot } from "../plot/scatter.js";
import { createCenterStyle, createLabelStyle } from "../plot/styles.js";
import { getRequestedSettings, session, updateLayout } from "../session.js";
import { state } from "../state.js";
import {
  createButton,
  createDiv,
  createElement,
  createIconButton,
  createSelect,
  createSwatch,
  setChildren,
  setChildrenKeepingFocus,
} from "../ui/dom.js";
import { createSegmentedControl } from "../ui/segmented_control.js";
import { isJsonEqual } from "../utils.js";
import { Tooltip } from "./tooltip.js";

const PROJECTIONS = {
  best: "Best separation",
  columns: "Two columns",
  pca: "PCA",
  spectral: "Spectral",
  tsne: "t-SNE",
};
const TRUTH_COLOR_MODES = { truth: "Truth", centers: "True centers" };
const MAX_LEGEND_ENTRIES = 10;

export class PlotPanel {
  plot = new ScatterPlot("The rows. Arrow keys pan, plus and minus zoom, Enter selects.", { hasAxes: true });
  #tooltip = new Tooltip(this.plot);
  #toolbar = createDiv("toolbar");
  #caption = createElement("p", { class: "caption" });
  #reselectAxesButton = createButton("Choose axes for these clusters", () => updateLayout(), {
    class: "link",
    hidden: true,
  });
  /** @type {ClusterResult | null} */
  #result = null;
  #plottedRowCount = 0;
  element = createDiv("plot-panel card", this.#toolbar, this.plot.element, this.#caption);

  /** @param {(cluster: number | null) => void} onSelectCluster */
  constructor(onSelectCluster) {
    addGestures(this.plot, {
      onHover: (row) => this.#tooltip.showRow(row, this.#result),
      onSelect: (row) => onSelectCluster(row === null || !this.#result ? null : this.#result.labels[row]),
    });
    this.plot.onDrawn = () => this.#renderCaption();
    session.addEventListener("rejected", () => this.#renderToolbar());
  }

  reset() {
    const { x, truth } = session.layout;
    state.viewport ??= createDefaultViewport();
    this.plot.viewport = state.viewport;
    if (!truth && state.colorMode in TRUTH_COLOR_MODES) state.colorMode = "clusters";
    this.#plottedRowCount = x.reduce((count, value) => (Number.isNaN(value) ? count : count + 1), 0);
    this.#renderToolbar();
    this.showResult(null);
  }

  /** @param {ClusterResult | null} result */
  showResult(result) {
    const { layout } = session;
    const { basisModel, projection } = state.layoutSettings;
    if (result !== this.#result) this.#tooltip.showRow(null);
    this.#result = result;
    this.plot.setData(layout, createStyle(result, layout.truth));
    const canSelectAxes = projection === "best" && layout.axis_choices.length > 2;
    this.#reselectAxesButton.hidden = !canSelectAxes || isJsonEqual(basisModel, state.model);
  }

  #renderToolbar() {
    const { truth, edges } = session.layout;
    const colorModes = { clusters: "Clusters", ...(truth ? TRUTH_COLOR_MODES : {}), unlabeled: "Unlabeled" };
    /** @param {string} colorMode */
    const setColorMode = (colorMode) => {
      state.colorMode = colorMode;
      this.showResult(this.#result);
    };
    this.#reselectAxesButton.hidden = true;
    setChildrenKeepingFocus(
      this.#toolbar,
      createSegmentedControl("Color the rows by", colorModes, setColorMode, state.colorMode).element,
      createDiv(
        "projection-controls",
        this.#reselectAxesButton,
        state.layoutSettings.axes?.map(createAxisSelect),
        !edges && createProjectionSelect(),
        createIconButton("fit", "Zoom to fit", () => this.plot.resetViewport()),
      ),
    );
  }

  #renderCaption() {
    const { note, truth } = session.layout;
    const hasLegend = truth && state.colorMode in TRUTH_COLOR_MODES && session.dataset.truth;
    const legend = hasLegend
      ? truth.names
          .slice(0, MAX_LEGEND_ENTRIES)
          .map((name, index) =>
            createElement("span", { class: "legend-entry" }, createSwatch(truth.colours[index]), name),
          )
      : [];
    const notes = [session.info.caption, note].filter(Boolean);
    const hiddenRowCount = this.#plottedRowCount - this.plot.visibleRowCount;
    if (hiddenRowCount > 0) notes.push(`${formatInteger(hiddenRowCount)} outside the view`);
    setChildren(this.#caption, legend, notes.join("  ·  "));
  }
}

function createProjectionSelect() {
  const columns = session.layout.axis_choices;
  const choices = Object.entries(PROJECTIONS).filter(([name]) => name !== "columns" || columns.length > 2);
  return createSelect("Projection", choices, state.layoutSettings.projection, (projection) =>
    updateLayout({
      layoutSettings: { projection, axes: projection === "columns" ? columns.slice(0, 2) : null },
    }),
  );
}

/** @param {string} column @param {number} dimension */
function createAxisSelect(column, dimension) {
  const label = dimension === 0 ? "Horizontal axis" : "Vertical axis";
  return createSelect(label, session.layout.axis_choices, column, (selectedColumn) => {
    const axes = getRequestedSettings().layoutSettings.axes?.with(dimension, selectedColumn);
    updateLayout({ layoutSettings: { axes } });
  });
}

/** @param {ClusterResult | null} result @param {GroundTruth | null} truth @returns {ScatterStyle} */
function createStyle(result, truth) {
  if (state.colorMode === "unlabeled") return {};
  if (truth && state.colorMode === "truth") return createLabelStyle(truth);
  if (truth && state.colorMode === "centers") return createCenterStyle(truth);
  if (!result) return { isDimmed: true };
  const focusedCluster = state.selectedCluster;
  return {
    ...createLabelStyle(result),
    focusedCluster,
    drawOverlay: (plot) => drawModel(plot, result, focusedCluster),
  };
}

/** @param {ScatterPlot} plot @param {ClusterResult} result @param {number | null} focusedCluster */
function drawModel(plot, result, focusedCluster) {
  const { colours: colors, centres: centers, spreads: covariances, paths, steps } = result;
  const centerClusters = Array.from(result.owners ?? []);
  const badgePositions = result.numbers.slice();
  if (paths && steps && focusedCluster === null) drawTrajectories(plot, paths, steps);
  if (centers && covariances) {
    const ellipseColors = centerClusters.map((cluster) =>
      focusedCluster === null || focusedCluster === cluster ? colors[cluster] : -1,
    );
    drawEllipses(plot, centers, covariances, ellipseColors);
  }
  if (centers?.length === badgePositions.length) {
    // With one center per cluster, the badges mark the centers.
    for (const [index, cluster] of centerClusters.entries()) {
      badgePositions.set(centers.subarray(2 * index, 2 * index + 2), 2 * cluster);
    }
  } else if (centers) {
    drawDots(plot, centers, 0.25);
  }
  drawClusterBadges(plot, badgePositions, colors, focusedCluster);
}

// The Explore view: one clustering of the open dataset, with settings, plots and results from left to right.

import { runTask } from "../api.js";
import { session } from "../session.js";
import { state } from "../state.js";
import { createDiv, createElement } from "../ui/dom.js";
import { TaskRunner } from "../ui/task_runner.js";
import { ChartPanel } from "./chart_panel.js";
import { ColumnSettings } from "./column_settings.js";
import { createExportBar } from "./export.js";
import { MethodSettings } from "./method_settings.js";
import { PlotPanel } from "./plot_panel.js";
import { ResultsPanel } from "./results_panel.js";

const PREEMPT_AFTER_MS = 300; // New settings wait this long for the current run before they cancel it.
const DETAILS_DEBOUNCE_MS = 150;
const MAX_COLOR_SAMPLE_ROWS = 1000;

export class ExploreView {
  /** @type {DisplayedResult | null} */
  #displayed = null;
  #runner = new TaskRunner();
  #runStartTime = 0;
  #lastResultTime = 0;
  #hasQueuedRun = false;
  #timer = 0;
  #methodSettings = new MethodSettings(() => this.#scheduleRun());
  #columnSettings = new ColumnSettings();
  #plotPanel = new PlotPanel((cluster) => this.#toggleSelection(cluster));
  #resultsPanel = new ResultsPanel((cluster) => this.#toggleSelection(cluster));
  #chartPanel = new ChartPanel((values) => {
    if (this.#isSelectedMethodDisplayed) this.#methodSettings.applyChartValues(values);
  });

  constructor() {
    const { plot } = this.#plotPanel;
    const exportBar = createExportBar(() => this.#displayed?.request, plot.canvas);
    plot.element.append(this.#runner.element);
    this.element = createDiv(
      "view explore",
      createElement(
        "aside",
        { class: "sidebar", "aria-label": "Settings" },
        this.#methodSettings.element,
        this.#columnSettings.element,
      ),
      createDiv("main-panel", this.#plotPanel.element, this.#chartPanel.element),
      createElement(
        "aside",
        { class: "results-sidebar", "aria-label": "Results" },
        this.#resultsPanel.element,
        exportBar,
      ),
    );
  }

  cancelTasks() {
    this.#runStartTime = 0;
    this.#runner.cancel();
    this.#resultsPanel.markStale();
    clearTimeout(this.#timer);
  }

  /** Called after the dataset, the preprocessing or the projection changes. */
  refresh() {
    this.#displayed = null;
    this.#methodSettings.reset();
    this.#columnSettings.reset();
    this.#plotPanel.reset();
    this.#resultsPanel.reset();
    this.#chartPanel.reset();
    this.#runClustering();
  }

  get #isSelectedMethodDisplayed() {
    return this.#displayed?.request.method === state.model.method;
  }

  /** While a slider moves, fast runs complete one after another, and intermediate settings are skipped. */
  #scheduleRun() {
    state.selectedCluster = null;
    clearTimeout(this.#timer);
    const remainingMs = PREEMPT_AFTER_MS - (performance.now() - this.#runStartTime);
    this.#hasQueuedRun = this.#runner.isRunning && remainingMs > 0;
    if (this.#hasQueuedRun) this.#timer = setTimeout(() => this.#runClustering(), remainingMs);
    else this.#runClustering();
  }

  async #runClustering() {
    clearTimeout(this.#timer);
    this.#hasQueuedRun = false;
    this.#resultsPanel.markStale();
    const startTime = performance.now();
    this.#runStartTime = startTime;
    const isSliding =
      this.#isSelectedMethodDisplayed && startTime - this.#lastResultTime < 2 * PREEMPT_AFTER_MS;
    const request = structuredClone({ ...session.dataset, ...state.model });
    const taskRequest = { ...request, view: session.layoutRequest, earlier: state.previousColors };
    await this.#runner.run("Clustering", (options) =>
      runTask("result", taskRequest, {
        ...options,
        onMessage: ({ result, charts }) => {
          if (result) this.#showResult({ request, result });
          if (charts && this.#displayed) this.#chartPanel.showCharts(charts, this.#displayed);
        },
      }),
    );
    if (startTime !== this.#runStartTime) return; // cancelled or superseded
    this.#lastResultTime = performance.now();
    if (this.#hasQueuedRun) {
      this.#runClustering();
    } else if (this.#displayed) {
      this.#timer = setTimeout(() => this.#resultsPanel.fetchDetails(), isSliding ? DETAILS_DEBOUNCE_MS : 0);
    }
  }

  /** @param {DisplayedResult} displayed */
  #showResult(displayed) {
    state.previousColors = sampleColors(displayed.result);
    this.#displayed = displayed;
    this.#methodSettings.showResult(displayed);
    this.#plotPanel.showResult(displayed.result);
    this.#resultsPanel.showResult(displayed);
  }

  /** @param {number | null} cluster */
  #toggleSelection(cluster) {
    if (!this.#displayed) return;
    state.selectedCluster = cluster === state.selectedCluster ? null : cluster;
    this.#plotPanel.showResult(this.#displayed.result);
    this.#resultsPanel.renderClusterList();
  }
}

/**
 * Sample evenly spaced rows, and renumber their clusters so that only those clusters' colors are stored.
 * @param {ClusterResult} result @returns {ColorSample}
 */
function sampleColors({ labels, colours: colors }) {
  const stride = Math.ceil(labels.length / MAX_COLOR_SAMPLE_ROWS);
  const sample = Array.from(
    { length: Math.ceil(labels.length / stride) },
    (_, index) => labels[index * stride],
  );
  const clusters = [...new Set(sample)].filter((label) => label >= 0);
  return {
    stride,
    labels: sample.map((label) => clusters.indexOf(label)),
    colours: clusters.map((label) => colors[label]),
  };
}

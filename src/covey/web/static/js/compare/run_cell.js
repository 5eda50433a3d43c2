// A thumbnail of one run, with its score, number of clusters and duration.

import { formatCount, formatDuration, formatScore } from "../format.js";
import { ScatterPlot } from "../plot/scatter.js";
import { createLabelStyle } from "../plot/styles.js";
import { createButton, createElement, setChildren } from "../ui/dom.js";

export const THUMBNAIL_OPTIONS = { markerScale: 0.85 };

export class RunCell {
  /** @type {ComparisonRun | null} */
  run = null;
  #statistics = createElement("span", { class: "cell-statistics" });
  #layout;
  #title;
  #plot;

  /** @param {PointLayout} layout @param {string} title @param {() => void} onClick */
  constructor(layout, title, onClick, { showsTitle = false } = {}) {
    this.#layout = layout;
    this.#title = title;
    this.#plot = new ScatterPlot(title, THUMBNAIL_OPTIONS);
    const heading = showsTitle && createElement("span", { class: "title" }, title);
    this.element = createButton([heading, this.#plot.element, this.#statistics], onClick, { class: "cell" });
  }

  /** The adjusted Rand index if there is a ground truth, otherwise the internal validity score. */
  get score() {
    return this.run?.agreement ?? this.run?.score ?? null;
  }

  /** @param {ComparisonRun | null} run Null is a pending run. */
  showRun(run) {
    this.run = run;
    this.#plot.setData(this.#layout, createLabelStyle(run));
    this.element.dataset.status = run?.status ?? "waiting";
    this.element.title = run?.message ?? "";
    if (!run?.labels) {
      setChildren(this.#statistics, createElement("span", {}, run?.status ?? "…"));
      this.element.ariaLabel = `${this.#title}: ${run?.message ?? "waiting"}`;
      return;
    }
    const { n_clusters: clusterCount = 0, seconds = 0 } = run;
    const scoreText = this.score === null ? "" : formatScore(this.score);
    setChildren(
      this.#statistics,
      createElement("b", {}, scoreText),
      createElement("span", {}, `K ${clusterCount} · ${formatDuration(seconds)}`),
    );
    const scoreSuffix = scoreText ? `, score ${scoreText}` : "";
    this.element.ariaLabel = `${this.#title}: ${formatCount(clusterCount, "cluster")}${scoreSuffix}`;
  }
}

/** Highlight the cells with the highest score, at the displayed precision. @param {RunCell[]} cells */
export function highlightBestCells(cells) {
  const scores = cells.map(({ score }) => (score === null ? -Infinity : Number(score.toFixed(2))));
  const bestScore = Math.max(-1, ...scores);
  for (const [index, cell] of cells.entries())
    cell.element.classList.toggle("best", scores[index] === bestScore);
}

// The user labels clusters with lassos, and the methods are ranked by their agreement with those labels.

import { runTask } from "../api.js";
import { formatCount, formatScore } from "../format.js";
import { addBrush } from "../plot/brush.js";
import { tracePolyline } from "../plot/overlays.js";
import { ScatterPlot } from "../plot/scatter.js";
import { capabilities, openInExplore, session } from "../session.js";
import { state } from "../state.js";
import { getPaletteColor } from "../theme.js";
import { createButton, createDiv, createElement, setChildren } from "../ui/dom.js";
import { TaskRunner } from "../ui/task_runner.js";
import { requireValue } from "../utils.js";
import { highlightBestCells, RunCell } from "./run_cell.js";

const MASK_SIZE = 1000; // pixels on each side of the mask into which a lasso is rasterized

export class LassoComparison {
  runner = new TaskRunner();
  #plot = new ScatterPlot("The unlabeled rows. Space starts and ends a lasso, and the arrow keys draw it.");
  #statusText = createElement("span", { class: "spacer" });
  #summaryText = createElement("p", { class: "lead", "aria-live": "polite" });
  #ranking = createDiv("thumbnail-list");
  /** @type {Point[]} */
  #activeLasso = [];

  constructor() {
    addBrush(this.#plot, {
      onStart: (point) => {
        this.#activeLasso = [point];
      },
      onMove: (point) => {
        this.#activeLasso.push(point);
        this.#plot.invalidate();
      },
      onEnd: () => this.#finishLasso(),
    });
    const toolbar = createDiv(
      "toolbar",
      this.#statusText,
      createButton("Undo", () => this.#removeLastLassos(1)),
      createButton("Clear", () => this.#removeLastLassos(Infinity)),
    );
    this.#plot.element.append(this.runner.element);
    this.element = createDiv(
      "lasso",
      createDiv("plot-panel card", toolbar, this.#plot.element),
      createDiv("ranking", this.#summaryText, this.#ranking),
    );
  }

  refresh() {
    const { layout } = session;
    const labels = new Int32Array(layout.x.length).fill(-1);
    for (const [cluster, lasso] of state.lassos.entries()) {
      for (const row of findRowsInPolygon(lasso, layout)) labels[row] = cluster;
    }
    const clusters = new Set(labels);
    clusters.delete(-1);
    const drawOverlay = () => this.#drawLassos();
    if (clusters.size) {
      const colors = state.lassos.map((_, cluster) => getLassoColorIndex(cluster));
      this.#plot.setData(layout, { labels, colors, drawOverlay });
      this.#statusText.textContent = `You see ${formatCount(clusters.size, "cluster")}. Rows outside your lassos are in none.`;
      this.#rankMethods(labels, colors);
    } else {
      this.#plot.setData(layout, { drawOverlay });
      this.#statusText.textContent = "Draw a lasso around each cluster that you see.";
      this.runner.cancel();
      this.#summaryText.textContent =
        "The methods will be ranked here by their agreement with your clusters.";
      this.#ranking.replaceChildren();
    }
  }

  /** @param {number} count */
  #removeLastLassos(count) {
    state.lassos.splice(-count);
    this.refresh();
  }

  #finishLasso() {
    if (findRowsInPolygon(this.#activeLasso, session.layout).length) state.lassos.push(this.#activeLasso);
    this.#activeLasso = [];
    this.refresh();
  }

  #drawLassos() {
    const { context, camera } = this.#plot;
    context.lineWidth = 2;
    context.lineJoin = "round";
    for (const [cluster, lasso] of [...state.lassos, this.#activeLasso].entries()) {
      tracePolyline(
        context,
        lasso.map((point) => camera.toPixel(...point)),
      );
      if (lasso !== this.#activeLasso) context.closePath();
      context.fillStyle = getPaletteColor(getLassoColorIndex(cluster), 0.07);
      context.fill();
      context.strokeStyle = getPaletteColor(getLassoColorIndex(cluster));
      context.stroke();
    }
  }

  /** @param {Int32Array} labels @param {number[]} colors */
  #rankMethods(labels, colors) {
    const { methods, useTrueCount } = state.compare;
    const request = {
      ...session.dataset,
      methods,
      true_count: useTrueCount,
      labels: [...labels],
      colours: colors,
    };
    this.runner.run("Running the methods", async (options) => {
      /** @type {(ComparisonRun & {agreement: number})[]} */
      const runs = [];
      await runTask("agreement", request, {
        ...options,
        onMessage: ({ run }) => {
          if (run) runs.push(run);
        },
      });
      runs.sort((a, b) => b.agreement - a.agreement);
      const cells = runs.map(createRankingCell);
      highlightBestCells(cells);
      setChildren(
        this.#ranking,
        cells.map((cell) => cell.element),
      );
      const bestMethods = runs
        .filter((run) => formatScore(run.agreement) === formatScore(runs[0].agreement))
        .map((run) => run.method);
      const verb = bestMethods.length > 1 ? "agree" : "agrees";
      this.#summaryText.textContent = runs.length
        ? `${new Intl.ListFormat("en-GB").format(bestMethods)} ${verb} with you most.`
        : "None of the selected methods can run on this data.";
    });
  }
}

/** Cycles through the palette, excluding the noise color. @param {number} cluster */
function getLassoColorIndex(cluster) {
  return cluster % (capabilities.palette.length - 1);
}

/** @param {ComparisonRun} run */
function createRankingCell(run) {
  const onClick = () => openInExplore({ method: run.method, params: run.given ?? {}, cut: null });
  const cell = new RunCell(session.layout, run.method, onClick, { showsTitle: true });
  cell.showRun(run);
  return cell;
}

/**
 * Rasterizes the polygon over its bounding box, so each row costs one lookup regardless of the vertex count.
 * @param {Point[]} polygon @param {PointLayout} layout
 */
function findRowsInPolygon(polygon, { x, y }) {
  const [[minX, maxX], [minY, maxY]] = [0, 1].map((dimension) => {
    const values = polygon.map((point) => point[dimension]);
    return [Math.min(...values), Math.max(...values)];
  });
  /** @param {number} pointX @param {number} pointY */
  const toMaskPixel = (pointX, pointY) => [
    (MASK_SIZE * (pointX - minX)) / (maxX - minX),
    (MASK_SIZE * (pointY - minY)) / (maxY - minY),
  ];
  const canvas = new OffscreenCanvas(MASK_SIZE, MASK_SIZE);
  const context = requireValue(canvas.getContext("2d", { willReadFrequently: true }), "The 2D context");
  tracePolyline(
    context,
    polygon.map((point) => toMaskPixel(...point)),
  );
  context.fill();
  const { data } = context.getImageData(0, 0, MASK_SIZE, MASK_SIZE);
  const rows = [];
  for (let row = 0; row < x.length; row++) {
    if (!(x[row] > minX && x[row] < maxX && y[row] > minY && y[row] < maxY)) continue;
    const [maskX, maskY] = toMaskPixel(x[row], y[row]);
    const alpha = data[4 * (Math.floor(maskY) * MASK_SIZE + Math.floor(maskX)) + 3];
    if (alpha > 127) rows.push(row);
  }
  return rows;
}

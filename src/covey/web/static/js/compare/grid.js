// The grid of methods by datasets. It is filled one row at a time, and reuses cached runs.

import { runTask } from "../api.js";
import { createGallerySource } from "../data/gallery.js";
import { formatScore } from "../format.js";
import { ScatterPlot } from "../plot/scatter.js";
import { createLabelStyle } from "../plot/styles.js";
import { session } from "../session.js";
import { OPEN_DATASET, state } from "../state.js";
import { createButton, createDiv, createElement, createHint, setChildren } from "../ui/dom.js";
import { showMethodDialog } from "../ui/method_picker.js";
import { TaskRunner } from "../ui/task_runner.js";
import { sum } from "../utils.js";
import { highlightBestCells, RunCell, THUMBNAIL_OPTIONS } from "./run_cell.js";
import { showSweepDialog } from "./sweep.js";

const SCORE_HELP =
  "Bold: the adjusted Rand index against the ground truth, from 0 (chance) to 1. The best in each row is outlined.";
const NO_TRUTH_HELP = "Without ground truth, it is covey's internal validity score.";

export class ComparisonGrid {
  runner = new TaskRunner();
  #table = createElement("table");
  #helpText = createHint();
  /** @type {Map<string, GridRow>} */
  #rowCache = new Map();
  element = createDiv("grid", createDiv("card", this.#table), this.#helpText, this.runner.element);

  refresh() {
    const { methods, datasets, useTrueCount } = state.compare;
    this.runner.run("Comparing", async (options) => {
      const rows = [];
      for (const name of datasets) rows.push(await this.#loadRow(name, options));
      this.#rowCache = new Map(rows.map((row) => [row.cacheKey, row]));
      const cells = rows.map((row) => methods.map((method) => createCell(row, method, useTrueCount)));
      const meanCells = methods.map(() => createElement("td"));
      this.#renderTable(rows, methods, cells, meanCells);
      this.#helpText.textContent = formatHelpText(rows);
      for (const [rowIndex, row] of rows.entries()) {
        await runMissingMethods(row, methods, cells[rowIndex], useTrueCount, options);
        for (const [column, meanCell] of meanCells.entries()) {
          meanCell.textContent = formatMeanAgreement(cells.map((rowCells) => rowCells[column]));
        }
      }
    });
  }

  /** @param {string} name @param {TaskOptions} options @returns {Promise<GridRow>} */
  async #loadRow(name, options) {
    const isOpen = name === OPEN_DATASET;
    const dataset = isOpen ? session.dataset : { source: createGallerySource(name) };
    const cacheKey = JSON.stringify([name, dataset]);
    const cachedRow = this.#rowCache.get(cacheKey);
    const row = { cacheKey, dataset, isOpen, runs: new Map(), ...cachedRow };
    if (isOpen) {
      const { info, layout } = session;
      return { ...row, name: info.name, caption: info.caption, layout, truth: layout.truth };
    }
    if (cachedRow) return cachedRow;
    const {
      caption,
      scene: layout,
      truth,
    } = await runTask("previews", { sources: [dataset.source] }, options);
    return { ...row, name, caption, layout, truth };
  }

  /** @param {GridRow[]} rows @param {string[]} methods @param {RunCell[][]} cells @param {HTMLElement[]} meanCells */
  #renderTable(rows, methods, cells, meanCells) {
    const methodHeaders = methods.map((name) => {
      const button = createButton(name, () => showMethodDialog(name), {
        class: "link",
        title: `${name}: strengths and limits`,
      });
      return createElement("th", { scope: "col" }, button);
    });
    const bodyRows = rows.map((row, rowIndex) => {
      const dataCells = cells[rowIndex].map((cell) => createElement("td", {}, cell.element));
      return createElement("tr", {}, createElement("th", { scope: "row" }, createTruthCell(row)), dataCells);
    });
    const headerRow = createElement("tr", {}, createElement("th", {}, "ground truth"), methodHeaders);
    const footerRow = createElement(
      "tr",
      {},
      createElement("th", { scope: "row" }, "mean agreement"),
      meanCells,
    );
    this.#table.style.setProperty("--columns", String(methods.length + 1));
    this.#table.style.setProperty("--rows", String(rows.length));
    setChildren(
      this.#table,
      createElement("thead", {}, headerRow),
      createElement("tbody", {}, bodyRows),
      createElement("tfoot", {}, footerRow),
    );
  }
}

/** @param {GridRow[]} rows */
function formatHelpText(rows) {
  const sentences = [SCORE_HELP];
  if (rows.some((row) => !row.truth)) sentences.push(NO_TRUTH_HELP);
  const caption = rows.find((row) => row.caption)?.caption;
  if (caption) sentences.push(`The gallery is ${caption[0].toLowerCase()}${caption.slice(1)}`);
  return sentences.join(" ");
}

/** @param {GridRow} row */
function createTruthCell({ name, layout, truth }) {
  const plot = new ScatterPlot(`The ground truth of ${name}`, THUMBNAIL_OPTIONS);
  plot.setData(layout, truth ? createLabelStyle(truth) : {});
  const caption = createElement("span", { class: "cell-statistics" }, createElement("b", {}, name));
  return createElement("div", { class: "cell", title: name }, plot.element, caption);
}

/** @param {GridRow} row @param {string} method @param {boolean} useTrueCount */
function getRunKey(row, method, useTrueCount) {
  return `${method} ${Boolean(row.truth) && useTrueCount}`;
}

/** @param {GridRow} row @param {string} method @param {boolean} useTrueCount */
function createCell(row, method, useTrueCount) {
  /** @type {RunCell} */
  const cell = new RunCell(row.layout, `${method} on ${row.name}`, () =>
    showSweepDialog(row, method, useTrueCount, cell.run),
  );
  cell.showRun(row.runs.get(getRunKey(row, method, useTrueCount)) ?? null);
  return cell;
}

/**
 * The internal validity score is relative to the other runs. Without ground truth, a change to the list of
 * methods therefore reruns the whole row.
 * @param {GridRow} row @param {string[]} methods @param {RunCell[]} cells @param {boolean} useTrueCount
 * @param {TaskOptions} options
 */
async function runMissingMethods(row, methods, cells, useTrueCount, options) {
  /** @param {Partial<RunsResponse>} message */
  function storeRun({ run }) {
    if (!run) return;
    row.runs.set(getRunKey(row, run.method, useTrueCount), run);
    cells[methods.indexOf(run.method)].showRun(run);
  }

  const areScoresValid = row.truth || row.scoredMethods === methods.join();
  const methodsToRun = areScoresValid ? methods.filter((_, index) => !cells[index].run) : methods;
  if (methodsToRun.length) {
    const request = { ...row.dataset, methods: methodsToRun, true_count: useTrueCount };
    const { scores } = await runTask("grid", request, { ...options, onMessage: storeRun });
    for (const { run } of cells) {
      if (run && !row.truth) storeRun({ run: { ...run, score: scores[run.name] } });
    }
    row.scoredMethods = methods.join();
  }
  highlightBestCells(cells);
}

/** @param {RunCell[]} cells */
function formatMeanAgreement(cells) {
  const agreements = cells.map(({ run }) => run?.agreement).filter((agreement) => agreement != null);
  return agreements.length ? formatScore(sum(agreements) / agreements.length) : "";
}

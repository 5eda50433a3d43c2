// The dialog of one grid cell: the method's strengths and limits, and a sweep over one of its parameters.

import { runTask } from "../api.js";
import { getMethod, openInExplore } from "../session.js";
import { openDialog } from "../ui/dialog.js";
import { createButton, createDiv, createElement, setChildren } from "../ui/dom.js";
import { createTradeoffSections } from "../ui/method_picker.js";
import { createSegmentedControl } from "../ui/segmented_control.js";
import { TaskRunner } from "../ui/task_runner.js";
import { roundSignificant } from "../utils.js";
import { highlightBestCells, RunCell } from "./run_cell.js";

/** @param {GridRow} row @param {string} methodName @param {boolean} useTrueCount @param {ComparisonRun | null} gridRun */
export function showSweepDialog(row, methodName, useTrueCount, gridRun) {
  const method = getMethod(methodName);
  const sweepableNames = method.parameters
    .filter(({ name, sweep }) => sweep.length || name === "n_clusters")
    .map(({ name }) => name);
  const canSweep = sweepableNames.length > 0;
  const runner = new TaskRunner();
  const thumbnails = createDiv("thumbnail-list");

  /** @param {ComparisonRun | null} run */
  function exploreRun(run) {
    dialog.close();
    openInExplore(
      { method: methodName, params: run?.given ?? {}, cut: null },
      row.isOpen ? null : row.dataset,
    );
  }

  /** @param {string} parameter */
  function runSweep(parameter) {
    /** @type {{run: ComparisonRun, value: ParameterValue | undefined, cell: RunCell}[]} */
    const entries = [];

    /** @param {Partial<RunsResponse>} message */
    function addRun({ run }) {
      if (!run) return;
      const value = run.given?.[parameter];
      const displayValue = typeof value === "number" ? roundSignificant(value) : value;
      const title = value === undefined ? run.name : `${parameter} = ${displayValue}`;
      const cell = new RunCell(row.layout, title, () => exploreRun(run), { showsTitle: true });
      cell.showRun(run);
      entries.push({ run, value, cell });
      entries.sort(
        (a, b) => Number(a.value) - Number(b.value) || String(a.value).localeCompare(String(b.value)),
      );
      setChildren(
        thumbnails,
        entries.map((entry) => entry.cell.element),
      );
    }

    thumbnails.replaceChildren();
    runner.run("Sweeping", async (options) => {
      const request = { ...row.dataset, method: methodName, parameter, true_count: useTrueCount };
      const { scores } = await runTask("sweep", request, { ...options, onMessage: addRun });
      for (const { run, cell } of entries) cell.showRun({ ...run, score: scores[run.name] });
      highlightBestCells(entries.map(({ cell }) => cell));
    });
  }

  const choices = Object.fromEntries(sweepableNames.map((name) => [name, name]));
  const hint = canSweep ? "Click a plot to explore it." : "This method has no parameter to sweep.";
  const dialog = openDialog(
    `${methodName} on ${row.name}`,
    "sweep",
    gridRun?.message ? createElement("p", {}, gridRun.message) : null,
    createDiv("tradeoffs", createTradeoffSections(method)),
    createDiv(
      "buttons",
      canSweep && [
        "Sweep",
        createSegmentedControl("Parameter to sweep", choices, runSweep, sweepableNames[0]).element,
      ],
      createElement("span", { class: "spacer hint" }, hint),
      createButton("Open in Explore", () => exploreRun(gridRun)),
    ),
    thumbnails,
    runner.element,
  );
  dialog.addEventListener("close", () => runner.cancel());
  if (canSweep) runSweep(sweepableNames[0]);
}

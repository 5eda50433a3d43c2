// The pane for uploading a file.

import { uploadFile } from "../api.js";
import { state } from "../state.js";
import { createButton, createDiv, createElement, createHint, createLabeledControl } from "../ui/dom.js";

const READ_OPTION_PLACEHOLDERS = {
  sheet: "the first with data",
  header: "line number, or none",
  encoding: "utf-8, cp1252, …",
  decimal: ". or ,",
  edges: "from,to; or no",
};

/** Uses the read options entered in the open dialog, if any. @param {File} file @returns {DatasetResolver} */
export function createFileResolver(file) {
  /** @type {NodeListOf<HTMLInputElement>} */
  const inputs = document.querySelectorAll(".read-options input");
  const entries = Array.from(inputs, (input) => [input.name, input.value.trim()]);
  const readOptions = Object.fromEntries(entries.filter(([, value]) => value));
  return async (signal) => ({
    source: {
      kind: "upload",
      key: await uploadFile(file, file.name, signal),
      name: file.name,
      ...readOptions,
    },
  });
}

/** @param {OpenDataset} onOpen */
export function createFilePane(onOpen) {
  const fileInput = createElement("input", { type: "file", hidden: true });
  fileInput.addEventListener("change", () => {
    const file = fileInput.files?.[0];
    if (file) onOpen(createFileResolver(file));
  });
  const optionControls = Object.entries(READ_OPTION_PLACEHOLDERS).map(([name, placeholder]) =>
    createLabeledControl(name, createElement("input", { name, placeholder })),
  );
  const recentButtons = state.recentDatasets.map(({ name, dataset, datasetState }) =>
    createButton(`Back to ${name}`, () => onOpen(() => dataset, datasetState), { class: "link" }),
  );
  return [
    createDiv(
      "dropzone",
      createElement("p", { class: "lead" }, "Drop a file anywhere on the page"),
      createHint(
        "CSV, Excel, Parquet, JSON, Stata, SPSS, a graph and more, compressed or not. It is uploaded only to the workbench server.",
      ),
      createButton("Choose a file…", () => fileInput.click(), { class: "primary" }),
      recentButtons,
      fileInput,
    ),
    createElement(
      "details",
      { class: "read-options" },
      createElement("summary", {}, "Parsing options"),
      createElement("div", {}, optionControls),
    ),
  ];
}

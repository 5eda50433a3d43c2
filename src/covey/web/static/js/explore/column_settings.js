// Preprocessing settings: the feature columns, scaling, metric, sample weights and ground-truth column.

import { capabilities, getRequestedSettings, session, updateLayout } from "../session.js";
import {
  createButton,
  createCheckbox,
  createDiv,
  createElement,
  createLabeledControl,
  createSection,
  createSelect,
  setChildrenKeepingFocus,
} from "../ui/dom.js";

export class ColumnSettings {
  element = createElement("div");

  constructor() {
    session.addEventListener("rejected", () => this.reset());
  }

  reset() {
    const { columns, group_columns, weight_columns, has_distances } = session.info;
    const { truth, sample_weight, columns: selectedColumns } = session.dataset;
    const selects = [];
    if (has_distances) {
      selects.push(createOptionSelect("Scale", "scale", "auto", capabilities.scales));
      selects.push(createOptionSelect("Distance", "metric", "auto", capabilities.metrics));
    }
    if (weight_columns.length)
      selects.push(createOptionSelect("Weights", "sample_weight", "equal", weight_columns));
    if (group_columns.length)
      selects.push(createOptionSelect("Known groups", "truth", "none", group_columns));
    const checkboxList = createCheckboxList(
      columns.filter((name) => name !== truth && name !== sample_weight),
    );
    const resetButton = createButton("Select automatically", () => updatePreprocessing({ columns: null }), {
      class: "link",
    });
    const section = createSection("Columns", checkboxList, selectedColumns ? resetButton : null, selects);
    setChildrenKeepingFocus(this.element, selects.length > 0 && section);
  }
}

/** @param {string[]} columns */
function createCheckboxList(columns) {
  const { used: usedColumns, left_out: exclusionReasons } = session.layout;
  const selectedColumns = session.dataset.columns;
  const checkboxes = columns.map((name) => {
    const reason = selectedColumns ? null : exclusionReasons[name];
    const note =
      typeof reason === "string" && createElement("small", { title: reason }, reason.split(",")[0]);
    return createCheckbox([name, note], (selectedColumns ?? usedColumns).includes(name), applySelection, {
      title: name,
    });
  });

  function applySelection() {
    updatePreprocessing({ columns: columns.filter((_, index) => checkboxes[index].input.checked) });
  }

  return createDiv(
    "checkbox-list",
    checkboxes.map((checkbox) => checkbox.element),
  );
}

/**
 * @param {string} label @param {"scale" | "metric" | "sample_weight" | "truth"} option
 * @param {string} unsetText @param {string[]} values
 */
function createOptionSelect(label, option, unsetText, values) {
  const select = createSelect(label, [["", unsetText], ...values], session.dataset[option] ?? "", (value) =>
    updatePreprocessing({ [option]: value || null }),
  );
  return createLabeledControl(label, select);
}

/** @param {Partial<DatasetRequest>} dataset */
function updatePreprocessing(dataset) {
  // The change may remove a column that is used as an axis.
  const hasColumnAxes = getRequestedSettings().layoutSettings.projection === "columns";
  updateLayout({ dataset, layoutSettings: hasColumnAxes ? { projection: "best", axes: null } : {} });
}

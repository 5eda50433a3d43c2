// The Compare view: methods side by side, on a grid of datasets or against the user's own labels.

import { capabilities } from "../session.js";
import { OPEN_DATASET, state } from "../state.js";
import {
  createCheckbox,
  createDiv,
  createElement,
  createSection,
  setChildrenKeepingFocus,
} from "../ui/dom.js";
import { createSegmentedControl } from "../ui/segmented_control.js";
import { ComparisonGrid } from "./grid.js";
import { LassoComparison } from "./lasso.js";

const MODE_TITLES = { grid: "Methods by datasets", lasso: "How many clusters do you see?" };

export class CompareView {
  #sidebar = createElement("aside", { class: "sidebar", "aria-label": "Settings" });
  /** @type {Record<string, ComparisonGrid | LassoComparison>} */
  #panels = { grid: new ComparisonGrid(), lasso: new LassoComparison() };

  constructor() {
    /** @param {string} mode */
    const setMode = (mode) => {
      state.compare.mode = mode;
      this.refresh();
    };
    const modeControl = createSegmentedControl("Comparison mode", MODE_TITLES, setMode, state.compare.mode);
    const mainPanel = createDiv(
      "main-panel",
      modeControl.element,
      this.#panels.grid.element,
      this.#panels.lasso.element,
    );
    this.element = createDiv("view compare", this.#sidebar, mainPanel);
  }

  refresh() {
    const { mode, useTrueCount } = state.compare;
    const countControl = createSegmentedControl(
      "Number of clusters",
      { automatic: "Automatic", known: mode === "grid" ? "True count" : "Your count" },
      (choice) => this.#updateSettings({ useTrueCount: choice === "known" }),
      useTrueCount ? "known" : "automatic",
    );
    const methods = capabilities.methods.map(({ name }) => name);
    const datasets = [OPEN_DATASET, ...Object.keys(capabilities.gallery)];
    setChildrenKeepingFocus(
      this.#sidebar,
      createSection("Number of clusters", countControl.element),
      createSection("Methods", this.#createCheckboxList("methods", methods)),
      mode === "grid" && createSection("Datasets", this.#createCheckboxList("datasets", datasets)),
    );
    for (const [name, panel] of Object.entries(this.#panels)) panel.element.hidden = name !== mode;
    this.cancelTasks();
    this.#panels[mode].refresh();
  }

  cancelTasks() {
    for (const panel of Object.values(this.#panels)) panel.runner.cancel();
  }

  /** @param {"methods" | "datasets"} setting @param {string[]} names */
  #createCheckboxList(setting, names) {
    const checkboxes = names.map((name) => {
      const text = name === OPEN_DATASET ? "the open data" : name;
      /** @param {boolean} isChecked */
      const onChange = (isChecked) => {
        const remaining = state.compare[setting].filter((selectedName) => selectedName !== name);
        this.#updateSettings({ [setting]: isChecked ? [...remaining, name] : remaining });
      };
      return createCheckbox(text, state.compare[setting].includes(name), onChange, { title: text }).element;
    });
    return createDiv("checkbox-list two-columns", checkboxes);
  }

  /** @param {Partial<AppState["compare"]>} changes */
  #updateSettings(changes) {
    Object.assign(state.compare, changes);
    this.#panels[state.compare.mode].refresh();
  }
}

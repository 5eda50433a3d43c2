// The pane for generating a Gaussian mixture, with three previews that follow its settings.

import { runTask } from "../api.js";
import { ScatterPlot } from "../plot/scatter.js";
import { createCenterStyle, createLabelStyle } from "../plot/styles.js";
import { state } from "../state.js";
import { createButton, createCheckbox, createDiv, createElement } from "../ui/dom.js";
import { createField } from "../ui/fields.js";
import { TaskRunner } from "../ui/task_runner.js";

// Centers and covariances are sampled before the points, so this limit does not change them.
const MAX_PREVIEW_POINTS = 5000;
/** @type {(FieldSpec & {name: keyof AppState["mixture"]})[]} */
const FIELD_SPECS = [
  { name: "n_clusters", label: "Clusters", range: [1, 30], is_whole: true },
  { name: "n_points", label: "Points", range: [50, 1_000_000], isLogScale: true, is_whole: true },
  { name: "n_dimensions", label: "Dimensions", range: [1, 50], is_whole: true },
  { name: "separation", label: "Separation", range: [1, 12], step: 0.1 },
];
const PREVIEWS = [
  { title: "True clusters", createStyle: createLabelStyle },
  { title: "Centers", createStyle: createCenterStyle },
  { title: "Unlabeled points", createStyle: () => ({}) },
];

/** @param {OpenDataset} onOpen @param {AbortSignal} signal */
export function createMixturePane(onOpen, signal) {
  const { mixture } = state;
  const runner = new TaskRunner();
  const previews = PREVIEWS.map((preview) => ({ ...preview, plot: new ScatterPlot(preview.title) }));
  const fields = FIELD_SPECS.map((spec) => ({
    name: spec.name,
    ...createField({ ...spec, isRequired: true }, (value) =>
      updateSettings({ [spec.name]: value ?? mixture[spec.name] }),
    ),
  }));

  /** @param {ParameterValues} changes */
  function updateSettings(changes) {
    Object.assign(mixture, changes);
    for (const field of fields) field.setValue(mixture[field.name]);
    const source = createMixtureSource(MAX_PREVIEW_POINTS);
    runner.run("Generating", async (options) => {
      const { scene: layout, truth } = await runTask("previews", { sources: [source] }, options);
      for (const { plot, createStyle } of previews) plot.setData(layout, createStyle(truth));
    });
  }

  signal.addEventListener("abort", () => runner.cancel());
  updateSettings({});
  const figures = previews.map(({ title, plot }) =>
    createElement("figure", {}, plot.element, createElement("figcaption", {}, title)),
  );
  const uncorrelatedCheckbox = createCheckbox(
    "Uncorrelated within a cluster",
    mixture.uncorrelated,
    (uncorrelated) => updateSettings({ uncorrelated }),
  );
  return createDiv(
    "mixture",
    createDiv(
      "settings",
      fields.map((field) => field.element),
    ),
    createDiv("panels", figures),
    createDiv(
      "buttons",
      uncorrelatedCheckbox.element,
      createElement("span", { class: "spacer" }),
      createButton("New seed", () => updateSettings({ random_state: mixture.random_state + 1 })),
      createButton("Use this mixture", () => onOpen(() => ({ source: createMixtureSource() })), {
        class: "primary",
      }),
    ),
  );
}

/** @returns {DataSource & AppState["mixture"]} */
function createMixtureSource(maxPoints = Infinity) {
  return { kind: "mixture", ...state.mixture, n_points: Math.min(state.mixture.n_points, maxPoints) };
}

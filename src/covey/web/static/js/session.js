// What the views share: the server's capabilities, the open dataset and its 2D layout.
// A change is committed only after the server accepts it, so an invalid file or column leaves the state intact.

import { runTask } from "./api.js";
import { createDatasetState, getDatasetState, state } from "./state.js";
import { TaskRunner } from "./ui/task_runner.js";
import { isJsonEqual, requireValue } from "./utils.js";

/** @typedef {Partial<AppState> & {dataset: DatasetRequest, layoutSettings: LayoutSettings}} StateChange */

const MAX_RECENT_DATASETS = 5;

/** Dispatches "change" when a change is committed, and "rejected" when a layout change fails. */
class Session extends EventTarget {
  /** @type {{info: DatasetInfo, layout: DatasetLayout, layoutRequest: LayoutRequest} | null} */
  loaded = null;

  get dataset() {
    return requireValue(state.dataset, "state.dataset");
  }

  get info() {
    return requireValue(this.loaded, "session.loaded").info;
  }

  get layout() {
    return requireValue(this.loaded, "session.loaded").layout;
  }

  get layoutRequest() {
    return requireValue(this.loaded, "session.loaded").layoutRequest;
  }
}

export const session = new Session();
/** @type {Capabilities} */
export const capabilities = {
  methods: [],
  gallery: {},
  palette: [],
  scales: [],
  metrics: [],
  has_given: false,
};
// Separate runners, so that a change to the open dataset does not cancel the loading of another.
export const datasetRunner = new TaskRunner();
export const layoutRunner = new TaskRunner();

/** @type {StateChange | null} */
let pendingChange = null;

/** The most recently requested settings, committed or not, so that rapid changes accumulate. */
export function getRequestedSettings() {
  return pendingChange ?? { dataset: session.dataset, layoutSettings: state.layoutSettings };
}

/** @param {string} name */
export function getMethod(name) {
  return requireValue(
    capabilities.methods.find((method) => method.name === name),
    `Method ${name}`,
  );
}

/** @param {DatasetResolver} resolveDataset @param {Partial<AppState>} stateChanges */
export function openDataset(resolveDataset, stateChanges = {}) {
  return datasetRunner.run("Opening the data", async (options) => {
    const dataset = await resolveDataset(options.signal);
    await commitState({ ...createDatasetState(), ...stateChanges, dataset }, options);
    layoutRunner.cancel(); // its task belongs to the previous dataset
  });
}

/** Reopen the dataset that was open before the page was reloaded. */
export function restoreDataset() {
  return datasetRunner.run("Opening the data", (options) =>
    commitState({ dataset: session.dataset, layoutSettings: state.layoutSettings }, options),
  );
}

/**
 * Change the preprocessing or the projection. The axes are reselected for the displayed clusters.
 * @param {{dataset?: Partial<DatasetRequest>, layoutSettings?: Partial<LayoutSettings>}} changes
 */
export async function updateLayout({ dataset = {}, layoutSettings = {} } = {}) {
  const requested = getRequestedSettings();
  const change = {
    dataset: { ...requested.dataset, ...dataset },
    layoutSettings: {
      ...requested.layoutSettings,
      basisModel: structuredClone(state.model),
      ...layoutSettings,
    },
    viewport: null,
    selectedCluster: null,
    lassos: [],
  };
  pendingChange = change;
  const isCommitted = await layoutRunner.run("Computing the layout", (options) =>
    commitState(change, options),
  );
  if (pendingChange !== change) return;
  pendingChange = null;
  if (!isCommitted) session.dispatchEvent(new Event("rejected"));
}

/** @param {ModelSettings} model @param {DatasetRequest | null} dataset Null keeps the open dataset. */
export function openInExplore(model, dataset = null) {
  if (dataset) {
    openDataset(() => dataset, { model, tab: "explore" });
    return;
  }
  Object.assign(state, { model, selectedCluster: null, tab: "explore" });
  session.dispatchEvent(new Event("change"));
}

/** @param {StateChange} change @param {TaskOptions} options */
async function commitState(change, options) {
  const { dataset } = change;
  const { basisModel, ...projectionSettings } = change.layoutSettings;
  const isOpen = session.loaded && dataset.source === session.dataset.source;
  const info = isOpen ? session.info : await runTask("data", dataset, options);
  for (const model of [change.model, basisModel]) {
    // A graph, for example, supports only some of the methods.
    if (model && !info.methods.includes(model.method)) model.method = info.methods[0];
  }
  const layoutRequest = { ...dataset, ...basisModel, ...projectionSettings };
  const layout = await runTask("scene", layoutRequest, options);
  Object.assign(state, change, { recentDatasets: listRecentDatasets(dataset.source) });
  session.loaded = { info, layout, layoutRequest };
  session.dispatchEvent(new Event("change"));
}

/**
 * The user's own datasets other than `nextSource`, with their settings, so that opening another loses no work.
 * @param {DataSource} nextSource
 */
function listRecentDatasets(nextSource) {
  const recent = [...state.recentDatasets];
  if (session.loaded && ["upload", "given"].includes(session.dataset.source.kind)) {
    recent.unshift({ name: session.info.name, dataset: session.dataset, datasetState: getDatasetState() });
  }
  return recent
    .filter(({ dataset }) => !isJsonEqual(dataset.source, nextSource))
    .filter(({ dataset }, index) => index < MAX_RECENT_DATASETS || dataset.source.kind === "given");
}

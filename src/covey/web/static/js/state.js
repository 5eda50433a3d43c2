// The user's settings, persisted in sessionStorage so that they survive a reload of the tab.

import { BASE_URL } from "./api.js";

const STORAGE_KEY = `covey ${BASE_URL.pathname}`;

/** The name of the open dataset in `state.compare.datasets`, whose other entries are gallery names. */
export const OPEN_DATASET = "(open)";

/** @returns {DatasetState} */
export function createDatasetState() {
  return {
    model: { method: "auto", params: {}, cut: null },
    layoutSettings: { projection: "best", axes: null, basisModel: { method: "auto", params: {}, cut: null } },
    viewport: null,
    previousColors: null,
    selectedCluster: null,
    colorMode: "clusters",
    lassos: [],
    watch: null,
  };
}

/** @type {AppState} */
export const state = {
  tab: "explore",
  theme: null,
  dataset: null,
  recentDatasets: [],
  ...createDatasetState(),
  mixture: {
    n_clusters: 5,
    n_points: 2000,
    n_dimensions: 2,
    separation: 5,
    uncorrelated: false,
    random_state: 0,
  },
  compare: {
    mode: "grid",
    methods: ["auto", "kmeans", "gmm", "hdbscan", "dbscan", "agglomerative", "spectral", "leiden"],
    datasets: [OPEN_DATASET, "two-spirals", "uneven", "toys-in-noise", "uniform"],
    useTrueCount: false,
  },
  ...loadState(),
};

/** @returns {DatasetState} */
export function getDatasetState() {
  const { model, layoutSettings, viewport, previousColors, selectedCluster, colorMode, lassos, watch } =
    state;
  return { model, layoutSettings, viewport, previousColors, selectedCluster, colorMode, lassos, watch };
}

/** @returns {Partial<AppState>} */
function loadState() {
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "{}");
  } catch {
    return {}; // A notebook's iframe may be denied access to storage.
  }
}

function saveState() {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(state));
  } catch {
    // A notebook's iframe may be denied access to storage.
  }
}

addEventListener("pagehide", saveState);

// The entry point: builds the header and the three views, and opens the initial dataset.

import { runTask } from "./api.js";
import { CompareView } from "./compare/view.js";
import { enableFileDrop, showDataDialog } from "./data/dialog.js";
import { ExploreView } from "./explore/view.js";
import { formatCount } from "./format.js";
import {
  capabilities,
  datasetRunner,
  layoutRunner,
  openDataset,
  restoreDataset,
  session,
} from "./session.js";
import { state } from "./state.js";
import { applyTheme, toggleTheme } from "./theme.js";
import { taskTray } from "./ui/background_tasks.js";
import { isDialogOpen } from "./ui/dialog.js";
import { createButton, createElement, createIconButton, isEventTarget } from "./ui/dom.js";
import { showError } from "./ui/error_banner.js";
import { showHelp } from "./ui/help.js";
import { createSegmentedControl } from "./ui/segmented_control.js";
import { requireValue } from "./utils.js";
import { WatchView } from "./watch/view.js";

/** @type {DataSource} */
const DEFAULT_SOURCE = { kind: "gallery", name: "archipelago" };
const TEXT_ENTRY_SELECTOR = "select, input:not([type=range], [type=radio], [type=checkbox])";
/** @type {Record<string, (() => void) | undefined>} */
const SHORTCUTS = {
  e: () => showTab("explore"),
  c: () => showTab("compare"),
  w: () => showTab("watch"),
  o: showDataDialog,
  "?": showHelp,
};

taskTray.append(datasetRunner.element, layoutRunner.element);
document.body.append(taskTray);
applyTheme();
await datasetRunner.run("Starting", async (options) =>
  Object.assign(capabilities, await runTask("offer", {}, options)),
);
applyTheme(); // again, now with the palette

const watchView = new WatchView();
/** @type {Record<string, ExploreView | CompareView | WatchView>} */
const views = { explore: new ExploreView(), compare: new CompareView(), watch: watchView };
/** The views that have not been refreshed since the last session change. @type {Set<string>} */
const staleViews = new Set();
const header = requireValue(document.querySelector("header"), "<header>");
const main = requireValue(document.querySelector("main"), "<main>");
const tabs = createSegmentedControl(
  "View",
  { explore: "Explore", compare: "Compare", watch: "Watch" },
  showTab,
);
const dataButton = createButton("Choose data", showDataDialog, {
  class: "data-button",
  "aria-haspopup": "dialog",
});

/** @param {string} tabName */
function showTab(tabName) {
  state.tab = tabName;
  tabs.setValue(tabName);
  for (const [name, view] of Object.entries(views)) view.element.hidden = name !== tabName;
  watchView.pause();
  if (staleViews.delete(tabName)) views[tabName].refresh();
}

function handleSessionChange() {
  const { info, layout } = session;
  document.title = `${info.name} · covey`;
  dataButton.replaceChildren(
    createElement("b", {}, info.name),
    createElement("span", {}, formatCount(layout.x.length, info.unit)),
    "Change",
  );
  main.hidden = false;
  for (const [name, view] of Object.entries(views)) {
    view.cancelTasks();
    staleViews.add(name);
  }
  showTab(state.tab);
}

/** @param {KeyboardEvent} event */
function handleShortcut(event) {
  const action = SHORTCUTS[event.key];
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (!action || hasModifier || isEventTarget(event, TEXT_ENTRY_SELECTOR) || isDialogOpen()) return;
  event.preventDefault();
  action();
}

/** Try each source in turn, until one opens or the user starts to open another. */
async function openInitialDataset() {
  const isNeeded = () => !session.loaded && !datasetRunner.isRunning;
  if (state.dataset && isNeeded()) await restoreDataset();
  if (capabilities.has_given && isNeeded()) await openDataset(() => ({ source: { kind: "given" } }));
  if (isNeeded()) await openDataset(() => ({ source: DEFAULT_SOURCE }));
  if (datasetRunner.lastError) showError(datasetRunner.lastError, datasetRunner);
}

// Release the focus after a click, so that the arrow keys step through a playback instead of the tabs.
tabs.element.addEventListener("pointerup", () =>
  setTimeout(() => {
    for (const input of tabs.element.querySelectorAll("input")) input.blur();
  }),
);
session.addEventListener("change", handleSessionChange);
addEventListener("keydown", handleShortcut);

header.append(
  createElement("nav", {}, tabs.element),
  dataButton,
  createIconButton("theme", "Switch between light and dark", toggleTheme),
  createIconButton("help", "Keyboard shortcuts and gestures", showHelp),
);
main.hidden = true; // until a dataset is open
main.replaceChildren(...Object.values(views).map((view) => view.element));
showTab(state.tab);
enableFileDrop();
await openInitialDataset();

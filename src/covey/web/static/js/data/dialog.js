// The dialog for choosing a dataset, and drag and drop of a file anywhere on the page.

import { openDataset } from "../session.js";
import { getTopDialog, openDialog } from "../ui/dialog.js";
import { createDiv, setChildren } from "../ui/dom.js";
import { createSegmentedControl } from "../ui/segmented_control.js";
import { createFilePane, createFileResolver } from "./files.js";
import { createGalleryPane } from "./gallery.js";
import { createMixturePane } from "./mixture.js";
import { createSprayPane } from "./spray.js";

/** The signal is aborted when the pane is closed. @type {Record<string, (onOpen: OpenDataset, signal: AbortSignal) => ElementChild>} */
const PANE_FACTORIES = {
  file: createFilePane,
  gallery: createGalleryPane,
  mixture: createMixturePane,
  spray: createSprayPane,
};
const PANE_TITLES = {
  file: "A file",
  gallery: "Gallery",
  mixture: "Generate a mixture",
  spray: "Spray points",
};

let activePane = "file";

export function showDataDialog() {
  const container = createDiv("pane");
  const tabs = createSegmentedControl("Data source", PANE_TITLES, showPane, activePane);
  const dialog = openDialog("Choose data", "data-dialog", tabs.element, container);
  let paneController = new AbortController();

  /** @type {OpenDataset} */
  function closeAndOpenDataset(resolveDataset, stateChanges) {
    dialog.close();
    openDataset(resolveDataset, stateChanges);
  }

  /** @param {string} name */
  function showPane(name) {
    activePane = name;
    paneController.abort();
    paneController = new AbortController();
    setChildren(container, PANE_FACTORIES[name](closeAndOpenDataset, paneController.signal));
  }

  dialog.addEventListener("close", () => paneController.abort());
  showPane(activePane);
}

export function enableFileDrop() {
  const { classList } = document.body;
  addEventListener("dragover", (event) => {
    event.preventDefault();
    classList.toggle("drag-over", Boolean(event.dataTransfer?.types.includes("Files")));
  });
  addEventListener("dragleave", (event) => {
    if (!event.relatedTarget) classList.remove("drag-over");
  });
  addEventListener("drop", (event) => {
    event.preventDefault();
    classList.remove("drag-over");
    const file = event.dataTransfer?.files[0];
    if (!file) return;
    const resolveDataset = createFileResolver(file); // reads the dialog's inputs, so it precedes close()
    getTopDialog()?.close();
    openDataset(resolveDataset);
  });
}

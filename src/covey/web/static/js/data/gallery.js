// The pane of gallery datasets. Each thumbnail is drawn when its preview arrives.

import { runTask } from "../api.js";
import { ScatterPlot } from "../plot/scatter.js";
import { createLabelStyle } from "../plot/styles.js";
import { capabilities } from "../session.js";
import { createButton, createDiv, createElement } from "../ui/dom.js";
import { showError } from "../ui/error_banner.js";

/** @type {Map<string, Partial<DatasetPreview>>} */
const previewCache = new Map();

/** @param {OpenDataset} onOpen @param {AbortSignal} signal */
export function createGalleryPane(onOpen, signal) {
  /** @type {Map<string, ScatterPlot>} */
  const plots = new Map();
  const tiles = Object.entries(capabilities.gallery).map(([name, description]) => {
    const plot = new ScatterPlot(description);
    plots.set(name, plot);
    const onClick = () => onOpen(() => ({ source: createGallerySource(name) }));
    return createButton([plot.element, createElement("b", {}, name)], onClick, {
      class: "tile",
      title: description,
      "aria-label": name,
    });
  });

  /** @param {Partial<DatasetPreview>} preview */
  function showPreview(preview) {
    const { source, scene: layout, truth } = preview;
    if (!source?.name || !layout) return;
    previewCache.set(source.name, preview);
    plots.get(source.name)?.setData(layout, createLabelStyle(truth));
  }

  for (const preview of previewCache.values()) showPreview(preview);
  const sources = [...plots.keys()].filter((name) => !previewCache.has(name)).map(createGallerySource);
  runTask("previews", { sources }, { signal, onMessage: showPreview }).catch((error) => {
    if (!signal.aborted) showError(error.message);
  });
  return createDiv("tiles", tiles);
}

/** @param {string} name @returns {DataSource} */
export function createGallerySource(name) {
  return { kind: "gallery", name };
}

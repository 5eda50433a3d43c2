// The tooltip of the hovered row: shows its cluster immediately, and its values when they have been fetched.

/** @import { ScatterPlot } from "../plot/scatter.js" */
import { runTask } from "../api.js";
import { formatClusterName, formatInteger } from "../format.js";
import { session } from "../session.js";
import { createElement, createSwatch, setChildren } from "../ui/dom.js";

const FETCH_DELAY_MS = 70;

export class Tooltip {
  #highlightRing = createElement("i", { class: "highlight-ring", hidden: true });
  #popup = createElement("div", { class: "tooltip", role: "tooltip", hidden: true });
  /** @type {number | null} */
  #row = null;
  #fetchTimer = 0;
  #plot;

  /** @param {ScatterPlot} plot */
  constructor(plot) {
    this.#plot = plot;
    plot.element.append(this.#highlightRing, this.#popup);
  }

  /** @param {number | null} row Null hides the tooltip. @param {ClusterResult | null} result */
  showRow(row, result = null) {
    if (row === this.#row) return;
    this.#row = row;
    clearTimeout(this.#fetchTimer);
    this.#highlightRing.hidden = row === null;
    this.#popup.hidden = row === null;
    if (row === null) return;
    const { x, y, truth } = session.layout;
    const heading = createElement("p", {}, createElement("span", {}, `row ${formatInteger(row + 1)}`));
    if (result) {
      const label = result.labels[row];
      heading.prepend(
        createSwatch(result.colours.at(label)),
        createElement("b", {}, formatClusterName(label)),
      );
    }
    // The ground truth of a generated dataset is not one of its columns.
    const extraEntries =
      truth && !session.dataset.truth ? [["truth", truth.names[truth.labels[row]] ?? "noise"]] : [];
    setChildren(this.#popup, heading);
    this.#moveTo(this.#plot.camera.toPixel(x[row], y[row]));
    this.#fetchTimer = setTimeout(() => this.#fetchValues(row, extraEntries), FETCH_DELAY_MS);
  }

  /** @param {number} row @param {string[][]} extraEntries */
  async #fetchValues(row, extraEntries) {
    const response = await runTask("row", { source: session.dataset.source, row }).catch(() => null);
    if (!response || row !== this.#row) return;
    const entries = [...response.cells];
    if (response.n_more) entries.push([`and ${formatInteger(response.n_more)} more`, ""]);
    entries.push(...extraEntries);
    const items = entries.map(([name, value]) => [
      createElement("dt", {}, name),
      createElement("dd", {}, value),
    ]);
    setChildren(this.#popup, this.#popup.firstChild, createElement("dl", {}, items));
  }

  /** The popup extends towards the center of the plot. @param {Point} pixel */
  #moveTo([left, top]) {
    const { width, height, em } = this.#plot;
    const isInLeftHalf = left < width / 2;
    const isInTopHalf = top < height / 2;
    Object.assign(this.#highlightRing.style, { left: `${left}px`, top: `${top}px` });
    Object.assign(this.#popup.style, {
      left: isInLeftHalf ? `${left + em}px` : "",
      right: isInLeftHalf ? "" : `${width - left + em}px`,
      top: isInTopHalf ? `${top - em}px` : "",
      bottom: isInTopHalf ? "" : `${height - top - em}px`,
    });
  }
}

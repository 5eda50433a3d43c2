// The results sidebar: the headline, the verdict, the list of clusters and the library's notes.

import { runTask } from "../api.js";
import {
  formatClusterName,
  formatCount,
  formatDuration,
  formatInteger,
  formatPercent,
  formatScore,
} from "../format.js";
import { session } from "../session.js";
import { state } from "../state.js";
import {
  createButton,
  createDiv,
  createElement,
  createMeter,
  createSwatch,
  setChildren,
  setChildrenKeepingFocus,
} from "../ui/dom.js";
import { sum } from "../utils.js";
import { createProfile } from "./profile.js";
import { createVerdictBadge, VerdictPanel } from "./verdict.js";

const MAX_LISTED_CLUSTERS = 100;
const AGREEMENT_HELP = "The adjusted Rand index: 1 for identical partitions, 0 for chance.";

export class ResultsPanel {
  #headline = createElement("div", { class: "headline", "aria-live": "polite" });
  #verdictPanel = new VerdictPanel((verdicts) => {
    this.#clusterVerdicts = verdicts;
    this.renderClusterList();
  });
  #clusterList = createElement("ol", { class: "clusters" });
  #notes = createDiv("notes");
  #detailsController = new AbortController();
  /** @type {DisplayedResult | null} */
  #displayed = null;
  /** @type {string[]} */
  #descriptions = [];
  /** Empty until a full validation has run. @type {string[]} */
  #clusterVerdicts = [];
  #onSelectCluster;
  element = createDiv("results", this.#headline, this.#verdictPanel.element, this.#clusterList, this.#notes);

  /** @param {(cluster: number) => void} onSelectCluster */
  constructor(onSelectCluster) {
    this.#onSelectCluster = onSelectCluster;
  }

  reset() {
    this.#displayed = null;
    for (const element of [this.#headline, this.#clusterList, this.#notes]) element.replaceChildren();
    this.#verdictPanel.element.hidden = true;
  }

  /** Dim the panel and cancel `fetchDetails`, because the settings have changed. */
  markStale() {
    this.#detailsController.abort();
    this.#detailsController = new AbortController();
    this.element.classList.add("stale");
  }

  /** @param {DisplayedResult} displayed */
  showResult(displayed) {
    const { method, sizes, labels, seconds, agreement } = displayed.result;
    this.#displayed = displayed;
    this.#descriptions = [];
    this.#clusterVerdicts = [];
    this.element.classList.remove("stale");
    setChildren(
      this.#headline,
      createElement("h2", {}, sizes.length ? formatCount(sizes.length, "cluster") : "No cluster"),
      createElement(
        "p",
        {},
        `in ${formatCount(labels.length, session.info.unit)}, by ${method}, in ${formatDuration(seconds)}`,
      ),
    );
    if (agreement !== null) {
      const prefix = `Agreement with ${displayed.request.truth ?? "the truth"}: `;
      this.#headline.append(
        createElement("p", { title: AGREEMENT_HELP }, prefix, createElement("b", {}, formatScore(agreement))),
      );
    }
    this.#verdictPanel.showPending();
    this.#notes.replaceChildren();
    this.renderClusterList();
  }

  /** Fetch the descriptions, notes and verdict, which take longer to compute than the labels. */
  async fetchDetails() {
    if (!this.#displayed) return;
    const { signal } = this.#detailsController;
    const { request } = this.#displayed;
    const { descriptions, notes } = await runTask("summary", request, { signal }).catch((error) => ({
      descriptions: [],
      notes: [String(error.message)],
    }));
    if (signal.aborted) return;
    this.#descriptions = descriptions;
    for (const [cluster, element] of this.#clusterList.querySelectorAll(".description").entries()) {
      element.textContent = descriptions[cluster] ?? "";
    }
    const items = notes.map((note) => createElement("li", {}, note));
    setChildren(
      this.#notes,
      items.length > 0 && [createElement("h2", {}, "Notes"), createElement("ul", {}, items)],
    );
    await this.#verdictPanel.fetchVerdict(request, signal);
  }

  renderClusterList() {
    const displayed = this.#displayed;
    if (!displayed) return;
    const { sizes, labels } = displayed.result;
    const items = sizes
      .slice(0, MAX_LISTED_CLUSTERS)
      .map((size, cluster) => this.#createItem(displayed, cluster, size));
    const unlistedSizes = sizes.slice(MAX_LISTED_CLUSTERS);
    if (unlistedSizes.length) {
      const text = `and ${formatCount(unlistedSizes.length, "smaller cluster")}, with ${formatCount(sum(unlistedSizes), "row")}`;
      items.push(createElement("li", { class: "hint" }, text));
    }
    const noiseCount = labels.length - sum(sizes);
    if (noiseCount > 0) items.push(this.#createItem(displayed, -1, noiseCount));
    setChildrenKeepingFocus(this.#clusterList, items);
    this.#clusterList.querySelector("[aria-expanded=true]")?.scrollIntoView({ block: "nearest" });
  }

  /** @param {DisplayedResult} displayed @param {number} cluster @param {number} size */
  #createItem({ request, result }, cluster, size) {
    const colorIndex = result.colours.at(cluster) ?? -1;
    const fraction = size / result.labels.length;
    const verdict = this.#clusterVerdicts[cluster];
    const isSelected = cluster === state.selectedCluster;
    const content = [
      createSwatch(colorIndex),
      createElement("b", {}, formatClusterName(cluster)),
      verdict ? createVerdictBadge(verdict) : createMeter(fraction, colorIndex),
      createElement("span", { class: "numeric" }, formatInteger(size)),
      createElement("span", { class: "numeric muted" }, formatPercent(fraction)),
      cluster >= 0 && createElement("span", { class: "description" }, this.#descriptions[cluster]),
    ];
    return createElement(
      "li",
      { class: isSelected ? "selected" : null },
      createButton(content, () => this.#onSelectCluster(cluster), { "aria-expanded": String(isSelected) }),
      isSelected && cluster >= 0 && createProfile(request, cluster, colorIndex),
    );
  }
}

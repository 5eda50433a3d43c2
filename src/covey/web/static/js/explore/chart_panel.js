// The panel under the scatter plot that shows the method's diagnostic charts.

import { Chart } from "../plot/chart.js";
import { createDiv, createElement, setChildrenKeepingFocus } from "../ui/dom.js";
import { createSegmentedControl } from "../ui/segmented_control.js";
import { withParameter } from "../utils.js";

export class ChartPanel {
  #toolbar = createDiv("toolbar");
  /** The last parameter selection curve. @type {{spec: ChartSpec, cacheKey: string} | null} */
  #cachedCurve = null;
  /** @type {string | null} */
  #selectedName = null;
  #chart;

  /** @param {(params: Record<string, number>) => void} onDrag */
  constructor(onDrag) {
    this.#chart = new Chart(onDrag);
    this.element = createElement(
      "div",
      { class: "chart-panel card", hidden: true },
      this.#toolbar,
      this.#chart.element,
    );
  }

  reset() {
    this.#cachedCurve = null;
    this.element.hidden = true;
  }

  /** @param {ChartSpec[]} receivedSpecs @param {DisplayedResult} displayed */
  showCharts(receivedSpecs, displayed) {
    const specs = this.#addCachedCurve(receivedSpecs, displayed);
    const spec = specs.find(({ name }) => name === this.#selectedName) ?? specs.at(0);
    this.element.hidden = !spec;
    if (!spec) return;
    const cutHeight = displayed.request.cut?.height;
    if (spec.handle?.y?.sets === "height" && cutHeight !== undefined) spec.handle.y.at = cutHeight;
    /** @param {string} name */
    const selectChart = (name) => {
      this.#selectedName = name;
      this.showCharts(receivedSpecs, displayed);
    };
    const titles = Object.fromEntries(specs.map(({ name, title }) => [name, title]));
    const heading =
      specs.length > 1
        ? createSegmentedControl("Chart", titles, selectChart, spec.name).element
        : createElement("b", {}, spec.title);
    setChildrenKeepingFocus(
      this.#toolbar,
      heading,
      createElement("p", { class: "hint", title: spec.note }, spec.note),
    );
    this.#chart.setData(spec, displayed.result.colours);
  }

  /**
   * A method computes no selection curve for a parameter that the user has set.
   * The previous curve remains valid until another parameter changes.
   * @param {ChartSpec[]} specs @param {DisplayedResult} displayed
   */
  #addCachedCurve(specs, { request, result }) {
    const receivedCurve = specs.find(({ name }) => name === "curve");
    const binding = (receivedCurve ?? this.#cachedCurve?.spec)?.handle?.x;
    const cacheKey = JSON.stringify([
      request.method,
      withParameter(request.params, binding?.sets ?? "", undefined),
    ]);
    if (receivedCurve) this.#cachedCurve = { spec: receivedCurve, cacheKey };
    if (receivedCurve || !binding || this.#cachedCurve?.cacheKey !== cacheKey) return specs;
    binding.at = Number(result.params[binding.sets] ?? result.sizes.length);
    return [...specs, this.#cachedCurve.spec];
  }
}

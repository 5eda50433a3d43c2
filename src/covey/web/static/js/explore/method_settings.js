// The method picker, the cluster count slider and the method's parameters.

import { getMethod } from "../session.js";
import { state } from "../state.js";
import { createElement, setChildrenKeepingFocus } from "../ui/dom.js";
import { createField } from "../ui/fields.js";
import { createMethodPicker } from "../ui/method_picker.js";
import { CLUSTER_COUNT_SPEC, ParameterForm } from "../ui/parameter_form.js";
import { isJsonEqual, withParameter } from "../utils.js";

const COUNT_FIELD_SPEC = { ...CLUSTER_COUNT_SPEC, label: "Clusters", rangeLabels: ["coarser", "finer"] };

export class MethodSettings {
  element = createElement("div");
  /** @type {DisplayedResult | null} */
  #displayed = null;
  /** @type {{countField: FormField, form: ParameterForm, acceptsCount: boolean} | null} */
  #controls = null;
  #onChange;

  /** @param {() => void} onChange Called after `state.model` changes. */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  reset() {
    const { parameters } = getMethod(state.model.method);
    const otherParameters = parameters.filter(({ name }) => name !== "n_clusters");
    const countField = createField(COUNT_FIELD_SPEC, (count) =>
      this.#setClusterCount(typeof count === "number" ? count : undefined),
    );
    const form = new ParameterForm(otherParameters, (spec, value) => {
      const { params, cut } = state.model;
      // A numeric parameter often determines the number of clusters itself, so it discards the cut.
      const keepsCut = spec.kind === "choice" && cut?.n_clusters;
      this.#updateModel({ params: withParameter(params, spec.name, value), cut: keepsCut ? cut : null });
    });
    const picker = createMethodPicker(state.model.method, (method) => {
      state.model = { method, params: {}, cut: null };
      this.reset();
      this.#onChange();
    });
    picker.append(countField.element, form.element);
    this.#controls = { countField, form, acceptsCount: otherParameters.length < parameters.length };
    setChildrenKeepingFocus(this.element, picker);
    this.showResult(null);
  }

  /** @param {DisplayedResult | null} displayed */
  showResult(displayed) {
    this.#displayed = displayed;
    if (!this.#controls) return;
    const { countField, form, acceptsCount } = this.#controls;
    const { params, cut } = state.model;
    const fittedCount = this.#result?.sizes.length;
    countField.element.hidden = !(acceptsCount || this.#result?.can_cut);
    countField.setValue(cut?.n_clusters ?? params.n_clusters ?? (cut ? fittedCount : undefined), fittedCount);
    form.setValues(params, this.#result?.params);
  }

  /** Apply the values set by the handle of a method's chart. @param {Record<string, number>} values */
  applyChartValues({ height, n_clusters: clusterCount, ...params }) {
    if (height !== undefined) {
      this.#updateModel({ cut: { height } });
    } else if (clusterCount !== undefined) {
      this.#setClusterCount(clusterCount);
    } else {
      this.#updateModel({
        params: { ...withParameter(state.model.params, "n_clusters", undefined), ...params },
        cut: null,
      });
    }
  }

  /** The displayed result, if it belongs to the selected method. */
  get #result() {
    return this.#displayed?.request.method === state.model.method ? this.#displayed.result : null;
  }

  /** A hierarchy is cut, which is fast; any other method is refitted. @param {number | undefined} count */
  #setClusterCount(count) {
    const shouldCut = this.#result?.can_cut && count !== undefined;
    this.#updateModel({
      params: withParameter(state.model.params, "n_clusters", shouldCut ? undefined : count),
      cut: shouldCut ? { n_clusters: count } : null,
    });
  }

  /** @param {Partial<ModelSettings>} changes */
  #updateModel(changes) {
    const model = { ...state.model, ...changes };
    if (isJsonEqual(model, state.model)) return;
    state.model = model;
    this.showResult(this.#displayed);
    this.#onChange();
  }
}

// A form generated from a method's parameter declarations.

import { createDiv, createElement } from "./dom.js";
import { createField, hasSlider } from "./fields.js";

/** @type {FieldSpec} */
export const CLUSTER_COUNT_SPEC = {
  name: "n_clusters",
  range: [1, 20],
  is_whole: true,
  minimum: 1,
  default: null,
};

export class ParameterForm {
  #fields;

  /**
   * Parameters with a slider or in `primaryNames` come first; the rest are in a collapsed section.
   * @param {MethodParameter[]} parameters
   * @param {(spec: FieldSpec, value: ParameterValue | undefined) => void} onChange
   * @param {string[]} primaryNames
   */
  constructor(parameters, onChange, primaryNames = []) {
    this.#fields = parameters.map((parameter) => {
      const spec = parameter.name === "n_clusters" ? { ...parameter, ...CLUSTER_COUNT_SPEC } : parameter;
      const isPrimary = hasSlider(spec) || primaryNames.includes(spec.name);
      return { ...createField(spec, (value) => onChange(spec, value)), name: spec.name, isPrimary };
    });
    const primary = this.#fields.filter((field) => field.isPrimary).map((field) => field.element);
    const secondary = this.#fields.filter((field) => !field.isPrimary).map((field) => field.element);
    this.element = createDiv("form", primary);
    if (secondary.length) {
      this.element.append(
        createElement("details", {}, createElement("summary", {}, "More parameters"), secondary),
      );
    }
  }

  /** @param {ParameterValues} userValues @param {ParameterValues} fittedValues */
  setValues(userValues, fittedValues = {}) {
    for (const field of this.#fields) field.setValue(userValues[field.name], fittedValues[field.name]);
  }
}

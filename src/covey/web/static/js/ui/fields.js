// The form field of one parameter: a checkbox, a drop-down list, or a number input with a slider.

import { roundSignificant } from "../utils.js";
import {
  createButton,
  createCheckbox,
  createDiv,
  createElement,
  createHint,
  createRangeLabels,
  createSelect,
} from "./dom.js";
import { createSlider } from "./slider.js";

/** @param {FieldSpec} spec @param {FieldListener} onChange @returns {FormField} */
export function createField(spec, onChange) {
  if (spec.kind === "flag") return createFlagField(spec, onChange);
  if (spec.kind === "choice") return createChoiceField(spec, onChange);
  return createNumberField(spec, onChange);
}

/** @param {FieldSpec} spec */
export function hasSlider(spec) {
  return Boolean(spec.range || spec.sweep?.length);
}

/** @param {FieldSpec} spec @param {ElementChild} control @param {ElementChild[]} contentBelow */
function wrapControl(spec, control, ...contentBelow) {
  const name = createElement("span", { class: "name" }, spec.label ?? spec.name);
  return createDiv(
    "field",
    createDiv("line", name, control),
    contentBelow,
    spec.help && createHint(spec.help),
  );
}

/** @param {FieldSpec} spec @param {FieldListener} onChange @returns {FormField} */
function createFlagField(spec, onChange) {
  const checkbox = createCheckbox(spec.name, false, onChange);
  return {
    element: createDiv("field", checkbox.element, createHint(spec.help)),
    setValue(userValue, fittedValue) {
      checkbox.input.checked = Boolean(userValue ?? fittedValue ?? spec.default);
    },
  };
}

/** @param {FieldSpec} spec @param {FieldListener} onChange @returns {FormField} */
function createChoiceField(spec, onChange) {
  const { name, choices = [] } = spec;
  const isOptional = spec.default === null;
  const options = isOptional ? [["", "auto"], ...choices] : choices;
  const select = createSelect(name, options, null, (value) => onChange(value || undefined));
  return {
    element: wrapControl(spec, select),
    setValue(userValue, fittedValue) {
      if (isOptional)
        select.options[0].text = userValue === undefined && fittedValue ? `auto: ${fittedValue}` : "auto";
      select.value = String(userValue ?? spec.default ?? "");
    },
  };
}

/** @param {FieldSpec} spec @param {FieldListener} onChange @returns {FormField} */
function createNumberField(spec, onChange) {
  const label = spec.label ?? spec.name;
  const input = createElement("input", {
    type: "number",
    step: "any",
    min: spec.minimum,
    "aria-label": label,
  });
  let isTyping = false; // A result that arrives during typing must not overwrite the text.
  input.addEventListener("input", () => {
    isTyping = true;
  });
  input.addEventListener("change", () => {
    isTyping = false;
    onChange(input.value === "" ? undefined : Number(input.value));
  });
  const resetText = typeof spec.default === "number" ? "reset" : "auto";
  const resetButton = createButton(resetText, () => onChange(undefined), {
    class: "link",
    "aria-label": `Reset ${label}`,
  });
  const slider = hasSlider(spec) ? createSlider(spec, label, onChange) : null;
  const rangeLabels = spec.rangeLabels && createRangeLabels(spec.rangeLabels);
  return {
    element: wrapControl(spec, [resetButton, input], slider?.element, rangeLabels),
    setValue(userValue, fittedValue) {
      const value = userValue ?? fittedValue ?? spec.default;
      const isAutomatic = userValue === undefined;
      resetButton.hidden = isAutomatic || Boolean(spec.isRequired);
      if (!isTyping) input.value = String(userValue ?? "");
      input.placeholder = typeof value === "number" ? String(roundSignificant(value)) : "auto";
      if (typeof value === "number") slider?.setValue(value, isAutomatic);
    },
  };
}

// A row of mutually exclusive choices, built from radio buttons so that the arrow keys work.

import { createElement } from "./dom.js";

let nextGroupId = 0;

/**
 * @param {string} label @param {Record<string, string>} choices The text of each value.
 * @param {(value: string) => unknown} onChange @param {string} [initialValue]
 */
export function createSegmentedControl(label, choices, onChange, initialValue) {
  const name = `segmented-control-${nextGroupId++}`;
  const inputs = Object.keys(choices).map((value) =>
    createElement("input", {
      type: "radio",
      name,
      value,
      checked: value === initialValue,
      onchange: () => onChange(value),
    }),
  );
  const labels = inputs.map((input) =>
    createElement("label", {}, input, createElement("span", {}, choices[input.value])),
  );
  return {
    element: createElement(
      "div",
      { class: "segmented-control", role: "radiogroup", "aria-label": label },
      labels,
    ),
    /** @param {string} value */
    setValue(value) {
      for (const input of inputs) input.checked = input.value === value;
    },
  };
}

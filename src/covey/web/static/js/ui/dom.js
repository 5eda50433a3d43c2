// DOM construction. Strings become text nodes, never markup, so user data cannot inject HTML.

import { clamp } from "../utils.js";

const ICON_PATHS = {
  theme: "M20.5 14.2A8.6 8.6 0 1 1 9.8 3.5a7 7 0 0 0 10.7 10.7z",
  help: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM9.4 9.6a2.7 2.7 0 1 1 4 2.3c-.9.5-1.4 1-1.4 1.9M12 16.8v.1",
  close: "M6 6l12 12M18 6L6 18",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  play: "M8 5v14l11-7z",
  pause: "M7 5h3v14H7zM14 5h3v14h-3z",
  back: "M18 6v12l-9-6zM6 6v12",
  forward: "M6 6v12l9-6zM18 6v12",
};
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/** @typedef {keyof typeof ICON_PATHS} IconName */

/**
 * A function-valued attribute such as `onclick` is an event listener.
 * Attributes and children that are null, undefined or false are omitted.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {ElementAttributes} attributes @param {ElementChild[]} children
 */
export function createElement(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), () => value());
    else if (value === true) element.setAttribute(name, "");
    else if (value != null && value !== false) element.setAttribute(name, String(value));
  }
  setChildren(element, children);
  return element;
}

/** @param {Element} element @param {ElementChild[]} children */
export function setChildren(element, ...children) {
  element.replaceChildren(...flattenChildren(children));
}

/** @param {ElementChild} child @returns {(Node | string)[]} */
function flattenChildren(child) {
  if (Array.isArray(child)) return child.flatMap(flattenChildren);
  return child == null || child === false ? [] : [child];
}

/**
 * Replace the children, and move the focus to the new control at the index of the focused one.
 * @param {Element} element @param {ElementChild[]} children
 */
export function setChildrenKeepingFocus(element, ...children) {
  /** @type {() => HTMLElement[]} */
  const listControls = () => Array.from(element.querySelectorAll("button, input, select, summary"));
  const { activeElement } = document;
  const focusedIndex = activeElement instanceof HTMLElement ? listControls().indexOf(activeElement) : -1;
  setChildren(element, children);
  listControls()[focusedIndex]?.focus({ preventScroll: true });
}

/** @param {string} className @param {ElementChild[]} children */
export function createDiv(className, ...children) {
  return createElement("div", { class: className }, children);
}

/** @param {ElementChild[]} children */
export function createHint(...children) {
  return createElement("p", { class: "hint" }, children);
}

/** @param {ElementChild} content @param {() => unknown} onClick @param {ElementAttributes} attributes */
export function createButton(content, onClick, attributes = {}) {
  return createElement("button", { type: "button", onclick: onClick, ...attributes }, content);
}

/** @param {IconName} name */
export function createIcon(name) {
  const svg = document.createElementNS(SVG_NAMESPACE, "svg");
  const path = document.createElementNS(SVG_NAMESPACE, "path");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICON_PATHS[name]);
  svg.append(path);
  return svg;
}

/** @param {IconName} name @param {string} label @param {() => unknown} onClick */
export function createIconButton(name, label, onClick) {
  return createButton(createIcon(name), onClick, {
    class: `icon ${name}`,
    "aria-label": label,
    title: label,
  });
}

/**
 * @param {string} label
 * @param {(string | string[])[]} choices Each is a value, or a [value, text] pair.
 * @param {string | null} selectedValue @param {(value: string) => unknown} onChange
 */
export function createSelect(label, choices, selectedValue, onChange) {
  const options = choices.map((choice) => {
    const [value, text] = Array.isArray(choice) ? choice : [choice, choice];
    return createElement("option", { value, selected: value === selectedValue }, text);
  });
  const select = createElement("select", { "aria-label": label }, options);
  select.addEventListener("change", () => onChange(select.value));
  return select;
}

/**
 * @param {ElementChild} label @param {boolean} isChecked @param {(isChecked: boolean) => unknown} onChange
 * @param {ElementAttributes} attributes
 */
export function createCheckbox(label, isChecked, onChange, attributes = {}) {
  const input = createElement("input", { type: "checkbox", checked: isChecked });
  input.addEventListener("change", () => onChange(input.checked));
  const element = createElement(
    "label",
    { class: "checkbox", ...attributes },
    input,
    createElement("span", {}, label),
  );
  return { element, input };
}

/** @param {string} text @param {HTMLElement} control */
export function createLabeledControl(text, control) {
  return createElement("label", { class: "labeled-control" }, createElement("span", {}, text), control);
}

/** @param {string} title @param {ElementChild[]} children */
export function createSection(title, ...children) {
  return createElement("section", {}, createElement("h2", {}, title), children);
}

/** The labels under the two ends of a slider or a histogram. @param {string[]} labels */
export function createRangeLabels(labels) {
  return createDiv(
    "range-labels",
    labels.map((label) => createElement("span", {}, label)),
  );
}

/** @param {number | undefined} colorIndex */
export function createSwatch(colorIndex) {
  const swatch = createElement("i", { class: "swatch" });
  swatch.style.background = `var(--color-${colorIndex})`;
  return swatch;
}

/** A bar filled to `fraction` of its width. @param {number} fraction @param {number} [colorIndex] */
export function createMeter(fraction, colorIndex) {
  const bar = createElement("i");
  bar.style.width = `${100 * clamp(fraction, 0, 1)}%`;
  if (colorIndex !== undefined) bar.style.background = `var(--color-${colorIndex})`;
  return createElement("span", { class: "meter" }, bar);
}

/** @param {Event} event @param {string} selector */
export function isEventTarget(event, selector) {
  return event.target instanceof Element && event.target.matches(selector);
}

/** @param {string} fileName @param {BlobPart} content */
export function downloadFile(fileName, content) {
  const link = createElement("a", { download: fileName, href: URL.createObjectURL(new Blob([content])) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

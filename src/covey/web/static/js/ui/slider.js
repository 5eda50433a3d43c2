// The slider of a numeric parameter: linear over a fixed `range`, otherwise logarithmic around its value.

import { roundSignificant } from "../utils.js";
import { createElement } from "./dom.js";

const DEFAULT_RANGE_FACTOR = 6; // value / factor to value * factor, if the parameter has no sweep values

/** @param {FieldSpec} spec @param {string} label @param {(value: number) => void} onChange */
export function createSlider(spec, label, onChange) {
  const logStepCount = spec.is_whole ? 50 : 200;
  const isLinear = Boolean(spec.range) && !spec.isLogScale;
  let [low, high] = spec.range ?? [NaN, NaN];
  let isAdjusting = false; // A rounded value must not move the thumb while the user adjusts it.
  const bounds = isLinear ? { min: low, max: high } : { max: logStepCount };
  const element = createElement("input", {
    type: "range",
    step: spec.step,
    "aria-label": `${label} slider`,
    ...bounds,
  });

  element.addEventListener("input", () => {
    const position = element.valueAsNumber;
    const value = isLinear ? position : low * (high / low) ** (position / logStepCount);
    isAdjusting = true;
    onChange(spec.is_whole ? Math.round(roundSignificant(value, 2)) || 1 : roundSignificant(value));
  });
  element.addEventListener("blur", () => {
    isAdjusting = false;
  });

  /** @param {number} value @param {boolean} isAutomatic */
  function moveThumb(value, isAutomatic) {
    if (isLinear) {
      element.max = String(value > high ? Math.ceil(1.5 * value) : high);
      element.value = String(value);
      return;
    }
    const isInRange = value >= low && value <= high;
    if (!spec.range && (isAutomatic || !isInRange)) [low, high] = computeLogRange(spec, value || 1);
    element.value = String((logStepCount * Math.log(value / low)) / Math.log(high / low));
  }

  /** @param {number} value @param {boolean} isAutomatic Whether the method selected the value. */
  function setValue(value, isAutomatic) {
    if (isAutomatic || !isAdjusting) moveThumb(value, isAutomatic);
    element.setAttribute("aria-valuetext", String(roundSignificant(value)));
    element.classList.toggle("automatic", isAutomatic);
  }

  return { element, setValue };
}

/** @param {FieldSpec} spec @param {number} value */
function computeLogRange({ sweep = [], is_distance, is_whole, minimum, maximum }, value) {
  if (value < 0) return [value * DEFAULT_RANGE_FACTOR ** 2, value / DEFAULT_RANGE_FACTOR ** 2];
  const sweepValues = is_distance ? [] : sweep.filter((sweepValue) => sweepValue > 0);
  const [low, high] = sweepValues.length
    ? [Math.min(value, ...sweepValues) / 2, Math.max(value, ...sweepValues) * 3]
    : [value / DEFAULT_RANGE_FACTOR, value * DEFAULT_RANGE_FACTOR];
  return [Math.max(low, minimum ?? 0, is_whole ? 1 : 0), Math.min(high, maximum ?? Infinity)];
}

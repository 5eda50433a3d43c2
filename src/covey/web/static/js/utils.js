// Helpers that do not depend on the page.

/** @template T @param {T} value @param {string} name */
export function requireValue(value, name) {
  if (value === null || value === undefined) throw new TypeError(`${name} is ${value}.`);
  return value;
}

/** @param {unknown} error */
export function getErrorMessage(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {unknown} first @param {unknown} second */
export function isJsonEqual(first, second) {
  return JSON.stringify(first) === JSON.stringify(second);
}

/** @param {number} value @param {number} min @param {number} max */
export function clamp(value, min, max) {
  return Math.min(Math.max(value, min), max);
}

/** @param {number[]} values */
export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/** Round to significant digits. Integers are returned unchanged. @param {number} value */
export function roundSignificant(value, digitCount = 3) {
  return Number.isInteger(value) ? value : Number(value.toPrecision(digitCount));
}

/**
 * Copy `params` with one parameter set, or removed if `value` is undefined.
 * @param {ParameterValues} params @param {string} name @param {ParameterValue | undefined} value
 */
export function withParameter(params, name, value) {
  const { [name]: _, ...remaining } = params;
  return value === undefined ? remaining : { ...remaining, [name]: value };
}

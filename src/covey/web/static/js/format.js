// Formatting of numbers and text for display.

/** @param {number} value */
export function formatInteger(value) {
  return value.toLocaleString("en");
}

/** @param {number} count @param {string} noun */
export function formatCount(count, noun) {
  return `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} score */
export function formatScore(score) {
  return (Math.abs(score) < 0.005 ? 0 : score).toFixed(2).replace("-", "−");
}

/** Only exactly 0 and 1 are shown as 0% and 100%. @param {number} fraction */
export function formatPercent(fraction) {
  if (fraction > 0 && fraction < 0.005) return "<1%";
  if (fraction >= 0.995 && fraction < 1) return ">99%";
  return `${Math.round(100 * fraction)}%`;
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  return seconds < 1 ? `${Math.ceil(seconds * 1000)}\u00a0ms` : `${seconds.toFixed(1)}\u00a0s`;
}

/** @param {string} text */
export function formatSentence(text) {
  return text[0].toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
}

/** @param {number} label */
export function formatClusterName(label) {
  return label < 0 ? "No cluster" : `Cluster ${label}`;
}

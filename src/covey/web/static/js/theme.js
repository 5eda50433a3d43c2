// The light and dark themes, and the colors for canvases. The cluster palette comes from the server.

import { capabilities } from "./session.js";
import { state } from "./state.js";

// The dark theme brightens colors to this luma (0-255). With this noise color, all colors remain as
// distinguishable under protanopia and deuteranopia as in the light theme.
const DARK_THEME_MIN_LUMA = 95;
const DARK_THEME_NOISE_RGB = [78, 81, 86];
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** Dispatches "change" after a theme is applied. */
class Theme extends EventTarget {
  isDark = false;
  colors = readThemeColors();
  /** RGB triples; the last is the color of noise. @type {number[][]} */
  palette = [];
}

export const theme = new Theme();

export function applyTheme() {
  const root = document.documentElement;
  const { palette } = capabilities;
  theme.isDark = state.theme ? state.theme === "dark" : prefersDark.matches;
  root.dataset.theme = theme.isDark ? "dark" : "light";
  theme.colors = readThemeColors();
  theme.palette = theme.isDark ? [...palette.slice(0, -1).map(brightenColor), DARK_THEME_NOISE_RGB] : palette;
  for (const index of theme.palette.keys())
    root.style.setProperty(`--color-${index}`, getPaletteColor(index));
  theme.dispatchEvent(new Event("change"));
}

export function toggleTheme() {
  state.theme = theme.isDark ? "light" : "dark";
  applyTheme();
}

/** The CSS color of a palette entry. @param {number} colorIndex -1 is noise. */
export function getPaletteColor(colorIndex, opacity = 1) {
  return `rgb(${theme.palette.at(colorIndex)?.join(" ")} / ${opacity})`;
}

/** @param {string} color In the form #rrggbb. */
export function parseHexColor(color) {
  return [1, 3, 5].map((offset) => parseInt(color.slice(offset, offset + 2), 16));
}

/** @param {string} name */
export function readCssVariable(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function readThemeColors() {
  return {
    background: readCssVariable("plot"),
    text: readCssVariable("ink"),
    secondaryText: readCssVariable("soft"),
    mutedText: readCssVariable("faint"),
    border: readCssVariable("rule"),
    grid: readCssVariable("grid"),
    dimmed: readCssVariable("ghost"),
    accent: readCssVariable("accent"),
  };
}

/** @param {number[]} rgb */
function brightenColor(rgb) {
  const luma = 0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2];
  const gain = Math.max(1, Math.min(DARK_THEME_MIN_LUMA / luma, 255 / Math.max(...rgb)));
  return rgb.map((channel) => Math.round(channel * gain));
}

prefersDark.addEventListener("change", applyTheme);

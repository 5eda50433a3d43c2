// The dialog that lists keyboard shortcuts and pointer gestures.

import { openDialog } from "./dialog.js";
import { createElement, createSection } from "./dom.js";

const ARROW_KEYS = ["←", "→", "↑", "↓"];
/** @type {Record<string, [keys: string[], description: string][]>} */
const SHORTCUT_GROUPS = {
  Anywhere: [
    [["E", "C", "W"], "Explore, Compare, Watch"],
    [["O"], "open other data; or drop a file on the page"],
    [["Tab"], "focus the next control"],
  ],
  "In a plot": [
    [ARROW_KEYS, "pan; or drag"],
    [["+", "−"], "zoom; or scroll"],
    [["0"], "zoom to fit; or double-click"],
    [["Enter"], "select the row nearest the center, and its cluster; or hover and click"],
  ],
  "In a method's chart": [[ARROW_KEYS, "move the dashed line; or drag"]],
  "To spray or lasso": [
    [["Space"], "start or stop drawing"],
    [ARROW_KEYS, "move the cursor; in larger steps with Shift"],
  ],
  "In Watch": [
    [["Space"], "play or pause"],
    [["←", "→"], "step; or Page Up and Page Down, as sent by a presentation remote"],
  ],
};

export function showHelp() {
  const sections = Object.entries(SHORTCUT_GROUPS).map(([title, shortcuts]) => {
    const entries = shortcuts.map(([keys, description]) => [
      createElement(
        "dt",
        {},
        keys.map((key) => createElement("kbd", {}, key)),
      ),
      createElement("dd", {}, description),
    ]);
    return createSection(title, createElement("dl", {}, entries));
  });
  openDialog("Keyboard shortcuts and gestures", "help", sections);
}

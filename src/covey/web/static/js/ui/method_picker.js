// The method drop-down list, and the dialog that describes a method.

import { formatSentence } from "../format.js";
import { getMethod, session } from "../session.js";
import { openDialog } from "./dialog.js";
import { createButton, createElement, createHint, createSection, createSelect } from "./dom.js";

/** @param {string} methodName @param {(methodName: string) => void} onChange */
export function createMethodPicker(methodName, onChange) {
  const detailsButton = createButton("Strengths and limits", () => showMethodDialog(methodName), {
    class: "link",
  });
  return createSection(
    "Method",
    createSelect("Method", session.info.methods, methodName, onChange),
    createHint(formatSentence(getMethod(methodName).summary), " ", detailsButton),
  );
}

/** @param {string} methodName */
export function showMethodDialog(methodName) {
  const method = getMethod(methodName);
  openDialog(
    methodName,
    "about",
    createElement("p", { class: "lead" }, formatSentence(method.summary)),
    createTradeoffSections(method),
    createSection("Source", createElement("p", {}, method.citation)),
  );
}

/** @param {MethodInfo} method */
export function createTradeoffSections({ strengths, limits }) {
  return [
    createSection("Strengths", createElement("p", {}, strengths)),
    createSection("Limits", createElement("p", {}, limits)),
  ];
}

// A modal dialog that is removed from the document when it closes.

import { createDiv, createElement, createIconButton } from "./dom.js";

/** @param {string} title @param {string} className @param {ElementChild[]} content */
export function openDialog(title, className, ...content) {
  const dialog = createElement("dialog", { class: className, "aria-label": title });
  const closeButton = createIconButton("close", "Close", () => dialog.close());
  dialog.append(
    createDiv("heading", createElement("h2", {}, title), closeButton),
    createDiv("body", content),
  );
  dialog.addEventListener("close", () => dialog.remove());
  dialog.addEventListener("pointerdown", (event) => {
    const isOnBackdrop = event.target === dialog;
    if (isOnBackdrop) dialog.close();
  });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function getTopDialog() {
  return [...document.querySelectorAll("dialog")].findLast((dialog) => dialog.open);
}

export function isDialogOpen() {
  return getTopDialog() !== undefined;
}

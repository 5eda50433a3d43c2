// Shows one error message at a time, above any open dialog.

import { getTopDialog } from "./dialog.js";
import { createElement, createIconButton, setChildren } from "./dom.js";

const banner = createElement("div", { class: "error-banner", role: "alert" });
/** @type {object | null} */
let currentOwner = null;

/** @param {string} message @param {object | null} owner Identifies the caller for `clearError`. */
export function showError(message, owner = null) {
  currentOwner = owner;
  setChildren(
    banner,
    createElement("p", {}, message),
    createIconButton("close", "Dismiss", () => banner.remove()),
  );
  (getTopDialog() ?? document.body).append(banner);
}

/** Remove the message if it was shown by `owner`. @param {object} owner */
export function clearError(owner) {
  if (currentOwner === owner) banner.remove();
}

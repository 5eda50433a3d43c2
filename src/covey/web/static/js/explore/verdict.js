// The validation verdict: from the quick check, or from the full validation on request.

import { runTask } from "../api.js";
import { formatSentence } from "../format.js";
import { createButton, createDiv, createElement, setChildrenKeepingFocus } from "../ui/dom.js";
import { getErrorMessage } from "../utils.js";

const VERDICT_LEVELS = ["none", "weak", "moderate", "strong"];

/** @param {string} verdict */
function createStrengthBars(verdict) {
  const level = VERDICT_LEVELS.indexOf(verdict);
  const bars = [1, 2, 3].map((barLevel) =>
    createElement("i", { class: barLevel <= level ? "filled" : null }),
  );
  return createElement("span", { class: "strength-bars" }, bars);
}

/** @param {string} verdict */
export function createVerdictBadge(verdict) {
  return createElement("span", { class: "verdict-badge" }, createStrengthBars(verdict), verdict);
}

export class VerdictPanel {
  element = createElement("div", { class: "verdict", hidden: true, "aria-live": "polite" });
  #onClusterVerdicts;

  /** @param {(verdicts: string[]) => void} onClusterVerdicts Called only after a full validation. */
  constructor(onClusterVerdicts) {
    this.#onClusterVerdicts = onClusterVerdicts;
  }

  showPending() {
    this.#render("Trust: checking…");
  }

  /** @param {Tasks["verdict"]["request"]} request @param {AbortSignal} signal */
  async fetchVerdict(request, signal) {
    try {
      const {
        verdict,
        reason,
        details,
        each: clusterVerdicts,
      } = await runTask("verdict", request, {
        signal,
        onProgress: ({ stage }) => this.#render("Trust: testing…", { body: createElement("p", {}, stage) }),
      });
      /** @type {HTMLElement[]} */
      const body = [createElement("p", {}, formatSentence(reason))];
      if (details?.length) {
        const paragraphs = details.map((text) => createElement("p", {}, text));
        body.push(
          createElement("details", { open: request.full }, createElement("summary", {}, "Why"), paragraphs),
        );
      }
      if (details) {
        this.#render(`Trust: ${verdict}`, { verdict, body });
      } else {
        const action = createButton(
          "Test in full",
          () => this.fetchVerdict({ ...request, full: true }, signal),
          { class: "link" },
        );
        this.#render(`Trust (quick): ${verdict}`, { verdict, action, body });
      }
      if (clusterVerdicts) this.#onClusterVerdicts(clusterVerdicts);
    } catch (error) {
      if (!signal.aborted)
        this.#render("No verdict", { body: createElement("p", {}, getErrorMessage(error)) });
    }
  }

  /** @param {string} title @param {{verdict?: string, action?: ElementChild, body?: ElementChild}} content */
  #render(title, { verdict = "", action, body } = {}) {
    this.element.hidden = false;
    this.element.dataset.verdict = verdict;
    setChildrenKeepingFocus(
      this.element,
      createDiv("line", createStrengthBars(verdict), createElement("h3", {}, title), action),
      body,
    );
  }
}

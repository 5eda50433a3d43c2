// Runs one task at a time: a new task cancels the previous one. Slow tasks show progress and a Cancel button.

import { formatInteger } from "../format.js";
import { getErrorMessage } from "../utils.js";
import { createButton, createElement } from "./dom.js";
import { clearError, showError } from "./error_banner.js";

export class TaskRunner {
  /** @type {string | null} */
  lastError = null;
  /** @type {AbortController | null} */
  #controller = null;
  #statusText = createElement("span");
  #progressBar = createElement("progress", { "aria-label": "Progress" });
  element = createElement(
    "div",
    { class: "task-progress", role: "status", hidden: true },
    this.#statusText,
    this.#progressBar,
    createButton("Cancel", () => this.cancel()),
  );

  get isRunning() {
    return this.#controller !== null;
  }

  /**
   * Return whether `task` succeeded. An error is shown to the user instead of being thrown.
   * @param {string} stage The initial status text.
   * @param {(options: TaskOptions) => Promise<unknown>} task Receives the options for `runTask`.
   */
  async run(stage, task) {
    this.#controller?.abort();
    const controller = new AbortController();
    this.#controller = controller;
    this.#showProgress({ stage });
    this.element.hidden = false;
    clearError(this);
    try {
      await task({ signal: controller.signal, onProgress: (progress) => this.#showProgress(progress) });
      return true;
    } catch (error) {
      if (controller.signal.aborted) return false;
      this.lastError = getErrorMessage(error);
      showError(this.lastError, this);
      // Server errors are plain Errors. Anything else, such as a TypeError, is a bug in the page.
      if (error?.constructor !== Error) console.error(error);
      controller.abort();
      return false;
    } finally {
      if (this.#controller === controller) this.#setIdle();
    }
  }

  cancel() {
    this.#controller?.abort();
    this.#setIdle();
  }

  #setIdle() {
    this.#controller = null;
    this.element.hidden = true;
  }

  /** @param {TaskProgress} progress */
  #showProgress({ stage, done = 0, total }) {
    if (total) {
      this.#statusText.textContent = `${stage}: ${formatInteger(done)} of ${formatInteger(total)}`;
      this.#progressBar.value = done / total;
    } else {
      this.#statusText.textContent = done ? `${stage}: step ${formatInteger(done + 1)}` : stage;
      this.#progressBar.removeAttribute("value");
    }
  }
}

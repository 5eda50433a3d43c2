// Independent tasks, such as downloads: they cancel no other task, and no other task cancels them.

import { runTask } from "../api.js";
import { createDiv, downloadFile } from "./dom.js";
import { TaskRunner } from "./task_runner.js";

export const taskTray = createDiv("task-tray");

/** @param {string} stage @param {(options: TaskOptions) => Promise<unknown>} task */
export async function runInBackground(stage, task) {
  const runner = new TaskRunner();
  taskTray.append(runner.element);
  await runner.run(stage, task);
  runner.element.remove();
}

/**
 * @template {"table" | "picture" | "original" | "film"} Name
 * @param {string} stage @param {Name} taskName @param {Tasks[Name]["request"]} request
 */
export function downloadTaskResult(stage, taskName, request) {
  return runInBackground(stage, async (options) => {
    const { name, bytes } = await runTask(taskName, request, options);
    downloadFile(name, bytes);
  });
}

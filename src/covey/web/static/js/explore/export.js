// Export of the labeled table, the plot, and the code that reproduces them.

import { runTask } from "../api.js";
import { session } from "../session.js";
import { downloadTaskResult, runInBackground } from "../ui/background_tasks.js";
import { openDialog } from "../ui/dialog.js";
import {
  createButton,
  createDiv,
  createElement,
  createHint,
  createSection,
  downloadFile,
} from "../ui/dom.js";

const TABLE_FORMATS = { csv: "CSV", xlsx: "Excel", parquet: "Parquet" };
const PLOT_FORMATS = { png: "PNG", svg: "SVG", pdf: "PDF" };

/** @param {() => ClusterRequest | undefined} getDisplayedRequest @param {HTMLCanvasElement} canvas */
export function createExportBar(getDisplayedRequest, canvas) {
  /** @param {string} text @param {(request: ExportRequest) => void} showDialog */
  function createDialogButton(text, showDialog) {
    const onClick = () => {
      const request = getDisplayedRequest();
      if (request) showDialog({ ...request, projection: session.layoutRequest.projection });
    };
    return createButton(text, onClick, { "aria-haspopup": "dialog" });
  }

  return createDiv(
    "export",
    createDialogButton("Download…", (request) => showDownloadDialog(request, canvas)),
    createDialogButton("Get the code…", showCodeDialog),
  );
}

/** @param {ExportRequest} request @param {HTMLCanvasElement} canvas */
function showDownloadDialog(request, canvas) {
  /** @param {"table" | "picture"} taskName @param {Record<string, string>} formats */
  function createFormatButtons(taskName, formats) {
    return Object.entries(formats).map(([format, text]) =>
      createButton(text, () => {
        dialog.close();
        downloadTaskResult("Writing the file", taskName, { ...request, format });
      }),
    );
  }

  const screenshotButton = createButton("PNG, as on screen", () =>
    canvas.toBlob((blob) => {
      if (blob) downloadFile("view.png", blob);
    }),
  );
  const dialog = openDialog(
    "Download",
    "about",
    createSection(
      "Labeled table",
      createElement("p", {}, "All original rows and columns, with cluster and confidence columns added."),
      createDiv("buttons", createFormatButtons("table", TABLE_FORMATS)),
    ),
    createSection(
      "Plot",
      createElement(
        "p",
        {},
        "The library's figure, with its title and legend, or the plot as it is displayed.",
      ),
      createDiv("buttons", createFormatButtons("picture", PLOT_FORMATS), screenshotButton),
    ),
  );
}

/** @param {ExportRequest} request */
function showCodeDialog(request) {
  runInBackground("Generating the code", async (options) => {
    const { python, command } = await runTask("code", request, options);
    const pythonOnlyHint = createHint(
      "This result requires Python: it uses in-memory data or a dendrogram cut.",
    );
    const sections = [
      createSection("Python", createSnippet(python)),
      createSection("Command line", command ? createSnippet(command) : pythonOnlyHint),
    ];
    if (request.source.isSprayed) {
      const button = createButton(`Download ${request.source.name}`, () =>
        downloadTaskResult("Writing the file", "original", request),
      );
      sections.unshift(createSection("The input file", createDiv("buttons", button)));
    }
    openDialog("The code for this result", "code", sections);
  });
}

/** If clipboard access is denied, as in some notebooks, Copy selects the text instead. @param {string} code */
function createSnippet(code) {
  const listing = createElement("pre", {}, code);
  const copyButton = createButton("Copy", async () => {
    try {
      await navigator.clipboard.writeText(code);
      copyButton.textContent = "Copied";
    } catch {
      getSelection()?.selectAllChildren(listing);
      copyButton.textContent = "Now press Ctrl-C";
    }
  });
  return createDiv("snippet", listing, copyButton);
}

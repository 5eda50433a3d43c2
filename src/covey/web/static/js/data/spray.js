// The pane for drawing points with a spray brush. The points are uploaded as a CSV file.

import { uploadFile } from "../api.js";
import { formatCount } from "../format.js";
import { addBrush } from "../plot/brush.js";
import { ScatterPlot } from "../plot/scatter.js";
import { createButton, createDiv, createElement, createLabeledControl } from "../ui/dom.js";

const DATA_WIDTH = 200;
const DATA_HEIGHT = 100;
const POINTS_PER_TICK = 4;
const TICK_INTERVAL_MS = 40;
const MIN_POINTS = 10;

/** Module-level, so that the drawing persists when the dialog is reopened. @type {Point[][]} */
const strokes = [];

/** @param {OpenDataset} onOpen @param {AbortSignal} signal */
export function createSprayPane(onOpen, signal) {
  const plot = new ScatterPlot("The canvas. Space starts and stops spraying, and the arrow keys move.", {
    markerScale: 0.65,
  });
  const brushSize = createElement("input", { type: "range", min: 1, max: 12, step: 0.5, value: 4 });
  const statusText = createElement("span", { class: "hint spacer" });
  const submitButton = createButton("Cluster these points", () => onOpen(uploadPoints), { class: "primary" });
  /** @type {Point} */
  let brushPosition = [0, 0];
  let timer = 0;

  function updatePlot() {
    const points = strokes.flat();
    plot.setData({
      shape: DATA_HEIGHT / DATA_WIDTH,
      x: Float32Array.from(points, ([x]) => x / DATA_WIDTH),
      y: Float32Array.from(points, ([, y]) => y / DATA_HEIGHT),
    });
    statusText.textContent = points.length
      ? formatCount(points.length, "point")
      : "Press and drag on the canvas.";
    submitButton.disabled = points.length < MIN_POINTS;
  }

  function sprayPoints(position = brushPosition) {
    brushPosition = position;
    const standardDeviation = brushSize.valueAsNumber;
    for (let index = 0; index < POINTS_PER_TICK; index++) {
      const x = position[0] * DATA_WIDTH + standardDeviation * sampleStandardNormal();
      const y = position[1] * DATA_HEIGHT + standardDeviation * sampleStandardNormal();
      strokes.at(-1)?.push([x, y]);
    }
    updatePlot();
  }

  /** @param {number} count */
  function removeLastStrokes(count) {
    strokes.splice(-count);
    updatePlot();
  }

  const cursor = addBrush(plot, {
    onStart(position) {
      strokes.push([]);
      sprayPoints(position);
      timer = setInterval(sprayPoints, TICK_INTERVAL_MS);
    },
    onMove: sprayPoints,
    onEnd: () => clearInterval(timer),
  });
  plot.onDrawn = () =>
    cursor.style.setProperty(
      "--size",
      `${(4 * brushSize.valueAsNumber * plot.camera.scaleX) / DATA_WIDTH}px`,
    );
  brushSize.addEventListener("input", updatePlot);
  signal.addEventListener("abort", () => clearInterval(timer));
  updatePlot();
  return createDiv(
    "spray",
    plot.element,
    createDiv(
      "buttons",
      createLabeledControl("Brush size", brushSize),
      statusText,
      createButton("Undo", () => removeLastStrokes(1)),
      createButton("Clear", () => removeLastStrokes(Infinity)),
      submitButton,
    ),
  );
}

/** The Box-Muller transform. */
function sampleStandardNormal() {
  return Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
}

/** @param {AbortSignal} signal @returns {Promise<DatasetRequest>} */
async function uploadPoints(signal) {
  const lines = strokes.flat().map((point) => point.map((value) => value.toFixed(3)).join(","));
  const name = "sprayed.csv";
  const key = await uploadFile(new Blob([`x,y\n${lines.join("\n")}\n`]), name, signal);
  return { source: { kind: "upload", key, name, isSprayed: true }, columns: ["x", "y"], scale: "none" };
}

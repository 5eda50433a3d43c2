// Four plots: the reference on the left and the current frame on the right; rows above and centers below.

import { formatCount } from "../format.js";
import { drawCenters, drawDots, drawEllipses, getPointPixel, tracePolyline } from "../plot/overlays.js";
import { ScatterPlot } from "../plot/scatter.js";
import { getPaletteColor } from "../theme.js";
import { createDiv, createElement, setChildren } from "../ui/dom.js";

class FramePanel {
  #heading = createElement("h3");
  #rowPlot = new ScatterPlot("The rows, colored by cluster");
  #centerPlot = new ScatterPlot("The centers, with areas proportional to cluster size");
  element = createDiv("card", this.#heading, this.#rowPlot.element, this.#centerPlot.element);

  /**
   * @param {PointLayout} layout @param {string} title @param {PlaybackFrame} [frame]
   * @param {PlaybackFrame[]} previousFrames The frames through which the centers' trajectories are drawn.
   */
  showFrame(layout, title, frame, previousFrames = []) {
    const clusterCount = frame?.shares.filter((share) => share > 0).length ?? 0;
    setChildren(
      this.#heading,
      title,
      clusterCount > 0 && createElement("span", {}, formatCount(clusterCount, "cluster")),
    );
    if (!frame) {
      this.#rowPlot.setData(layout, { isDimmed: true });
      this.#centerPlot.setData(layout, { isDimmed: true });
      return;
    }
    const { labels, colours: colors, shares, centres: centers } = frame;
    this.#rowPlot.setData(layout, { labels, colors, drawOverlay: (plot) => drawModel(plot, frame) });
    this.#centerPlot.setData(
      { ...layout, edges: null },
      {
        isDimmed: true,
        drawOverlay(plot) {
          drawCenterTrajectories(plot, frame, previousFrames);
          drawModel(plot, frame);
          drawCenters(plot, centers, shares, colors);
        },
      },
    );
  }
}

export class PlaybackPanels {
  #referencePanel = new FramePanel();
  #currentPanel = new FramePanel();
  /** @type {PointLayout | null} */
  #layout = null;
  /** @type {PlaybackFrame[]} */
  #frames = [];
  element = createDiv("panels", this.#referencePanel.element, this.#currentPanel.element);

  /** @param {DatasetLayout} layout @param {Playback | null} playback */
  setPlayback(layout, playback) {
    const isSubsample = playback && playback.rows.length < layout.x.length;
    this.#layout = isSubsample ? selectRows(layout, playback.rows) : layout;
    this.#frames = playback?.shots ?? [];
    this.#referencePanel.showFrame(
      this.#layout,
      layout.truth ? "Ground truth" : "Final result",
      playback?.still,
    );
    this.#currentPanel.showFrame(this.#layout, "");
  }

  /** @param {number} frameIndex */
  showFrame(frameIndex) {
    if (!this.#layout) return;
    const frame = this.#frames[frameIndex];
    this.#currentPanel.showFrame(this.#layout, frame.stage, frame, this.#frames.slice(0, frameIndex));
  }
}

/** @param {PointLayout} layout @param {IntArray} rows */
function selectRows(layout, rows) {
  const x = Float32Array.from(rows, (row) => layout.x[row]);
  const y = Float32Array.from(rows, (row) => layout.y[row]);
  return { ...layout, x, y, edges: null };
}

/** @param {ScatterPlot} plot @param {PlaybackFrame} frame */
function drawModel(plot, { colours: colors, centres: centers, spreads: covariances, climbers: seeds }) {
  if (covariances) drawEllipses(plot, centers, covariances, colors);
  if (seeds) drawDots(plot, seeds, 0.2);
}

/**
 * Centers are matched between frames by color, back to the last change in the number of clusters.
 * @param {ScatterPlot} plot @param {PlaybackFrame} frame @param {PlaybackFrame[]} previousFrames
 */
function drawCenterTrajectories({ context, camera }, frame, previousFrames) {
  const clusterCount = frame.shares.length;
  const firstIndex = previousFrames.findLastIndex(({ shares }) => shares.length !== clusterCount) + 1;
  const frames = [...previousFrames.slice(firstIndex), frame];
  for (const color of frame.colours.subarray(0, clusterCount)) {
    const cluster = frame.colours.indexOf(color);
    const clusterPerFrame = frames.map(({ colours: colors }) => colors.indexOf(color));
    const isEmpty = !frame.shares[cluster]; // a sampler's component can lose all of its rows
    const isColorShared = frame.colours.lastIndexOf(color) !== cluster;
    if (isEmpty || isColorShared || clusterPerFrame.includes(-1)) continue;
    tracePolyline(
      context,
      frames.map(({ centres: centers }, index) => getPointPixel(camera, centers, clusterPerFrame[index])),
    );
    context.strokeStyle = getPaletteColor(color, 0.8);
    context.lineWidth = 2;
    context.lineJoin = "round";
    context.stroke();
  }
}

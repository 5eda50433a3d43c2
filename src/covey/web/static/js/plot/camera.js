// Converts between normalized layout coordinates, in [0, 1], and CSS pixels.

import { clamp } from "../utils.js";

const MIN_ZOOM = 0.02;
const MAX_ZOOM = 20_000;

/** @returns {Viewport} */
export function createDefaultViewport() {
  return { x: 0.5, y: 0.5, zoom: 1 };
}

export class Camera {
  /**
   * @param {Viewport} viewport Mutated by `pan` and `zoom`, so that its owner can persist it.
   * @param {Box} box @param {number | null} [aspectRatio] Height / width, if it must be preserved.
   */
  constructor(viewport, box, aspectRatio) {
    const width = aspectRatio ? Math.min(box.width, box.height / aspectRatio) : box.width;
    const height = aspectRatio ? width * aspectRatio : box.height;
    this.viewport = viewport;
    this.box = box;
    this.scaleX = width * viewport.zoom;
    this.scaleY = -height * viewport.zoom;
    this.originX = box.left + box.width / 2 - viewport.x * this.scaleX;
    this.originY = box.top + box.height / 2 - viewport.y * this.scaleY;
  }

  /** @param {number} x @param {number} y @returns {Point} */
  toPixel(x, y) {
    return [this.originX + x * this.scaleX, this.originY + y * this.scaleY];
  }

  /** @param {number} left @param {number} top @returns {Point} */
  toCoordinates(left, top) {
    return [(left - this.originX) / this.scaleX, (top - this.originY) / this.scaleY];
  }

  get centerPixel() {
    return this.toPixel(this.viewport.x, this.viewport.y);
  }

  /** @param {number} deltaX @param {number} deltaY */
  pan(deltaX, deltaY) {
    this.viewport.x -= deltaX / this.scaleX;
    this.viewport.y -= deltaY / this.scaleY;
  }

  /** Zoom, keeping the point under `anchorPixel` fixed. @param {number} factor */
  zoom(factor, anchorPixel = this.centerPixel) {
    const { viewport } = this;
    const [x, y] = this.toCoordinates(...anchorPixel);
    const clampedFactor = clamp(viewport.zoom * factor, MIN_ZOOM, MAX_ZOOM) / viewport.zoom;
    viewport.x = x + (viewport.x - x) / clampedFactor;
    viewport.y = y + (viewport.y - y) / clampedFactor;
    viewport.zoom *= clampedFactor;
  }
}

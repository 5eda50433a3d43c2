"""Render a method's iterations as a GIF: a reference frame on the left, the current frame on the right.

Rows are drawn above and centers below. The rows do not move, so the row that covers each pixel is
computed once, and each frame is a color lookup.
"""

import io
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from covey.plots.colors import NOISE_COLOR_INDEX, PALETTE
from covey.plots.sampling import create_plot_rng
from covey.runtime import FloatArray, IntArray

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageDraw import ImageDraw

_SUPERSAMPLING = 2  # images are drawn at this scale and downsampled, for antialiasing
_WIDTH, _HEIGHT, _HEADING_HEIGHT, _GAP = (
    400 * _SUPERSAMPLING,
    290 * _SUPERSAMPLING,
    34 * _SUPERSAMPLING,
    10 * _SUPERSAMPLING,
)
_MAX_CENTER_RADIUS = 38 * _SUPERSAMPLING  # for a cluster that contains all rows
_WHITE, _DIMMED_RGB, _BORDER_RGB, _TEXT_RGB = (255, 255, 255), (234, 234, 234), (215, 215, 215), (34, 34, 34)
_PALETTE_RGB = np.rint(PALETTE * 255).astype(np.uint8)


class AnimationFrame(NamedTuple):
    """One iteration, in coordinates normalized to [0, 1]."""

    number: int
    stage: str
    labels: IntArray
    colors: IntArray  # palette index of each cluster, then of noise
    shares: FloatArray  # fraction of the rows in each cluster
    centers: FloatArray  # (n_clusters, 2); NaN for a cluster without a center
    covariances: FloatArray | None  # (n_clusters, 2, 2) covariances
    seeds: FloatArray | None  # (n_seeds, 2) positions of mean-shift seeds


def render_gif(
    coordinates: FloatArray,
    aspect_ratio: float | None,
    reference_frame: AnimationFrame,
    frames: list[AnimationFrame],
    title: str,
) -> bytes:
    """Encode `frames`. `coordinates` has shape (2, n_rows); `aspect_ratio` is height / width, or None."""
    from PIL import Image

    renderer = _FrameRenderer(coordinates, aspect_ratio)
    image = Image.new("RGB", (2 * _WIDTH + 3 * _GAP, _HEADING_HEIGHT + 2 * (_HEIGHT + _GAP)), _WHITE)
    image.paste(renderer.render_column(reference_frame, reference_frame.stage), (_GAP, 0))
    image = image.reduce(_SUPERSAMPLING)
    palette = _build_gif_palette()
    images = []
    for frame in frames:
        heading = f"{title}, step {frame.number + 1}: {frame.stage[:1].lower()}{frame.stage[1:]}"
        column = renderer.render_column(frame, heading)
        image.paste(column.reduce(_SUPERSAMPLING), ((_WIDTH + 2 * _GAP) // _SUPERSAMPLING, 0))
        images.append(image.quantize(palette=palette, dither=Image.Dither.NONE))
    buffer = io.BytesIO()
    min_duration_ms = int(np.clip(6000 / len(frames), 70, 600))
    durations = [
        max(min_duration_ms, int(600 * 0.85**index)) for index in range(len(frames) - 1)
    ]  # early frames change most
    options = {"save_all": True, "append_images": images[1:], "duration": [*durations, 2500]}
    images[0].save(buffer, "GIF", **options, loop=0, optimize=False)
    return buffer.getvalue()


def _build_gif_palette() -> Image:
    """Tints of every color. All frames share this palette, which prevents flicker."""
    from PIL import Image

    opacities = np.linspace(0, 1, 16)[:, None, None]
    tints = np.rint(255 + opacities * (np.vstack([_PALETTE_RGB, _TEXT_RGB, _DIMMED_RGB]) - 255.0)).astype(
        np.uint8
    )
    palette = Image.new("P", (1, 1))
    palette.putpalette(tints.tobytes())
    return palette


class _FrameRenderer:
    def __init__(self, coordinates: FloatArray, aspect_ratio: float | None) -> None:
        from PIL import Image, ImageDraw, ImageFont

        available_size = np.array([_WIDTH, _HEIGHT]) - 2.0 * _GAP
        size = (
            available_size
            if aspect_ratio is None
            else min(available_size[0], available_size[1] / aspect_ratio) * np.array([1, aspect_ratio])
        )
        self._scale = size * (1, -1)
        self._origin = (np.array([_WIDTH, _HEIGHT]) - self._scale) / 2
        self._font = ImageFont.load_default(14 * _SUPERSAMPLING)
        row_index_image = Image.new("I", (_WIDTH, _HEIGHT), -1)
        drawer = ImageDraw.Draw(row_index_image)
        radius = _SUPERSAMPLING * float(np.clip(90 / np.sqrt(coordinates.shape[1]), 1, 3.5))
        pixels = self._to_pixels(coordinates.T)
        for row in create_plot_rng().permutation(np.flatnonzero(np.isfinite(coordinates[0]))).tolist():
            drawer.ellipse(_get_bounding_box(pixels[row], radius), fill=row)
        self._pixel_rows = np.asarray(row_index_image)
        self._dimmed_panel = self._render_rows(np.tile(np.array(_DIMMED_RGB, np.uint8), (len(pixels), 1)))

    def render_column(self, frame: AnimationFrame, heading: str) -> Image:
        from PIL import Image, ImageDraw

        row_panel, center_panel = (
            self._render_rows(_PALETTE_RGB[frame.colors[frame.labels]]),
            self._dimmed_panel.copy(),
        )
        self._draw_model(ImageDraw.Draw(row_panel), ImageDraw.Draw(center_panel), frame)
        column = Image.new("RGB", (_WIDTH, _HEADING_HEIGHT + 2 * _HEIGHT + _GAP), _WHITE)
        for panel, top in ((row_panel, _HEADING_HEIGHT), (center_panel, _HEADING_HEIGHT + _HEIGHT + _GAP)):
            ImageDraw.Draw(panel).rectangle(
                (0, 0, _WIDTH - 1, _HEIGHT - 1), outline=_BORDER_RGB, width=_SUPERSAMPLING
            )
            column.paste(panel, (0, top))
        ImageDraw.Draw(column).text((0, _GAP), heading, fill=_TEXT_RGB, font=self._font)
        return column

    def _render_rows(self, row_colors: np.ndarray) -> Image:
        from PIL import Image

        return Image.fromarray(
            np.vstack([row_colors, _WHITE]).astype(np.uint8).take(self._pixel_rows, axis=0)
        )

    def _draw_model(self, row_panel: ImageDraw, center_panel: ImageDraw, frame: AnimationFrame) -> None:
        angles = np.linspace(0, 2 * np.pi, 61)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        for index in np.argsort(-frame.shares).tolist():
            if np.isfinite(frame.centers[index]).all():
                color = tuple(_PALETTE_RGB[frame.colors[index] % NOISE_COLOR_INDEX].tolist())
                radius = max(_MAX_CENTER_RADIUS * np.sqrt(frame.shares[index]), 2 * _SUPERSAMPLING)
                center_panel.ellipse(
                    _get_bounding_box(self._to_pixels(frame.centers[index]), radius),
                    color,
                    _WHITE,
                    _SUPERSAMPLING,
                )
                if frame.covariances is not None:
                    variances, axes = np.linalg.eigh(frame.covariances[index])
                    ellipse = (2 * circle * np.sqrt(variances.clip(0))) @ axes.T
                    center_panel.line(
                        self._to_pixels(frame.centers[index] + ellipse).ravel().tolist(),
                        color,
                        2 * _SUPERSAMPLING,
                    )
        if frame.seeds is None:
            return
        for seed in self._to_pixels(frame.seeds):
            for drawer in (row_panel, center_panel):
                drawer.ellipse(_get_bounding_box(seed, 2.2 * _SUPERSAMPLING), _TEXT_RGB)

    def _to_pixels(self, coordinates: FloatArray) -> FloatArray:
        return np.asarray(self._origin + coordinates * self._scale).clip(-_WIDTH, 2 * _WIDTH)


def _get_bounding_box(center: FloatArray, radius: float) -> list[float]:
    return [center[0] - radius, center[1] - radius, center[0] + radius, center[1] + radius]

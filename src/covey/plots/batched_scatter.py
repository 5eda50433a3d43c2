"""A fast scatter artist for many points. This module imports Matplotlib.

A multicolor scatter rasterizes each marker separately, whereas markers of one color are copied from one
bitmap, which is ten times faster. Points are therefore drawn one color at a time, in several passes so
that no color hides another.
"""

from typing import Any

import numpy as np
from matplotlib.artist import Artist, allow_rasterization
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from covey.plots.colors import NOISE_COLOR_INDEX, PALETTE
from covey.plots.sampling import group_rows_by_cluster
from covey.runtime import FloatArray, IntArray

_ROWS_PER_PASS, _MAX_PASSES = 300, 20


class BatchedScatter(Artist):
    zorder = 1

    def __init__(self, coordinates: FloatArray, colors: IntArray, area: float, opacity: float = 1) -> None:
        """`coordinates` is (n_rows, 2), in random order, and `colors` holds palette indices.

        Noise points are smaller, and are drawn first.
        """
        super().__init__()
        self.set(rasterized=True, in_layout=False)
        pass_indices = 1 + np.arange(len(coordinates)) * min(
            len(coordinates) // _ROWS_PER_PASS, _MAX_PASSES
        ) // len(coordinates)
        batches = group_rows_by_cluster(
            np.where(colors == NOISE_COLOR_INDEX, 0, pass_indices * NOISE_COLOR_INDEX + colors).astype(
                np.int16
            )
        )
        self._batches = [(colors[rows[0]], Path(coordinates[rows])) for rows in batches.values()]
        self._area, self._opacity = area, opacity

    @allow_rasterization  # type: ignore[untyped-decorator]
    def draw(self, renderer: Any) -> None:
        graphics_context = renderer.new_gc()
        to_pixels = self.get_transform().frozen()
        graphics_context.set_linewidth(0)
        graphics_context.set_snap(False)
        graphics_context.set_clip_rectangle(self.get_clip_box())
        for color, coordinates in self._batches:
            radius = np.sqrt(self._area * (0.7 if color == NOISE_COLOR_INDEX else 1)) / 2
            marker_transform = Affine2D().scale(renderer.points_to_pixels(radius))
            face_color = (*PALETTE[color], self._opacity)
            renderer.draw_markers(
                graphics_context, Path.unit_circle(), marker_transform, coordinates, to_pixels, face_color
            )
        graphics_context.restore()

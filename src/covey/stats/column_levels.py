"""The *levels* of a column, which are its distinct values, and the quantization that they imply.

The step is the median gap between adjacent levels. The same median over a moving window gives each level's
bin, so that the bins follow a column that was transformed after rounding, such as the logarithm of counts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from covey.runtime import FloatArray, IntArray

MIN_ROUNDED_LEVELS = 5  # a column with fewer levels is more likely categorical than rounded
_MAX_LEVELS_PER_ROW = 0.8  # of a quantized column
_MAX_BINNED_LEVELS = 1000  # with more, the rounding variance is too small to justify computing the bins
_MAX_GAP_RATIO = 1.9  # a gap that exceeds the local step by this factor is not explained by rounding


@dataclass(frozen=True)
class ColumnLevels:
    values: FloatArray  # (n_levels,), increasing
    counts: IntArray  # (n_levels,) the number of rows at each level

    @classmethod
    def from_column(cls, column: FloatArray) -> Self:
        return cls(*np.unique(column, return_counts=True))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def gaps(self) -> FloatArray:
        return np.diff(self.values)

    @property
    def step(self) -> float:
        """The lower median of the gaps, or 0 for a constant column."""
        rank = (len(self.gaps) - 1) // 2
        return float(np.partition(self.gaps, rank)[rank]) if len(self.gaps) else 0.0

    @property
    def is_categorical(self) -> bool:
        return len(self) < MIN_ROUNDED_LEVELS

    @property
    def is_quantized(self) -> bool:
        """Whether the column varies and many of its values are tied."""
        return bool(1 < len(self) < _MAX_LEVELS_PER_ROW * self.counts.sum())

    @property
    def is_regular_grid(self) -> bool:
        """Whether the levels are `step` apart. Three or four must also have bell-shaped counts."""
        is_bell_shaped = self.counts.max() > 1.5 * max(self.counts[0], self.counts[-1])
        is_rounded = self.is_quantized and (is_bell_shaped or not self.is_categorical)
        return bool(is_rounded and self.step < 1.1 * self.gaps.min())

    @cached_property
    def bin_extents(self) -> tuple[FloatArray, FloatArray]:
        """How far each level's bin extends below and above it: halfway to the next level, except at a gap."""
        if self.is_categorical:
            spans = np.minimum(self.gaps, self.step)
        else:
            windows = sliding_window_view(np.r_[self.gaps[2::-1], self.gaps, self.gaps[:-4:-1]], 6)
            level_steps = np.sort(windows, axis=1)[:, 2]
            gap_steps = np.maximum(level_steps[:-1], level_steps[1:])
            spans = np.where(self.gaps > _MAX_GAP_RATIO * gap_steps, gap_steps, self.gaps)
        extents = np.r_[spans[0], spans, spans[-1]] / 2 if len(spans) else np.zeros(2)
        return extents[:-1], extents[1:]

    @property
    def bin_widths(self) -> FloatArray:
        """The width of each bin if it is centered on its level. A lopsided bin keeps its shorter extent."""
        shorter, longer = np.minimum(*self.bin_extents), np.maximum(*self.bin_extents)
        return shorter + np.where(longer > _MAX_GAP_RATIO * shorter, shorter, longer)

    @property
    def rounding_variance(self) -> float:
        """The variance of a uniform error in the bin of the median row, so that sparse tails add none."""
        widths = self.step if len(self) > _MAX_BINNED_LEVELS else np.repeat(self.bin_widths, self.counts)
        return float(np.median(widths)) ** 2 / 12

    def find_indices(self, column: FloatArray) -> IntArray:
        """The level index of each value of `column`, all of which must be levels."""
        return self.values.searchsorted(column)

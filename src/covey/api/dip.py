"""`covey.isocut`: ISO-SPLIT's unimodality test for one numeric column."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from covey.api.fixed_plot import FixedPlotMixin
from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.stats.dip import DIP_THRESHOLD, DipResult, compute_dip
from covey.stats.quantization import jitter_ties
from covey.stats.sample import to_float_matrix, validate_points

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class DipTest(FixedPlotMixin):
    """The dip score and cut point of one column, as `covey.isocut` returns them."""

    def __init__(self, dip: DipResult, name: str, missing_count: int) -> None:
        self._dip = dip
        self._name = name
        self._missing_count = missing_count

    @property
    def score(self) -> float:
        """The departure from unimodality. ISO-SPLIT treats 2 or more as a density dip."""
        return self._dip.score

    @property
    def cut(self) -> float:
        """The value at which the density is lowest relative to the unimodal fit."""
        return self._dip.cut

    def _draw_figure(self) -> "Figure":  # noqa: UP037
        """Plot the histogram and its unimodal fit, their cumulative distributions, the score and the cut."""
        from covey.plots import plot_dip

        return plot_dip(self._dip, DIP_THRESHOLD, self._name)

    def __repr__(self) -> str:
        verdict = f"a dip at {self.cut:.6g}" if self.score >= DIP_THRESHOLD else "no clear second mode"
        text = f"Dip score {self.score:.2f}: {verdict}."
        if self._missing_count:
            text += f" Missing values left out: {self._missing_count:,}."
        return text


def isocut(values: ArrayLike) -> DipTest:
    """Test whether values have more than one mode, and find the best cut point.

    Parameters
    ----------
    values : array-like of shape (n_values,)
        Missing values are ignored.

    Returns
    -------
    DipTest
        Has `score` and `cut`.

    Examples
    --------
    >>> import covey
    >>> dip = covey.isocut([*range(100), *range(300, 400)])
    >>> bool(dip.score >= 2 and 99 < dip.cut < 300)
    True
    """
    column = to_float_matrix(values)
    if column.shape[1] != 1:
        raise InputError(
            t"isocut takes one column; got {column.shape[1]}. For more, use {Option('method', 'isosplit')}."
        )
    is_missing = np.isnan(column)
    observed = validate_points(np.where(is_missing, 0, column))[~is_missing]
    if not observed.size or not np.ptp(observed):
        raise InputError("isocut needs at least two different values, and these are all the same or missing.")
    name = str(getattr(values, "name", None) or "value")
    return DipTest(compute_dip(jitter_ties(observed)), name, int(is_missing.sum()))

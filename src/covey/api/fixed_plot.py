"""The `plot` method of the results whose plot has fixed axes."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from covey.runtime.figure_target import use_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class FixedPlotMixin(ABC):
    def plot(self, *, ax: "Axes | None" = None, x: None = None, y: None = None) -> Any:  # noqa: UP037
        """Plot this result.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on, unless the plot has several panels. By default, a new pyplot figure.
        x, y : None
            Only the scatter plot of a clustering or an embedding takes columns. Others raise `InputError`.

        Returns
        -------
        matplotlib.figure.Figure or matplotlib.axes.Axes
            The new figure, or else `ax`.

        Examples
        --------
        >>> import covey
        >>> figure = covey.match([0, 0, 1, 1], [1, 1, 0, 1]).plot()
        """
        from covey.visualization.axis_columns import reject_column_keys

        reject_column_keys(x, y, f"the plot of a {type(self).__name__}")
        with use_axes(ax):
            figure = self._draw_figure()
        return ax or figure

    @abstractmethod
    def _draw_figure(self) -> "Figure": ...  # noqa: UP037

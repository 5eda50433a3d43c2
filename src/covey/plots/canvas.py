"""Figure creation, axes styling and text helpers for all plots. This module imports Matplotlib."""

import io
import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager, get_backend, patheffects
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox, BboxTransformFrom

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.runtime import FloatArray
from covey.runtime.figure_target import get_target_axes, is_pyplot_enabled

TEXT_COLOR, MUTED_TEXT_COLOR = "#222222", "#666666"
TEXT_OUTLINE = [patheffects.withStroke(linewidth=4, foreground="white")]

_AXES_INCHES, _MARGIN_INCHES = 6.6, 0.2
_TITLE_CHARACTERS_PER_INCH = 13
_INLINE_BACKENDS = ("inline", "module://matplotlib_inline.backend_inline")

# Matplotlib's own font lacks Chinese, Japanese and Korean; these come with macOS, Windows or Linux.
_FALLBACK_FONTS = ("Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Noto Sans CJK JP")


class NotebookFigure(Figure):
    """A figure that a notebook displays exactly once, whether or not pyplot manages it."""

    def show(self, warn: bool = True) -> None:
        if self._is_queued_inline():  # the inline backend has no window to show
            from IPython.display import display  # type: ignore[import-not-found, unused-ignore]

            display(self)
        else:
            super().show(warn)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", facecolor="auto")
        return buffer.getvalue()

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """IPython calls this on each display. Left open, the figure would repeat at the end of the cell."""
        if self._is_queued_inline():
            from matplotlib import pyplot

            pyplot.close(self)
        return {}

    def _is_queued_inline(self) -> bool:
        return self.canvas.manager is not None and get_backend() in _INLINE_BACKENDS


def create_figure(width: float, height: float, layout: Any = "none") -> Figure:
    """A new figure, in inches. Its background is white in any style, because the text is dark."""
    if get_target_axes() is not None:
        raise InputError(t"This plot has several panels, so it needs its own figure. Omit {Option('ax')}.")
    options: dict[str, Any] = {"figsize": (width, height), "facecolor": "white", "layout": layout}
    if not is_pyplot_enabled():
        return NotebookFigure(**options)
    from matplotlib import pyplot

    return pyplot.figure(FigureClass=NotebookFigure, **options)


def has_own_figure() -> bool:
    """False while drawing on the caller's axes, whose figure, position and size must not change."""
    return get_target_axes() is None


def create_axes(title: str, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    """The caller's axes if there are any, and otherwise the only axes of a new figure."""
    axes = get_target_axes()
    if axes is None:
        axes = create_figure(_AXES_INCHES, _AXES_INCHES).add_axes((0, 0, 1, 1), facecolor="white")
    set_title(axes, title)
    style_axes(axes, x_label, y_label)
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure, axes


def set_title(axes: Axes, title: str, pad: float | None = None) -> None:
    """`pad` is the distance from the axes in points. By default it leaves space for `add_subtitle`."""
    title, style = truncate_text(title, 70), get_plain_text_style()
    if has_own_figure():
        axes.set_title(title, loc="left", size=13, weight="bold", y=1, pad=pad or 23, **style)
    else:
        axes.set_title(title, loc="center", size=10, pad=pad, **style)  # the caller's set_title replaces it


def add_panel(figure: Figure, left: float, top: float, panel_width: float, panel_height: float) -> Axes:
    """Add axes at a position in inches from the top left corner. A layout engine would be much slower."""
    width, height = figure.get_size_inches()
    return figure.add_axes(
        (left / width, 1 - (top + panel_height) / height, panel_width / width, panel_height / height),
        facecolor="white",
    )


def get_size_in_points(axes: Axes) -> FloatArray:
    """The width and height of the axes, after their aspect ratio is applied."""
    return np.asarray(np.multiply(axes.get_position().size, axes.figure.bbox.size) * 72 / axes.figure.dpi)


def shrink_to_fit_tick_labels(axes: Axes, left: float) -> None:
    """Narrow the axes so that the y tick labels start at least `left` inches from the figure's edge."""
    start = min((text.get_window_extent().x0 for text in axes.get_yticklabels()), default=axes.bbox.x0)
    box = axes.get_position()
    shift = max(0, left * axes.figure.dpi - start) / axes.figure.bbox.width
    axes.set_position((box.x0 + shift, box.y0, box.width - shift, box.height))


def style_axes(axes: Axes, x_label: str, y_label: str) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#BBBBBB")
    axes.tick_params(color="#BBBBBB", labelcolor=MUTED_TEXT_COLOR, labelsize=9)
    axes.set_xlabel(truncate_text(x_label, 90), size=10, **get_plain_text_style())
    axes.set_ylabel(truncate_text(y_label, 75), size=10, **get_plain_text_style())


def fit_figure_to_content(figure: Figure, axes: Axes) -> None:
    """Resize the figure around the axes and their text, so that a long label never shrinks the plot."""
    if not has_own_figure():
        return
    axes_box = axes.get_position().transformed(figure.transFigure)
    content_box = Bbox.union([axes_box, axes.get_tightbbox() or axes_box]).padded(_MARGIN_INCHES * figure.dpi)
    figure.set_size_inches(content_box.width / figure.dpi, content_box.height / figure.dpi)
    axes.set_position(axes_box.transformed(BboxTransformFrom(content_box)))


def add_subtitle(axes: Axes, text: str) -> None:
    if not has_own_figure():
        line_width = int(_TITLE_CHARACTERS_PER_INCH * axes.bbox.width / axes.figure.dpi) + 1
        axes.title.set_text("\n".join([axes.get_title(), *textwrap.wrap(text, line_width)]))
        return
    style = {**get_plain_text_style(), "color": MUTED_TEXT_COLOR, "size": 9}
    axes.annotate(text, (0, 1), (0, 8), xycoords="axes fraction", textcoords="offset points", **style)


def add_legend(axes: Axes, title: str, entries: Sequence[tuple[str, Any]]) -> None:
    """Add a legend of (text, color) entries to the right of the axes, or inside the caller's axes."""
    handles = [Line2D([], [], linestyle="", marker="o", markersize=8, color=color) for _, color in entries]
    texts = [text for text, _ in entries]
    placement: dict[str, Any] = {"loc": "best"}
    if has_own_figure():
        placement = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "frameon": False}
    legend = axes.legend(handles, texts, title=title, alignment="left", handletextpad=0.2, **placement)
    for text in (*legend.get_texts(), legend.get_title()):
        text.set(size=9, **get_plain_text_style())


def get_plain_text_style() -> dict[str, Any]:
    """Text properties that disable math and TeX parsing, for user-supplied text."""
    return {"parse_math": False, "usetex": False, "color": TEXT_COLOR, "family": _list_font_families()}


@cache
def _list_font_families() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["sans-serif", *(name for name in _FALLBACK_FONTS if name in installed)]


def truncate_text(text: object, max_length: int) -> str:
    """Replace control characters, which are invalid in SVG, and truncate to `max_length`."""
    line = " ".join("".join(character if character.isprintable() else " " for character in str(text)).split())
    return line if len(line) <= max_length else line[: max_length - 1] + "…"

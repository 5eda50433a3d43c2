"""Save a figure to a file."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from covey.exceptions import InputError
from covey.runtime import check_writable, write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DOTS_PER_INCH = 150


def check_figure_path(path: str | PathLike[str]) -> None:
    """Raise the error that `save_figure` would raise for `path`, so that callers can fail early."""
    path = Path(path)
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot save a plot as {path}: the extension must be .png, .svg or .pdf.")
    check_writable(path)


def save_figure(figure: Figure, path: str | PathLike[str]) -> None:
    """Write the figure atomically, in the format given by the extension of `path`."""
    check_figure_path(path)
    with write_atomically(Path(path)) as temporary_path:
        figure.savefig(temporary_path, dpi=_DOTS_PER_INCH, facecolor="auto")

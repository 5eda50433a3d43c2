"""Points with their true clusters."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from covey.runtime import FloatArray, IntArray

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class LabeledPoints:
    """Generated points and their ground truth.

    Attributes
    ----------
    points : ndarray of shape (n_points, n_features)
    labels : ndarray of shape (n_points,)
        Cluster 0 is the largest, and -1 is noise.
    """

    points: FloatArray
    labels: IntArray

    def to_frame(self) -> "pl.DataFrame":  # noqa: UP037
        """Return the columns x1, x2, ... and `truth`, a string column so that it is not clustered."""
        import polars as pl

        names = [f"x{index + 1}" for index in range(self.points.shape[1])]
        truth = ("group " + pl.Series(self.labels).cast(pl.String)).replace("group -1", "noise")
        return pl.DataFrame(self.points, schema=names, orient="row").with_columns(truth=truth)

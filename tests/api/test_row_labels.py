"""Messages name a pandas row by its index label."""

import numpy as np
import pandas as pd
import pytest

import covey
from covey.diagnostics import REPORT_FORMATTER, Diagnostic, join_rows


def make_frame(index=None):
    points = np.random.default_rng(0).normal(size=(40, 2)) + 9 * (np.arange(40) % 2)[:, None]
    return pd.DataFrame(points, index or [f"Person-{number}" for number in range(40)], ["age", "spend"])


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (pd.Index(["a", "b", "c"]), "'b' and 'c'"),
        (pd.RangeIndex(3), "1 and 2"),
        (pd.Index([70, 50, 60]), "50 and 60"),
        (pd.Index(["a", "b", "a"]), "'b' and 'a' (position 2)"),
        (pd.MultiIndex.from_product([["a"], [1, 2, 3]]), "('a', 2) and ('a', 3)"),
        (None, "2 and 3"),
    ],
)
def test_labels_are_formatted_as_loc_takes_them(index, expected):
    note = Diagnostic("rows", join_rows([1, 2], first_number=1)).label_rows(index)
    assert str(note) == expected
    assert REPORT_FORMATTER.format_message(note) == "2 and 3"


def test_errors_of_metrics_and_distances_name_the_label():
    frame = make_frame()
    frame.iloc[3, 1] = np.nan
    with pytest.raises(covey.InputError, match="Row 'Person-3'"):
        covey.metrics.silhouette(frame, np.arange(40) % 2)
    distances = pd.DataFrame([[0, 1, 2], [1, 0, 3], [2, 9, 0]], list("abc"), list("abc"))
    with pytest.raises(covey.InputError, match="from row 'b' to row 'c'"):
        covey.cluster(distances, "agglomerative", metric="precomputed")

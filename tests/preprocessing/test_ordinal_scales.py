"""Answers on a known scale become equally spaced ranks."""

import polars as pl
import pytest

from covey.preprocessing.categorical import to_numeric_column

MIDDLE_LEVELS = ["Somewhat disagree", "Neither agree nor disagree", "Somewhat agree"]


@pytest.mark.parametrize("inner_levels", [MIDDLE_LEVELS, ["Disagree", *MIDDLE_LEVELS, "Agree"]])
def test_agreement_scale_has_consecutive_ranks(inner_levels):
    levels = ["Strongly disagree", *inner_levels, "Strongly agree"]
    assert to_numeric_column(pl.Series("Q1", levels)).values.tolist() == list(range(1, len(levels) + 1))

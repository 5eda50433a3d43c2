"""A table with thousands of columns is screened before its columns are profiled."""

import numpy as np
import polars as pl

from covey.loading import load_dataset
from covey.pipeline.options import PreprocessOptions, ReadOptions
from covey.profiling import trait_selection


def test_only_promising_columns_of_a_wide_table_are_profiled(monkeypatch):
    labels = np.arange(60) % 2
    values = np.random.default_rng(0).normal(1000, 1, (60, 900))
    values[:, 777] += 8 * labels
    values[::7, :800] = np.nan
    frame = pl.DataFrame(values).with_columns(site=pl.Series(["north", "south"]).gather(labels))
    prepared = load_dataset(frame, ReadOptions()).preprocess(PreprocessOptions(exclude=["site"]))
    calls = []
    compute_contrast = trait_selection.compute_numeric_contrast
    monkeypatch.setattr(
        trait_selection, "compute_numeric_contrast", lambda *args: calls.append(1) or compute_contrast(*args)
    )
    traits = trait_selection.find_traits(prepared, labels)
    assert {trait.column for trait in traits[:2]} == {"column_777", "site"}
    assert len(calls) <= 300

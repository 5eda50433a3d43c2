"""Notes on reading declare their columns and rows."""

import numpy as np
import pandas as pd
import pytest

import covey


def test_note_on_a_used_column_names_its_row_and_is_saved(tmp_path):
    values = np.random.default_rng(0).normal(size=(40, 3)).round(3).astype(str)
    frame = pd.DataFrame(values, np.arange(100, 140), ["age", "spend", "salary"])
    frame.loc[103, ["age", "salary"]] = "refused"
    result = covey.cluster(frame, "kmeans", n_clusters=2, exclude=["salary"])
    assert "row 103" in " ".join(repr(result).split())
    result.save(tmp_path / "model.covey")
    saved_text = " ".join(repr(covey.load(tmp_path / "model.covey")).split())
    assert "numbers of age" in saved_text and "numbers of salary" not in saved_text
    with pytest.raises(covey.InputError, match="row 103 has 'refused'"):
        result.predict(frame.loc[103])

import numpy as np
import polars as pl
import pytest


@pytest.fixture
def birds():
    """Three species, of 60, 40 and 20 rows, in columns of different units."""
    rng = np.random.default_rng(0)
    species = np.repeat([0, 1, 2], [60, 40, 20])
    return pl.DataFrame(
        {
            "id": np.arange(120),
            "wing": rng.normal(np.array([20, 30, 40])[species], 0.8),
            "mass": rng.normal(np.array([3000, 5000, 3000])[species], 100),
            "island": np.array(["Skye", "Mull", "Iona"])[species],
            "seen": pl.Series(np.array([19000, 19200, 19400])[species] + rng.integers(0, 9, 120)).cast(
                pl.Date
            ),
            "ringer": rng.choice(["Ann", "Bo"], 120),
        }
    )

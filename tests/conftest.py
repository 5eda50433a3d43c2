import os
import sys

import pytest

os.environ["MPLBACKEND"] = "agg"  # so that no test opens a window


@pytest.fixture(autouse=True)
def close_pyplot_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")

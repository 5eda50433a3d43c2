import numpy as np
import pytest

from covey.cli import main
from covey.datasets import GALLERY, gallery


@pytest.mark.parametrize("name", GALLERY)
def test_dataset_is_deterministic_and_sorted_by_cluster_size(name):
    data = gallery(name)
    np.testing.assert_array_equal(data.points, gallery(name).points)
    sizes = np.bincount(data.labels + 1)[1:]
    assert len(data.points) == len(data.labels) and sizes.min() >= 8 and (np.diff(sizes) <= 0).all()


def test_unknown_name_suggests_closest():
    with pytest.raises(ValueError, match="Did you mean 'two-spirals'"):
        gallery("two-spiral")


def test_generate_command_writes_noise_labels(tmp_path):
    assert main(["generate", "toys-in-noise", "-o", str(tmp_path / "toys.csv")]) == 0
    truth = [line.rpartition(",")[2] for line in (tmp_path / "toys.csv").read_text().splitlines()[1:]]
    np.testing.assert_array_equal(np.array(truth) == "noise", gallery("toys-in-noise").labels < 0)
    assert "noise" in truth
    assert main(["generate", "toys", "--n-points", "5"]) == 2

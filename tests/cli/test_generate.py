import io
import json

import polars as pl
import pytest

from covey.cli import main
from covey.datasets import gaussian_mixture


def test_stdout_and_files_equal_the_library_output(tmp_path, capsys):
    expected = gaussian_mixture(4, 50, 3, True, 7, separation=2.5).to_frame()
    flags = "--n-clusters 4 --n-points 50 --n-dimensions 3 --uncorrelated --random-state 7 --separation 2.5"
    arguments = ["generate", *flags.split()]
    assert main(arguments) == 0
    assert pl.read_csv(io.StringIO(capsys.readouterr().out)).equals(expected)
    assert main([*arguments, "-o", str(tmp_path / "a.csv")]) == 0
    assert main([*arguments, "-o", str(tmp_path / "a.parquet"), "--plot", str(tmp_path / "a.png")]) == 0
    assert pl.read_csv(tmp_path / "a.csv").equals(expected)
    assert pl.read_parquet(tmp_path / "a.parquet").equals(expected)
    assert (tmp_path / "a.png").read_bytes()[1:4] == b"PNG"


@pytest.mark.parametrize("n_dimensions", [1, 2])
def test_clustering_the_file_excludes_the_truth_column(tmp_path, capsys, n_dimensions):
    path = str(tmp_path / "a.csv")
    main(["generate", "--n-dimensions", str(n_dimensions), "-o", path])
    capsys.readouterr()
    assert main(["cluster", path, "--method", "kmeans", "--n-clusters", "3", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["columns_used"] == ["x1", "x2"][:n_dimensions]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--n-points 2 -o a.csv", "Each group needs a row"),
        ("--n-clusters 0 -o a.csv", "--n-clusters must be"),
        ("-o a.npy --plot a.png", "must end in"),
        ("-o a.csv --plot a.jpg", ".png"),
    ],
)
def test_invalid_arguments_print_an_error_and_write_no_file(
    tmp_path, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(tmp_path)
    assert main(["generate", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())

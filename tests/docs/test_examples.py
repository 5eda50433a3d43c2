"""Runs the manual's Python blocks and `covey` commands: each page in order, in its own directory.

The line `<!-- not run -->` above a block exempts it. A file or a variable that an example assumes
needs a fixture below.
"""

import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse
from scipy.spatial.distance import cdist

import covey
from benchmarks import data, job, qualities
from covey.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run -->\n+)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:uv run )?covey (.*)", re.MULTILINE)
NETWORK_PATTERN = re.compile(r"://|scheduler|covey\.serve|^serve\b")
MAX_EXEMPT_BLOCKS = 8

POINTS = np.random.default_rng(0).normal(size=(240, 2)) + 8 * np.eye(3, 2)[np.arange(240) % 3]
CUSTOMERS = pd.DataFrame({"age": 40 + 3 * POINTS[:, 0], "spend": 500 + 60 * POINTS[:, 1]}).round(1)


def iter_examples(page):
    """Yield (line number, is_python, code) for each example."""
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        (is_exempt, language, code) = block.groups()
        line = text.count("\n", 0, block.start(3)) + 1
        if language == "python" and not is_exempt:
            yield line, True, code
        elif language != "text" and not is_exempt:
            yield from ((line, False, arguments) for arguments in COMMAND.findall(code.replace("\\\n", "")))


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stand-ins")
    shutil.copytree(ROOT / "examples", directory / "examples")
    write_tables(directory)
    write_graphs(directory)
    write_cells(directory)
    covey.cluster(CUSTOMERS, "kmeans", n_clusters=3).save(directory / "segments.covey")
    return directory


def write_tables(directory):
    penguins = pd.read_csv(ROOT / "examples" / "penguins.csv")
    kinds = {"cluster": "species", "a": "species", "b": "island", "c": "year"}
    angles = np.linspace(0, 2 * np.pi, 240)
    tables = {
        "penguins": penguins,
        "birds": penguins,
        "labelled": penguins.assign(
            **{name: penguins[source_column].factorize()[0] for name, source_column in kinds.items()}
        ),
        "customers": CUSTOMERS,
        "new": CUSTOMERS[:20],
        "stops": pd.DataFrame([48.1, 11.5] + POINTS / 1000, columns=["latitude", "longitude"]),
        "rings": pd.DataFrame({"x": np.cos(angles), "y": np.sin(angles)}).mul(1 + np.arange(240) % 2, axis=0),
    }
    for name, table in tables.items():
        table.to_csv(directory / f"{name}.csv", index=False)
    CUSTOMERS.to_excel(directory / "customers.xlsx", index=False)
    for name in ("sales", "new-sales"):
        (directory / name).mkdir()
        for part in range(2):
            CUSTOMERS[part::2].to_parquet(directory / name / f"{part}.parquet", index=False)


def write_graphs(directory):
    graph = nx.karate_club_graph()
    nx.write_gml(graph, directory / "friends.gml")
    calls = nx.to_pandas_edgelist(graph, "caller", "callee").rename(columns={"weight": "minutes"})
    calls.to_csv(directory / "calls.csv", index=False)


def write_cells(directory):
    cells = covey.datasets.cell_counts(120, n_types=3).to_anndata()
    cells.write_h5ad(directory / "cells.h5ad")
    shutil.copy(directory / "cells.h5ad", directory / "atlas.h5ad")
    (sample := directory / "sample").mkdir()
    io.mmwrite(sample / "matrix.mtx", sparse.coo_array(cells.X.T))
    (sample / "barcodes.tsv").write_text("".join(f"{name}\n" for name in cells.obs_names))
    genes = "".join(f"{name}\t{name}\tGene Expression\n" for name in cells.var_names)
    (sample / "features.tsv").write_text(genes)


def make_namespace():
    return {
        "covey": covey,
        **dict.fromkeys(("data", "points", "X"), POINTS),
        **dict.fromkeys(("frame", "new_frame"), CUSTOMERS),
        "matrix": cdist(POINTS, POINTS),
        **{name: getattr(job, name) for name in ("Job", "covey_method", "estimator")},
        "partial": partial,
        "blobs": data.blobs,
        "INERTIA": qualities.INERTIA,
        "table": {"mass": POINTS[:, 0]},
    }


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(iter_examples(page))], ids=lambda page: page.name
)
def test_examples_run(page, example_directory, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(example_directory, tmp_path / "work"))
    namespace = make_namespace()
    for line, is_python, code in iter_examples(page):
        assert not NETWORK_PATTERN.search(code), f"Mark {page.name}:{line} as not run."
        if is_python:
            exec(compile("\n" * (line - 1) + code, str(page), "exec"), namespace)
        else:
            assert main(shlex.split(code, comments=True)) == 0, f"covey {code}\n{capsys.readouterr().err}"


def test_exempt_blocks_are_limited_and_all_blocks_are_parsed():
    texts = [page.read_text(encoding="utf-8") for page in PAGES]
    blocks = [block for text in texts for block in BLOCK.findall(text)]
    assert 2 * len(blocks) == sum(text.count("```") for text in texts)
    assert sum(bool(is_exempt) for is_exempt, _, _ in blocks) <= MAX_EXEMPT_BLOCKS

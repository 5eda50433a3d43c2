"""Write a saved result for each kind of predictor that has none in the current format, with what it predicts.

Stored files are never regenerated: they prove that old results still load.
"""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl

import covey
from covey.methods import registry
from covey.persistence import archive
from covey.persistence.saved_schema import PREDICTOR_SCHEMAS


def make_bird_table(seed, n_rows):
    rng = np.random.default_rng(seed)
    species = rng.choice(3, n_rows, p=[0.5, 0.3, 0.2])
    wing = rng.normal(np.array([20, 30, 40])[species], 1.2).round(2)
    wing[::17] = np.nan
    price = rng.lognormal(np.array([1, 5, 9])[species], 0.4).round(2)
    return pl.DataFrame({"id": np.arange(n_rows), "wing": wing, "price": price}).fill_nan(None)


def make_ring_table(seed, n_rows):
    rng = np.random.default_rng(seed)
    angle, radius = rng.uniform(0, 2 * np.pi, n_rows), rng.normal(rng.choice([1, 4, 4], n_rows), 0.1)
    return pl.DataFrame({"x": (radius * np.cos(angle)).round(3), "y": (radius * np.sin(angle)).round(3)})


def find_example_result(kind):
    """The first result whose predictor is of this kind, and new rows for it."""
    for method in registry.METHODS:
        for make_table, n_rows in ((make_bird_table, 150), (make_ring_table, 400)):
            result = covey.cluster(make_table(0, n_rows), method)
            if (
                type(result.model.fit.predictor) is PREDICTOR_SCHEMAS[kind].predictor_class
                and result.n_clusters > 1
            ):
                return result, make_table(1, 20)
    raise SystemExit(f"No method gives a predictor of the kind {kind} on these tables. Add a table.")


def save_graph_example(path):
    """Save a result, and return the values that a test expects after loading it."""
    result = covey.cluster(nx.disjoint_union(nx.ring_of_cliques(3, 5), nx.empty_graph(1)))
    result.save(path)
    return {"labels": result.labels.tolist(), "summary": str(covey.load(path))}


def save_row_example(kind, path):
    result, new = find_example_result(kind)
    result.save(path)
    labels, confidence, _ = covey.load(path).assign(new)
    predictions = {"new_labels": labels.tolist(), "new_confidence": confidence.tolist()}
    return {"labels": result.labels.tolist(), "new": new.to_dict(as_series=False), **predictions}


def main():
    for kind in PREDICTOR_SCHEMAS:
        path = Path(__file__).with_name(f"v{archive.VERSION}-{kind}.covey")
        if not path.exists():
            expected = save_graph_example(path) if kind == "graph" else save_row_example(kind, path)
            path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()

"""Score `auto` and covey's classic methods, none given a parameter, on the nine sets of the README.

J. Magland's talk "Clustering in low dimensions" shows each classic method failing on one of them.
DIRECTORY is that of `benchmarks.quality`.
"""

import argparse
from pathlib import Path

import numpy as np

import covey
from benchmarks.suites import compute_best_match

METHODS = ("auto", "kmeans", "gmm", "hdbscan", "spectral")
DATASET_NAMES = (  # in the order of their imitations in the gallery
    "sipu-pathbased",
    "sipu-spiral",
    "sipu-aggregation",
    "sipu-r15",
    "sipu-s3",
    "sipu-flame",
    "mlbench-cassini",
    "mlbench-cuboids",
    "mlbench-spiral",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.nine", description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DIRECTORY")
    directory = parser.parse_args().directory / "shapes"
    datasets = [dict(np.load(directory / f"{name}.npz")) for name in DATASET_NAMES]
    print("| method |", " | ".join(name.partition("-")[2] for name in DATASET_NAMES), "|")
    print("|---" * (len(DATASET_NAMES) + 1) + "|")
    for method in METHODS:
        scores = [
            compute_best_match(covey.cluster(dataset["X"], method).labels, dataset["labels"])
            for dataset in datasets
        ]
        print(f"| `{method}` |", " | ".join(f"{round(score, 2) + 0:.2f}" for score in scores), "|")


if __name__ == "__main__":
    main()

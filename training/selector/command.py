"""Record the selector's examples in parallel, report held-out scores, and fit the final models."""

import pickle
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from covey.methods.core.mlp import MLPEnsemble
from training.selector.datasets import LabeledDataset, generate_labeled_dataset, iter_public_datasets
from training.selector.evaluation import print_held_out_scores
from training.selector.examples import SelectorExample, record_example
from training.selector.fitting import fit_models

GENERATED_DATASET_COUNT = 900


def train_selector(
    data_directory: Path, scale: float, cache_directory: Path | None
) -> dict[str, MLPEnsemble]:
    public = list(iter_public_datasets(data_directory))
    if not public:
        raise SystemExit(f"{data_directory} has no public sets. See the training section of docs/auto.md.")
    datasets = {f"g{index:04}": index for index in range(round(GENERATED_DATASET_COUNT * scale))}
    datasets |= {f"r{index:04}": dataset for index, dataset in enumerate(public)}
    with TemporaryDirectory() as temporary, ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        recorded = pool.map(
            partial(_load_or_record, cache_directory or Path(temporary)), datasets, datasets.values()
        )
        examples = [example for example in recorded if example is not None]
    print_held_out_scores(examples)
    return fit_models(examples)


def _load_or_record(directory: Path, name: str, dataset: LabeledDataset | int) -> SelectorExample | None:
    path = directory / f"{name}.pk"
    if not path.exists():
        example = record_example(generate_labeled_dataset(dataset) if isinstance(dataset, int) else dataset)
        directory.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(example))
    return pickle.loads(path.read_bytes())

"""Training in rounds, so that each model learns from the regions that its predecessor produced."""

import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from covey.methods.core.mlp import MLPEnsemble
from covey.runtime import use_single_threaded_blas, use_threads
from training.example_generation import generate_examples
from training.mlp_training import TrainingSet, train_mlp

# Each round generates examples with the latest models, then trains new ones on all examples so far.
TRAINING_SCHEDULE = ((400, 6), (1200, 6), (4000, 8), (9000, 8), (18_000, 11))  # datasets, epochs
ENSEMBLE_SIZE = 3  # of the final merge model
MERGE_HIDDEN_SIZES = (192, 96, 48)
ASSIGNMENT_HIDDEN_SIZES = (128, 48)


def _generate_single_threaded(
    seed: int, models: dict[str, MLPEnsemble]
) -> tuple[TrainingSet, TrainingSet, str, float]:
    with use_threads(1), use_single_threaded_blas():
        return generate_examples(seed, models)


def _concatenate_examples(examples: list[TrainingSet]) -> TrainingSet:
    *arrays, names = zip(*examples, strict=True)
    return TrainingSet(*map(np.concatenate, arrays), names[0])


def _train_single_threaded(
    examples: TrainingSet, hidden_sizes: tuple[int, ...], epochs: int, seed: int
) -> tuple[MLPEnsemble, float]:
    with use_single_threaded_blas():
        return train_mlp(examples, hidden_sizes, epochs, seed)


def train_models(seed: int, scale: float) -> Iterator[dict[str, MLPEnsemble]]:
    """Yield both models after each round but the first. `scale` multiplies the number of datasets."""
    models: dict[str, MLPEnsemble] = {}
    merge_examples: list[TrainingSet] = []
    assignment_examples: list[TrainingSet] = []
    next_seed = seed * 10**7
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for round_index, (dataset_count, epochs) in enumerate(TRAINING_SCHEDULE):
            start_time = time.perf_counter()
            seeds = range(next_seed, next_seed + round(dataset_count * scale))
            next_seed = seeds.stop
            # The true labels drove the first round, so later rounds do not use its examples.
            if round_index == 1:
                merge_examples.clear()
            scores = defaultdict(list)
            generated = pool.map(partial(_generate_single_threaded, models=models), seeds, chunksize=20)
            for merge_set, assignment_set, generator_name, score in generated:
                merge_examples.append(merge_set)
                if round_index > 0:
                    assignment_examples.append(assignment_set)
                scores[generator_name].append(score)

            assignment_future = None
            if assignment_examples:
                assignment_future = pool.submit(
                    _train_single_threaded,
                    _concatenate_examples(assignment_examples),
                    ASSIGNMENT_HIDDEN_SIZES,
                    epochs,
                    seed,
                )
            member_count = ENSEMBLE_SIZE if round_index == len(TRAINING_SCHEDULE) - 1 else 1
            member_seeds = range(seed * ENSEMBLE_SIZE, seed * ENSEMBLE_SIZE + member_count)
            merge_model, loss = _train_merge_ensemble(
                _concatenate_examples(merge_examples), epochs, member_seeds
            )
            print(f"Round {round_index}: loss {loss:.4f}, {time.perf_counter() - start_time:.0f} s. Test F1:")
            print(*(f"{name} {np.mean(values):.3f}" for name, values in sorted(scores.items())), flush=True)
            models = {"merge": merge_model}
            if assignment_future is not None:
                models["assignment"] = assignment_future.result()[0]
                yield models


def _train_merge_ensemble(examples: TrainingSet, epochs: int, seeds: range) -> tuple[MLPEnsemble, float]:
    """Train one member for each seed. Returns the ensemble and its members' mean loss."""
    with ThreadPoolExecutor() as threads, use_single_threaded_blas():
        members, losses = zip(
            *threads.map(partial(train_mlp, examples, MERGE_HIDDEN_SIZES, epochs), seeds), strict=True
        )
    layers = [np.concatenate(arrays) for arrays in zip(*(member.layers for member in members), strict=True)]
    return MLPEnsemble(layers, examples.feature_names), float(np.mean(losses))

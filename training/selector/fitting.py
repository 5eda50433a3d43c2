"""Fit the selector's models to recorded examples. They are heavily regularized, as the sets are few."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from covey.methods.auto.arbiter import compute_arbiter_features
from covey.methods.core.mlp import MLPEnsemble, apply_sigmoid, apply_softsign, stack_named_features
from covey.methods.selection.consensus import compute_confidence_features
from covey.methods.selection.features import Features, compute_candidate_features
from covey.methods.selection.generators import Generator
from covey.methods.selection.selector import Selection
from training.mlp_training import (
    Adam,
    backpropagate,
    compute_activations,
    fold_standardization,
    initialize_layers,
)
from training.selector.examples import SelectorExample

# With four public sets of embeddings, every larger set of features scored lower on the held-out set.
DIFFUSE_FEATURES = ("relative_silhouette", "standardized_directional_min_silhouette")
# Generated data flatters the density model, which is trained on it. The arbiter decides when to prefer it.
EXCLUDED_FEATURES = ("is_density", "is_density_level", "relative_silhouette")
SUITE_WEIGHTS = {"tables": 1.5, "measurements": 1.0, "embeddings": 1.0, "generated": 0.25}
WHOLE_SET_WEIGHT = 3  # relative to one of its subsets
TARGET_TEMPERATURE = 0.05  # in adjusted Rand index
EXPECTED_SCORE_WEIGHT = 3  # of the expected score in the loss, beside the cross-entropy
ADVANTAGE_SCALE = 0.3  # this difference in score is a certain preference
MEMBER_COUNT = 4

type LossGradient = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (example indices, outputs) -> gradient


class Hyperparameters(NamedTuple):
    hidden_sizes: tuple[int, ...]
    input_noise: float  # in standard deviations
    steps: int
    batch_size: int = 48
    weight_decay: float = 0.3


COMPACT = Hyperparameters((24,), 1.0, 300)
DIFFUSE = Hyperparameters((), 0.05, 400, weight_decay=0.01)
DECISION = Hyperparameters((32,), 0.3, 800, 128)
CONFIDENCE = Hyperparameters((), 0.0, 500, 512, 0.0)


def fit_models(examples: Sequence[SelectorExample]) -> dict[str, MLPEnsemble]:
    clustered = [example for example in examples if example.true_count > 1]
    compact = [example for example in clustered if not example.summary.is_diffuse]
    names = [name for name in compute_candidate_features(compact[0].summary) if name not in EXCLUDED_FEATURES]
    models = {
        "compact": fit_ranker(compact, names, COMPACT),
        "diffuse": fit_ranker(
            [example for example in clustered if example.summary.is_diffuse], DIFFUSE_FEATURES, DIFFUSE
        ),
    }
    selections = [select_with_models(example, models) for example in examples]
    return (
        models
        | _fit_decision_models(examples, selections)
        | {"confidence": _fit_confidence(examples, selections)}
    )


def select_with_models(example: SelectorExample, models: dict[str, MLPEnsemble]) -> Selection:
    return Selection.from_summary(
        example.summary, models["diffuse" if example.summary.is_diffuse else "compact"]
    )


def fit_ranker(
    examples: Sequence[SelectorExample], names: Sequence[str], hyperparameters: Hyperparameters
) -> MLPEnsemble:
    """Fit scores whose softmax over a dataset's candidates favors those with a high adjusted Rand index."""
    scores = np.full((len(examples), max(len(example.scores) for example in examples)), -9, np.float32)
    inputs = np.full((*scores.shape, len(names)), np.nan, np.float32)
    for index, example in enumerate(examples):
        scores[index, : len(example.scores)] = example.scores
        inputs[index, : len(example.scores)] = stack_named_features(
            compute_candidate_features(example.summary), names
        )
    targets = _apply_softmax(scores / TARGET_TEMPERATURE)

    def compute_gradient(batch: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        probabilities = _apply_softmax(np.where(scores[batch] > -9, outputs[..., 0], -np.inf))
        advantages = scores[batch] - (probabilities * scores[batch]).sum(axis=1, keepdims=True)
        return (probabilities - targets[batch] - EXPECTED_SCORE_WEIGHT * probabilities * advantages)[
            ..., None
        ]

    weights = [
        SUITE_WEIGHTS[example.suite] * (WHOLE_SET_WEIGHT if example.is_whole else 1) for example in examples
    ]
    return _fit_ensemble(inputs, names, np.array(weights), 1, compute_gradient, hyperparameters)


def _fit_decision_models(
    examples: Sequence[SelectorExample], selections: Sequence[Selection]
) -> dict[str, MLPEnsemble]:
    """Fit `auto`'s arbiter, and the null test for the methods that have no density model."""
    is_null = np.array([example.true_count == 1 for example in examples], dtype=np.float64)
    selected_scores = np.array(
        [
            example.scores[selection.choose_candidate()]
            for example, selection in zip(examples, selections, strict=True)
        ]
    )
    advantages = (
        np.array([example.density_score for example in examples]) - selected_scores
    ) / ADVANTAGE_SCALE
    has_density = np.array([example.summary.generators[0] == Generator.DENSITY for example in examples])
    arbiter_features = [
        compute_arbiter_features(selection, example.density_statistics)
        for example, selection in zip(examples, selections, strict=True)
    ]
    # The second output is conditional on there being clusters.
    targets = np.column_stack([is_null, 0.5 + advantages.clip(-1, 1) / 2])
    masks = np.column_stack([np.ones(len(examples)), 3 * (1 - is_null) * has_density])
    # A dataset whose classes cannot be found shows nothing about structure.
    structure_weights = np.maximum(is_null, np.minimum(2 * selected_scores.clip(0), 1))
    return {
        "arbiter": _fit_classifier(arbiter_features, targets, masks, DECISION),
        "structure": _fit_classifier(
            [selection.get_structure_features() for selection in selections],
            1 - is_null[:, None],
            structure_weights[:, None],
            DECISION,
        ),
    }


def collect_confidence_examples(
    example: SelectorExample, selection: Selection
) -> tuple[Features, np.ndarray]:
    """Each point's features, and whether its class is the most frequent one in its cluster."""
    partitions = list(example.labels.astype(np.int64))
    labels, truth = partitions[selection.choose_candidate()], example.truth.astype(np.int64) + 1
    features = compute_confidence_features(
        labels, example.neighbors, partitions, selection.compute_probabilities()
    )
    contingency = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(contingency, (labels, truth), 1)
    return features, contingency.argmax(axis=1)[labels] == truth


def _fit_confidence(examples: Sequence[SelectorExample], selections: Sequence[Selection]) -> MLPEnsemble:
    """Calibrate on the datasets whose classes were found: confidence assumes that the level is right."""
    recorded = [
        collect_confidence_examples(example, selection)
        for example, selection in zip(examples, selections, strict=True)
        if example.scores[selection.choose_candidate()] > 0.5
    ]
    features = [
        {name: values[:100] for name, values in point_features.items()} for point_features, _ in recorded
    ]
    targets = np.concatenate([is_correct[:100] for _, is_correct in recorded])[:, None]
    return _fit_classifier(features, targets, np.ones(targets.shape), CONFIDENCE)


def _fit_classifier(
    features: Sequence[Features], targets: np.ndarray, masks: np.ndarray, hyperparameters: Hyperparameters
) -> MLPEnsemble:
    """Minimize the cross-entropy of each output with its soft target, weighted by `masks`."""
    names = list(features[0])
    inputs = np.concatenate([stack_named_features(values, names) for values in features])[:, None]

    def compute_gradient(batch: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return (apply_sigmoid(outputs) - targets[batch, None]) * masks[batch, None]

    return _fit_ensemble(
        inputs, names, np.ones(len(inputs)), targets.shape[1], compute_gradient, hyperparameters
    )


def _fit_ensemble(
    inputs: np.ndarray,
    names: Sequence[str],
    weights: np.ndarray,
    output_count: int,
    compute_gradient: LossGradient,
    hyperparameters: Hyperparameters,
) -> MLPEnsemble:
    """`inputs` has shape (n_examples, n_rows, n_features), with NaN for the rows that an example lacks."""
    inputs = apply_softsign(inputs)
    means, scales = np.nanmean(inputs, axis=(0, 1)), np.nanstd(inputs, axis=(0, 1)) + np.float32(0.01)
    inputs = np.nan_to_num((inputs - means) / scales)
    members = []
    for seed in range(MEMBER_COUNT if hyperparameters.hidden_sizes else 1):
        rng = np.random.default_rng(seed)
        layers = initialize_layers([len(names), *hyperparameters.hidden_sizes, output_count], rng)
        layers[-2] *= 0.1
        optimizer = Adam(layers, hyperparameters.weight_decay)
        peak_rate = 0.01 if hyperparameters.hidden_sizes else 0.1
        for step in range(1, hyperparameters.steps + 1):
            batch = rng.choice(len(inputs), hyperparameters.batch_size, p=weights / weights.sum())
            # The noise is shared by an example's rows, so it leaves their differences intact.
            noise = hyperparameters.input_noise * rng.standard_normal((len(batch), 1, len(names)), np.float32)
            activations = compute_activations(layers, (inputs[batch] + noise).reshape(-1, len(names)))
            error = compute_gradient(batch, activations.pop().reshape(len(batch), -1, output_count))
            gradients = backpropagate(
                layers, activations, error.reshape(-1, output_count).astype(np.float32) / len(batch)
            )
            optimizer.apply_gradients(
                gradients, peak_rate * min(step / 50, 1.02 - step / hyperparameters.steps)
            )
        members.append(fold_standardization(layers, means, scales))
    return MLPEnsemble([np.array(arrays) for arrays in zip(*members, strict=True)], tuple(names))


def _apply_softmax(values: np.ndarray) -> np.ndarray:
    weights = np.exp(values - values.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)

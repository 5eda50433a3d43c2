"""Train a multilayer perceptron on weighted soft targets, with AdamW."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from covey.methods.core.mlp import MLPEnsemble, apply_sigmoid

BATCH_SIZE = 512
WEIGHT_DECAY = 0.1
INPUT_NOISE_SCALE = 0.12  # in standard deviations; prevents overfitting to details of the generators


class TrainingSet(NamedTuple):
    features: np.ndarray  # after `apply_softsign`
    targets: np.ndarray  # (n_examples, n_outputs), from 0 to 1
    sample_weight: np.ndarray
    feature_names: tuple[str, ...] = ()


def train_mlp(
    examples: TrainingSet, hidden_sizes: tuple[int, ...], epochs: int, seed: int
) -> tuple[MLPEnsemble, float]:
    """Return the network, and its mean cross-entropy in the last epoch."""
    rng = np.random.default_rng(seed)
    rows = examples.features[:: 1 + len(examples.features) // 50_000].astype(np.float32)
    feature_means, feature_scales = rows.mean(axis=0), rows.std(axis=0) + 0.02
    weights = (examples.sample_weight / examples.sample_weight.mean()).astype(np.float32)[:, None]
    widths = [rows.shape[1], *hidden_sizes, examples.targets.shape[1]]
    layers = initialize_layers(widths, rng)
    optimizer = Adam(layers, WEIGHT_DECAY)

    noise_pool = INPUT_NOISE_SCALE * rng.standard_normal((40 * BATCH_SIZE, widths[0]), dtype=np.float32)
    steps, step = epochs * (len(weights) // BATCH_SIZE), 0
    for _ in range(epochs):
        loss = 0.0
        batches = rng.permutation(len(weights))[: len(weights) // BATCH_SIZE * BATCH_SIZE].reshape(
            -1, BATCH_SIZE
        )
        for batch in batches:
            noise = noise_pool[rng.integers(39 * BATCH_SIZE) :][:BATCH_SIZE]
            inputs = (examples.features[batch] - feature_means) / feature_scales + noise
            *activations, log_odds = compute_activations(layers, inputs)
            targets = examples.targets[batch]
            loss += float((weights[batch] * (np.logaddexp(0, log_odds) - targets * log_odds)).mean()) / len(
                batches
            )
            error = (apply_sigmoid(log_odds) - targets) * weights[batch] / len(log_odds)
            step += 1
            learning_rate = 3e-3 * min(step / 300, 1.01 - step / steps)
            optimizer.apply_gradients(backpropagate(layers, activations, error), learning_rate)
        optimizer.flush_subnormals()
    layers = fold_standardization(layers, feature_means, feature_scales)
    return MLPEnsemble([layer[None] for layer in layers], examples.feature_names), loss


class Adam:
    """AdamW, without bias correction. It updates `layers` in place."""

    def __init__(self, layers: list[np.ndarray], weight_decay: float) -> None:
        self._layers = layers
        self._weight_decay = weight_decay
        self._moments = [np.zeros((2, *layer.shape), dtype=np.float32) for layer in layers]

    def apply_gradients(self, gradients: list[np.ndarray], learning_rate: float) -> None:
        for layer, gradient, (first_moment, second_moment) in zip(
            self._layers, gradients, self._moments, strict=True
        ):
            first_moment += 0.1 * (gradient - first_moment)
            second_moment += 0.01 * (gradient * gradient + 1e-16 - second_moment)
            layer -= learning_rate * (first_moment / np.sqrt(second_moment) + self._weight_decay * layer)

    def flush_subnormals(self) -> None:
        """Dead units decay into subnormal numbers, which are slow."""
        for array in self._layers + [moment[0] for moment in self._moments]:
            array[abs(array) < 1e-20] = 0


def initialize_layers(widths: list[int], rng: np.random.Generator) -> list[np.ndarray]:
    layers = []
    for inputs, outputs in pairwise(widths):
        layers += [rng.normal(size=(inputs, outputs)) / np.sqrt(inputs), np.zeros(outputs)]
    return [layer.astype(np.float32) for layer in layers]


def compute_activations(layers: list[np.ndarray], inputs: np.ndarray) -> list[np.ndarray]:
    """The inputs, the activations of each hidden layer, and the outputs."""
    activations = [inputs]
    for matrix, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        activations.append(np.maximum(activations[-1] @ matrix + bias, 0))
    return [*activations, activations[-1] @ layers[-2] + layers[-1]]


def backpropagate(
    layers: list[np.ndarray], activations: list[np.ndarray], error: np.ndarray
) -> list[np.ndarray]:
    """Turn `error`, the gradient of the outputs, into that of each layer. `activations` lacks the outputs."""
    gradients: list[np.ndarray] = []
    for depth in range(len(activations) - 1, -1, -1):
        gradients = [activations[depth].T @ error, error.sum(axis=0), *gradients]
        if depth:
            error = (error @ layers[2 * depth].T) * (activations[depth] > 0)
    return gradients


def fold_standardization(layers: list[np.ndarray], means: np.ndarray, scales: np.ndarray) -> list[np.ndarray]:
    """Return layers that take unstandardized inputs."""
    return [layers[0] / scales[:, None], layers[1] - (means / scales) @ layers[0], *layers[2:]]

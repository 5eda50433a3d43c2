"""Inference for small multilayer perceptrons, and their weight files."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path

import numpy as np

from covey.runtime import FloatArray, map_blocks

_BLOCK_SIZE = 512  # rows whose activations fit in the cache


@dataclass(frozen=True)
class MLPEnsemble:
    """Multilayer perceptrons of one architecture, with ReLU activations and averaged log odds."""

    layers: list[np.ndarray]  # alternating float32 weights and biases; axis 0 indexes the members
    feature_names: tuple[str, ...] = ()  # of the inputs, in order. One name can stand for several columns

    def predict_named(self, features: Mapping[str, np.ndarray]) -> FloatArray:
        """Predict from the arrays of shape (n,) or (n, m) that `feature_names` lists. Others are ignored."""
        return self(stack_named_features(features, self.feature_names))

    def save_weights(self, path: Path) -> None:
        np.savez(path, *self.layers, feature_names=np.array(self.feature_names))

    def __call__(self, features: np.ndarray) -> FloatArray:
        """Map features (n, n_features) to log odds (n, n_outputs)."""
        return np.concatenate(
            map_blocks(
                lambda start, stop: self._predict_block(features[start:stop]), len(features), _BLOCK_SIZE
            )
        )

    def _predict_block(self, features: np.ndarray) -> FloatArray:
        activations = apply_softsign(features)
        for weights, bias in zip(self.layers[:-2:2], self.layers[1:-2:2], strict=True):
            activations = activations @ weights
            activations += bias[:, None]
            np.maximum(activations, 0, out=activations)
        log_odds = activations @ self.layers[-2] + self.layers[-1][:, None]
        return np.asarray(log_odds.mean(axis=0), dtype=np.float64)

    def get_member(self, index: int) -> MLPEnsemble:
        """One network as an ensemble of its own. `index` wraps around."""
        return MLPEnsemble([layer[[index % len(layer)]] for layer in self.layers], self.feature_names)


def stack_named_features(features: Mapping[str, np.ndarray], names: Iterable[str]) -> np.ndarray:
    """Return a float32 matrix with the columns of `features[name]` for each of `names`."""
    blocks = [features[name].reshape(len(features[name]), -1) for name in names]
    return np.concatenate(blocks, axis=1, dtype=np.float32)


def apply_softsign(features: np.ndarray) -> np.ndarray:
    """Bound features to (-8, 8), which limits extrapolation on data unlike the training sets."""
    bounded: np.ndarray = features / (1 + abs(features) / 8)
    return bounded


def apply_sigmoid(log_odds: FloatArray) -> FloatArray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


@cache
def load_weights(package: str, name: str) -> MLPEnsemble:
    """Load the file `name`.npz that `package` contains."""
    with (resources.files(package) / f"{name}.npz").open("rb") as file, np.load(file) as archive:
        layers = [archive[key] for key in archive.files if key != "feature_names"]
        return MLPEnsemble(layers, tuple(archive["feature_names"].tolist()))

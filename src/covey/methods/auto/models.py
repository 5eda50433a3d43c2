"""The trained networks of `auto`. `python -m training` rebuilds their weights."""

from typing import Literal

from covey.methods.core.mlp import MLPEnsemble, load_weights


def load_model(name: Literal["merge", "assignment", "arbiter"]) -> MLPEnsemble:
    return load_weights("covey.methods.auto", name)

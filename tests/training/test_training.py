import numpy as np

from covey.methods.auto.models import load_model
from covey.methods.core.mlp import apply_sigmoid, apply_softsign
from training.curriculum import generate_dataset
from training.example_generation import generate_examples
from training.mlp_training import TrainingSet, train_mlp


def test_datasets_are_deterministic_and_well_formed():
    for seed in range(40):
        _, points, labels = generate_dataset(seed)
        np.testing.assert_array_equal(points, generate_dataset(seed)[1])
        assert np.isfinite(points).all() and len(points) == len(labels) and labels.min() >= -1


def test_mlp_learns_xor():
    features = np.random.default_rng(0).normal(size=(20_000, 2)).astype(np.float32)
    targets = (features.prod(axis=1, keepdims=True) > 0).astype(np.float32)
    model, _ = train_mlp(TrainingSet(apply_softsign(features), targets, np.ones(20_000)), (16, 8), 25, 0)
    assert ((apply_sigmoid(model(features)) > 0.5) == targets).mean() > 0.95


def test_packaged_models_generalize_to_unseen_datasets():
    generated = [
        generate_examples(2**40 + seed, {name: load_model(name) for name in ("merge", "assignment")})
        for seed in range(12)
    ]
    assert np.mean([score for *_, score in generated]) > 0.85
    merge_examples, assignment_examples, *_ = generated[0]
    for name, examples in (("merge", merge_examples), ("assignment", assignment_examples)):
        assert examples.features.shape[1] == load_model(name).layers[0].shape[1]
        assert examples.feature_names == load_model(name).feature_names

"""Run the stages of `auto` on a synthetic dataset, and record each network input with its target."""

from collections.abc import Callable

import numpy as np

from covey.methods.auto.agglomeration import iter_merge_rounds
from covey.methods.auto.density_graph import DensityGraph, build_density_graph
from covey.methods.auto.effective_counts import compute_effective_counts
from covey.methods.auto.merge_features import compute_merge_features
from covey.methods.auto.refinement import compute_assignment_features, reassign_points
from covey.methods.auto.region_graph import RegionGraph, build_region_graph
from covey.methods.auto.two_hop_edges import add_two_hop_edges
from covey.methods.core.mlp import MLPEnsemble, apply_softsign, stack_named_features
from covey.methods.core.subsample import draw_subsample, fit_projection
from covey.stats.sample import Sample
from training.curriculum import EMBEDDING_GENERATOR_NAMES, generate_dataset
from training.mlp_training import TrainingSet

MERGE_EXAMPLE_COUNT = 170  # from each dataset
ASSIGNMENT_EXAMPLE_COUNT = 130
# Labels of embeddings are subjective, so exact labels should prevail where datasets look alike.
EMBEDDING_SAMPLE_WEIGHT = 0.65
SECOND_PASS_FRACTION = 0.65  # of the datasets, whose points are reassigned once before examples are recorded


def prepare_dataset(seed: int) -> tuple[str, DensityGraph, np.ndarray]:
    """Return the generator's name, the density graph that `auto` would build, and labels with 0 for noise."""
    generator_name, points, labels = generate_dataset(seed)
    sample = Sample.from_rows(np.ascontiguousarray(points))
    counts = compute_effective_counts(sample)
    size = int(min(round(counts.sum()), 30_000))
    subsample = draw_subsample(
        sample.points, counts, fit_projection(sample.points, counts), size, np.random.default_rng(seed)
    )
    return (
        generator_name,
        build_density_graph(subsample.points),
        labels[sample.row_of_point][subsample.source_indices] + 1,
    )


def compute_contingency(labels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    class_count = truth.max() + 1
    return np.bincount(labels * class_count + truth, minlength=(labels.max() + 1) * class_count).reshape(
        -1, class_count
    )


def generate_examples(
    seed: int, models: dict[str, MLPEnsemble]
) -> tuple[TrainingSet, TrainingSet, str, float]:
    """Return merge examples, assignment examples, the generator's name and the pairwise F1 of merging.

    The current `models` drive the stages, so that their successors train on the states that they will meet
    (as in DAgger). Until there is a merge model, the targets with added noise drive the merging.
    """
    rng = np.random.default_rng(seed)
    generator_name, graph, truth = prepare_dataset(seed)
    recorded, merge_names = [], []

    def score_merges(regions: RegionGraph) -> np.ndarray:
        groups = compute_merge_features(graph, regions)
        features = stack_named_features(groups, groups)
        targets, weights = _compute_merge_targets(regions, truth)
        recorded.append((features, targets[:, None], weights))
        merge_names[:] = groups
        if "merge" not in models:
            return 6 * (targets - 0.5) + 0.3 * (features[:, 0] - 2) + 0.5 * rng.normal(size=len(targets))
        return models["merge"](features)[:, 0]

    stopped = _find_stopping_regions(build_region_graph(graph, graph.microcluster_labels), score_merges)
    if stopped is not None and (extended := add_two_hop_edges(graph, stopped)) is not stopped:
        stopped = _find_stopping_regions(extended, score_merges)
    labels = np.zeros_like(truth) if stopped is None else stopped.labels
    if not recorded:
        return generate_examples(int(rng.integers(2**62)), models)
    features, targets, costs = map(np.concatenate, zip(*recorded, strict=True))
    merge_examples = _sample_examples(
        rng, TrainingSet(features, targets, costs, tuple(merge_names)), costs, MERGE_EXAMPLE_COUNT
    )
    merge_examples = merge_examples._replace(
        sample_weight=merge_examples.sample_weight
        * (EMBEDDING_SAMPLE_WEIGHT if generator_name in EMBEDDING_GENERATOR_NAMES else 1)
    )
    agreement, noise_probability = (
        _compute_pair_f1(compute_contingency(labels, truth)[:, 1:]),
        np.zeros(len(labels)),
    )
    if "assignment" in models and rng.random() < SECOND_PASS_FRACTION:
        labels, _, noise_probability = reassign_points(graph, labels, noise_probability, models["assignment"])
    candidates, groups = compute_assignment_features(
        graph, build_region_graph(graph, labels), noise_probability
    )
    is_ambiguous = (
        (truth[graph.neighbors[:, :12]] != truth[:, None]).any(axis=1)
        | (truth == 0)
        | (noise_probability > 0.1)
    )
    examples = TrainingSet(
        stack_named_features(groups, groups),
        *_compute_assignment_targets(labels, candidates, truth),
        tuple(groups),
    )
    return (
        merge_examples,
        _sample_examples(rng, examples, np.tile(1 + 7.0 * is_ambiguous, 2), ASSIGNMENT_EXAMPLE_COUNT),
        generator_name,
        agreement,
    )


def _find_stopping_regions(
    regions: RegionGraph, score_merges: Callable[[RegionGraph], np.ndarray]
) -> RegionGraph | None:
    """The regions at which merging stops, or None if all merge. It continues to collect negative examples."""
    stopped = None
    for current, log_odds, _ in iter_merge_rounds(regions, score_merges):
        if stopped is None and log_odds.max() <= 0:
            stopped = current
        if log_odds.max() <= -1.5:
            break
    return stopped


def _compute_merge_targets(regions: RegionGraph, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each edge, the probability that a point of each region has one label, and the cost of an error."""
    sizes = regions.region_statistics["count"]
    first, second = (compute_contingency(regions.labels, truth) / sizes[:, None])[regions.edges]
    smaller, larger = np.sort(sizes[regions.edges], axis=0)
    costs = (smaller / len(truth)) ** 0.7 * (larger / len(truth)) ** 0.1
    return (first * second).sum(axis=1), costs * (1 - 0.7 * first[:, 0] * second[:, 0])


def _compute_assignment_targets(
    labels: np.ndarray, candidates: np.ndarray, truth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each candidate substantially overlaps the point's true cluster, and whether it is noise."""
    contingency = compute_contingency(labels, truth)
    is_match = (contingency >= 0.25 * contingency.max(axis=0)) & (
        contingency >= 0.25 * contingency.max(axis=1, keepdims=True)
    )
    is_match[:, 0] = False
    targets = np.column_stack([is_match[candidates, truth].ravel(), np.tile(truth == 0, 2)])
    return targets, np.full(len(targets), 1 / len(targets))


def _sample_examples(
    rng: np.random.Generator, examples: TrainingSet, importance: np.ndarray, count: int
) -> TrainingSet:
    """Draw about `count` examples by importance sampling, and correct their weights."""
    probabilities = np.minimum(importance * count / importance.sum(), 1)
    probabilities = np.minimum(probabilities * count / probabilities.sum(), 1)
    is_kept = rng.random(len(probabilities)) < probabilities
    # A dataset's total weight grows with the square root of its examples' weight.
    scale = examples.sample_weight.sum() ** -0.5
    return TrainingSet(
        apply_softsign(examples.features[is_kept]).astype(np.float16),
        examples.targets[is_kept].astype(np.float32),
        examples.sample_weight[is_kept] / probabilities[is_kept] * scale,
        examples.feature_names,
    )


def _compute_pair_f1(contingency: np.ndarray) -> float:
    """The pair-counting F1 score, which unlike the adjusted Rand index is meaningful for one cluster."""
    true_positives, predicted_pairs, true_pairs = (
        np.square(counts).sum() for counts in (contingency, contingency.sum(axis=1), contingency.sum(axis=0))
    )
    return float(2 * true_positives / (predicted_pairs + true_pairs))

"""Choosing among the candidate segmentations of a sample, and fitting the best to all rows."""

from bisect import insort
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import numpy as np

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.methods import latent_class, registry
from covey.methods.core import FitResult
from covey.pipeline.clustering import Clustering
from covey.pipeline.dataset import PreparedData
from covey.runtime import map_frames, report_progress, use_single_threaded_blas
from covey.segmentation.candidate import Candidate, compute_smallest_share
from covey.segmentation.centroid_search import START_COUNT, CentroidSearch
from covey.segmentation.class_search import ClassSearch
from covey.segmentation.options import SegmentOptions
from covey.segmentation.sampling import RowSample

_CLASS_SEARCH_ROWS = 3000
_CENTROID_SEARCH_ROWS = 8000
_FIT_ROWS = 100_000
_RUNNER_UP_COUNT = 2
_MIN_CLASS_STABILITY = 0.7  # where there are classes, k-means is more stable only by following noise


@dataclass(frozen=True, eq=False)
class Segmentation:
    clustering: Clustering
    selected: Candidate
    load_others: Callable[[], Sequence[Candidate]]  # deferred, because only the summary needs them

    @cached_property
    def candidates(self) -> list[Candidate]:
        """The selected candidate, and then the runners-up."""
        with use_single_threaded_blas():
            return [self.selected, *islice(_iter_by_score(self.load_others()), _RUNNER_UP_COUNT)]


def fit_segmentation(prepared: PreparedData, options: SegmentOptions, allows_classes: bool) -> Segmentation:
    """`allows_classes` is False if distances must decide, because the user weighted or scaled the columns."""
    rng = np.random.default_rng(options.random_state)
    report_progress("Clustering")
    rows = RowSample.from_prepared(prepared)
    counts = [count for count in options.counts if count <= len(rows.indices)]
    if not counts:
        raise InputError(
            t"The data has {len(rows.indices)} distinct rows, too few for {options.counts[0]} segments. "
            t"Lower {Option('n_clusters')}, or add {Option('columns')}."
        )
    fit_sample = rows.limit_size(_FIT_ROWS, rng)
    with use_single_threaded_blas(), map_frames(None):
        for candidate, load_others in _iter_candidates(prepared, rows, counts, options, allows_classes, rng):
            clustering = _build_clustering(prepared, candidate, candidate.fit_all_rows(fit_sample))
            share = compute_smallest_share(clustering.labels, prepared.weights, candidate.n_clusters)
            if share > 0 and share >= options.min_share:
                return Segmentation(clustering, candidate, load_others)
    raise InputError(
        t"Found no segmentation into {Option('n_clusters', options.n_clusters)} in which each segment has "
        t"{Option('min_share', options.min_share)} of the rows. Lower either."
    )


def _iter_candidates(
    prepared: PreparedData,
    rows: RowSample,
    counts: list[int],
    options: SegmentOptions,
    allows_classes: bool,
    rng: np.random.Generator,
) -> Iterator[tuple[Candidate, Callable[[], list[Candidate]]]]:
    """Yield the candidates in order of preference, each with those that it is preferred to."""
    points, min_share, seed = prepared.features.points, options.min_share, options.random_state
    unstable_classes = None
    if allows_classes:
        observed_points = prepared.adapt_to_method(latent_class.METHOD).features.points
        classes = ClassSearch(
            observed_points, points, rows.limit_size(_CLASS_SEARCH_ROWS, rng), min_share, seed
        )
        if best := classes.find_candidate(counts):
            adjacent_counts = [count for count in counts if abs(count - best.n_clusters) == 1]
            load_adjacent = partial(classes.fit_candidates, adjacent_counts)
            if best.stability >= _MIN_CLASS_STABILITY:
                yield best, load_adjacent
            else:
                unstable_classes = best

    centroids = CentroidSearch(points, rows.limit_size(_CENTROID_SEARCH_ROWS, rng), min_share, seed)
    remaining = []
    for index, count in enumerate(counts):
        report_progress("Comparing segmentations", index, len(counts))
        if candidate := centroids.fit_candidate(count, rng):
            remaining.append(candidate)
    for candidate in _iter_by_score(remaining):
        if unstable_classes and unstable_classes.stability >= candidate.stability:
            yield unstable_classes, load_adjacent
            unstable_classes = None
        remaining = [other for other in remaining if other is not candidate]
        yield candidate, remaining.copy


def _iter_by_score(candidates: Sequence[Candidate]) -> Iterator[Candidate]:
    """Best first. A candidate is refitted only once it could beat the best score so far."""
    unscored = sorted(candidates, key=lambda candidate: candidate.max_score)
    scored: list[Candidate] = []
    while unscored or scored:
        while unscored and not (scored and scored[-1].score >= unscored[-1].max_score):
            insort(scored, unscored.pop(), key=lambda candidate: candidate.score)
        yield scored.pop()


def _build_clustering(prepared: PreparedData, candidate: Candidate, fit: FitResult) -> Clustering:
    """The result is that of an ordinary method, with parameters under which a refit is comparable."""
    method = registry.get_method(candidate.method.name)
    params = {"n_clusters": candidate.n_clusters, "n_init": START_COUNT}
    weights = np.ones(prepared.row_count) if prepared.weights is None else prepared.weights
    fit = fit.relabel_by_size(weights[prepared.features.usable_mask]).replace_fields(
        params=params, facts={"stability": candidate.stability, "effect_size": candidate.effect_size}
    )
    return Clustering(
        prepared, method, params, prepared.adapt_to_method(method).postprocess_fit(fit, method, params)
    )

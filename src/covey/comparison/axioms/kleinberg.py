"""Tests of a method against Kleinberg's three axioms, and their report."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from covey.comparison.axioms import search
from covey.comparison.axioms.input_spaces import DistanceMatrixSpace, EuclideanSpace, InputSpace
from covey.comparison.axioms.search import RICHNESS_POINTS, Counterexample, MethodUnderTest
from covey.comparison.axioms.stopping_rules import STOPPING_RULES
from covey.diagnostics import Diagnostic, Message, Option, join_messages
from covey.exceptions import InputError
from covey.formatting import format_count
from covey.methods import registry
from covey.methods.core.parameters import Parameter, validate_parameters
from covey.pipeline.units import MIN_ROW_COUNT_PARAMETERS
from covey.rendering.text import TextReport
from covey.runtime import FloatArray, IntArray, make_unknown_name_error, map_frames
from covey.spatial.distances import Distance

_TRIALS_PARAMETER = Parameter("trials", 1000, "", (int,), minimum=1, maximum=1_000_000)
_SEED_PARAMETER = Parameter("random_state", 0, "", (int,), minimum=0)
_COUNT_PARAMETERS = ("n_clusters", *MIN_ROW_COUNT_PARAMETERS)  # larger values require larger inputs
_MAX_COUNT_VALUE = 100
_STRICT_MIN_SIZE_METHODS = ("kmeans", "hdbscan")  # they never return a cluster below min_cluster_size
_PROBE_POINTS = 80
_MAX_LISTED_ITEMS = 8  # points or cluster sizes in the text of a partition
AXIOMS_CAVEAT = (
    "Finding no counterexample proves nothing: by Kleinberg's theorem every method violates at least one "
    "axiom. A violation is not a defect. It shows how the method defines a cluster."
)


@dataclass(frozen=True)
class AxiomResult:
    """The outcome of testing one axiom.

    Attributes
    ----------
    status : {"violated", "not refuted", "undecided"}
        "undecided" is only for richness, when no input produced some partition.
    account : str
        The explanation of the status.
    witness : Counterexample or None
        The inputs that violate scale invariance or consistency.
    """

    status: str
    account: str
    witness: Counterexample | None = None


class _ResolvedMethod(NamedTuple):
    name: str
    cluster: Callable[[FloatArray], Any]  # returns labels
    params: dict[str, Any]
    declared_parameters: Mapping[str, Parameter]  # empty for a user's function


class AxiomSearch(TextReport):
    """The result of `covey.axioms`.

    Attributes
    ----------
    name : str
        The method and its given parameters.
    scale_invariance, richness, consistency : AxiomResult
        The outcome for each axiom.
    """

    def __init__(self, method: _ResolvedMethod, subject: MethodUnderTest, trials: int, seed: int) -> None:
        self._description = _describe_method(method)
        self.name = str(self._description)
        self.space = subject.space
        rng = np.random.default_rng(seed)
        scale_search = search.find_scale_counterexample(subject, math.ceil(trials / 10), rng)
        self.scale_invariance = _summarize_search(scale_search, _describe_scaling)
        self.reached_partitions = search.find_reachable_partitions(
            subject, scale_search.counterexample is not None
        )
        is_reached = [data is not None for data in self.reached_partitions.values()]
        self.richness = _assess_richness(method, is_reached)
        consistency_search = search.find_consistency_counterexample(subject, trials, rng)
        self.consistency = _summarize_search(consistency_search, _describe_consistent_change)

    @classmethod
    def from_method(
        cls,
        method: str | Callable[..., Any],
        params: dict[str, Any],
        trials: int,
        metric: str,
        random_state: int,
    ) -> Self:
        """The arguments are those of `covey.axioms`. A function must return labels."""
        trials = _TRIALS_PARAMETER.validate_value(trials)
        seed = _SEED_PARAMETER.validate_value(random_state)
        distance = Distance.from_name(metric)
        if distance.metric not in ("euclidean", "precomputed"):
            raise InputError(
                t"The search cannot use {Option('metric', metric)}. Use euclidean or precomputed."
            )
        space = DistanceMatrixSpace() if distance.is_precomputed else EuclideanSpace()
        resolved = _resolve_method(method, params, distance, space)
        subject = _build_method_under_test(resolved, space)
        with map_frames(None):
            # The search skips inputs that the method rejects, so one unguarded call surfaces its errors.
            probe = space.draw_input(_PROBE_POINTS + subject.min_points, np.random.default_rng(seed))
            search.to_canonical_partition(resolved.cluster(probe * subject.distance_scale), len(probe))
            return cls(resolved, subject, trials, seed)

    def facts(self) -> dict[str, Any]:
        """Plain data, as `--json` prints it."""
        facts: dict[str, Any] = {"method": self.name, "notes": [AXIOMS_CAVEAT]}
        for axiom, result in self.results_by_axiom.items():
            witness = None
            if result.witness is not None:
                witness = {name: array.tolist() for name, array in result.witness._asdict().items()}
            facts[axiom.replace(" ", "_")] = {
                "status": result.status,
                "account": result.account,
                "witness": witness,
            }
        return facts

    @property
    def results_by_axiom(self) -> dict[str, AxiomResult]:
        return {
            "scale invariance": self.scale_invariance,
            "richness": self.richness,
            "consistency": self.consistency,
        }

    def iter_blocks(self) -> Iterator[Message]:
        yield Diagnostic("tested_method", t"Kleinberg's axioms, tested on {self._description}.")
        for axiom, result in self.results_by_axiom.items():
            yield f"{axiom.capitalize()}: {result.status}. {result.account}"
        yield AXIOMS_CAVEAT


def _resolve_method(
    method: Any, params: dict[str, Any], distance: Distance, space: InputSpace
) -> _ResolvedMethod:
    """Bind validated `params` to a function, a stopping rule or a registered method."""
    if callable(method):
        name = getattr(method, "__name__", "the function")
        return _ResolvedMethod(name, partial(method, **params), params, {})
    name = str(method).lower()
    if name in STOPPING_RULES:
        rule = STOPPING_RULES[name]
        declared = {rule.parameter.name: rule.parameter}
        value = validate_parameters(declared, params, name).get(rule.parameter.name, rule.parameter.default)
        return _ResolvedMethod(
            name,
            lambda data: rule.cluster(space.compute_distances(data), value),
            {rule.parameter.name: value},
            declared,
        )
    try:
        registered = registry.get_method(method)
    except InputError:
        raise make_unknown_name_error("method", method, [*STOPPING_RULES, *registry.METHODS]) from None
    registered.validate_distance(distance, registry.METHODS.values())
    validated_params = registered.validate_params(params)
    given_params = {key: getattr(validated_params, key) for key in params}
    return _ResolvedMethod(
        registered.name,
        lambda data: registered.fit_rows(data, None, distance, **given_params).labels,
        given_params,
        registered.parameters,
    )


def _build_method_under_test(method: _ResolvedMethod, space: InputSpace) -> MethodUnderTest:
    """Match the inputs' size and scale to the parameters, since otherwise every partition is trivial."""
    max_count = 2
    distances = []
    for name, value in method.params.items():
        if not (isinstance(value, int | float) and value > 0):
            continue
        if name in _COUNT_PARAMETERS:
            if int(value) > _MAX_COUNT_VALUE:
                raise InputError(
                    t"The search uses small inputs, so {Option(name)} must be at most {_MAX_COUNT_VALUE}; "
                    t"got {value}."
                )
            max_count = max(max_count, int(value))
        if name in method.declared_parameters and method.declared_parameters[name].is_distance:
            distances.append(value)
    distance_scale = distances[0] if distances else 1.0
    return MethodUnderTest(method.cluster, space, distance_scale, min_points=2 * max_count - 4)


def _summarize_search(
    result: search.SearchResult, describe_change: Callable[[Counterexample], str]
) -> AxiomResult:
    witness = result.counterexample
    if witness is None:
        return AxiomResult("not refuted", f"No counterexample in {format_count(result.n_trials, 'trial')}.")
    before = _format_partition(witness.labels_before)
    after = _format_partition(witness.labels_after)
    if after == before:
        after = f"a different {after}"
    explanation = f"On {len(witness.before)} points, {describe_change(witness)} turns {before} into {after}."
    return AxiomResult("violated", explanation, witness)


def _assess_richness(method: _ResolvedMethod, is_reached: list[bool]) -> AxiomResult:
    if reason := _describe_unreachable_partition(method):
        return AxiomResult("violated", reason)
    partitions = f"the {len(is_reached)} partitions of {RICHNESS_POINTS} points"
    if all(is_reached):
        return AxiomResult("not refuted", f"Each of {partitions} was the output for some input.")
    return AxiomResult(
        "undecided",
        f"The tested inputs produced {sum(is_reached)} of {partitions}. Others might produce the rest.",
    )


def _describe_unreachable_partition(method: _ResolvedMethod) -> str | None:
    """A partition that the parameters exclude, or None. A user's function's parameters prove nothing."""
    if not method.declared_parameters:
        return None
    if n_clusters := method.params.get("n_clusters"):
        max_clusters = max(n_clusters[0], n_clusters[-1]) if isinstance(n_clusters, range) else n_clusters
        limit = format_count(max_clusters, "cluster")
        return f"It never returns more than {limit}, so no input is split into {max_clusters + 1} pairs."
    min_size = method.params.get("min_cluster_size") or 0
    if method.name in _STRICT_MIN_SIZE_METHODS and min_size > 2:
        return (
            f"It never returns a cluster of under {min_size:g} points, so no input is split into two pairs."
        )
    return None


def _describe_method(method: _ResolvedMethod) -> Diagnostic:
    options = [t"{Option(name, value)}" for name, value in method.params.items() if value is not None]
    description = t"{method.name}"
    if options:
        description += t" ({join_messages(options, ', ', ', ')})"
    return Diagnostic("method_description", description)


def _describe_scaling(witness: Counterexample) -> str:
    factor = np.ptp(witness.after) / np.ptp(witness.before)
    operation = "multiplying" if factor > 1 else "dividing"
    return f"{operation} every distance by {max(factor, 1 / factor):,.0f}"


def _describe_consistent_change(witness: Counterexample) -> str:
    return "shrinking distances within clusters, or stretching those between,"


def _format_partition(labels: IntArray) -> str:
    """The clusters as "{1,2} {3}", with points numbered from 1, or their sizes if there are many points."""
    clusters = [np.flatnonzero(labels == label) + 1 for label in range(labels.max() + 1)]
    if len(labels) <= _MAX_LISTED_ITEMS:
        return " ".join("{" + ",".join(map(str, members)) + "}" for members in clusters)
    text = format_count(len(clusters), "cluster")
    if 1 < len(clusters) <= _MAX_LISTED_ITEMS:
        sizes = sorted(map(len, clusters), reverse=True)
        text += f" ({'+'.join(map(str, sizes))})"
    return text

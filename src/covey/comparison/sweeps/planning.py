"""Expansion of the requested methods and parameter sweep into a list of runs."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.methods import registry
from covey.methods.core import Method, Parameter
from covey.runtime import make_unknown_name_error

MAX_RUNS_PER_DATASET = 1000
TRUE_CLUSTER_COUNT = "true"  # the value of n_clusters that stands for the number of true classes

type NameList = str | Iterable[str]
type SweepOption = bool | NameList | Mapping[str, Any]


@dataclass(frozen=True)
class DistanceMultiple:
    """A multiple of the distance that the method chooses for the data."""

    factor: float


@dataclass(frozen=True, eq=False)
class RunConfig:
    """A method and its parameters, which may include `DistanceMultiple` and `TRUE_CLUSTER_COUNT`."""

    name: str
    method: Method[Any]
    given_params: Mapping[str, Any]
    swept_names: tuple[str, ...]  # the keys of `given_params` that the sweep set


def plan_runs(
    methods: NameList | None, without: NameList, sweep: SweepOption, params: Mapping[str, Any]
) -> list[RunConfig]:
    """The runs for one data set. Each parameter, fixed or swept, goes to the methods that have it."""
    selected_methods = _select_methods(methods, without)
    grid = _to_parameter_grid(sweep)
    _validate_parameter_names(selected_methods, params, grid)
    configs: dict[str, RunConfig] = {}
    for method in selected_methods:
        fixed_params = {
            name: _validate_param_value(method, name, value)
            for name, value in params.items()
            if name in method.parameters
        }
        if sweep is True:
            variations = _list_single_variations(method, fixed_params)
        else:
            variations = _expand_grid(method, grid)
        for swept_params in variations:
            run_name = " ".join([method.name, *format_params(swept_params)])
            # Equal names denote equal runs, except that all arrays are formatted alike.
            has_array = any(isinstance(value, np.ndarray) for value in swept_params.values())
            while has_array and run_name in configs:
                run_name += "'"
            configs[run_name] = RunConfig(run_name, method, fixed_params | swept_params, tuple(swept_params))
    _validate_run_count(len(configs))
    return list(configs.values())


def is_true_cluster_count(value: object) -> bool:
    return isinstance(value, str) and value == TRUE_CLUSTER_COUNT


def format_params(params: Mapping[str, Any]) -> list[str]:
    """Each parameter as "name=value", for run names and table cells."""
    return [f"{name}={_format_param_value(value)}" for name, value in params.items()]


def _format_param_value(value: Any) -> str:
    if isinstance(value, DistanceMultiple):
        return f"{value.factor:g}x"
    if isinstance(value, range):
        return f"{value[0]}..{value[-1]}"
    if isinstance(value, np.ndarray):
        return "array"
    return "auto" if value is None else str(value)


def _select_methods(methods: NameList | None, without: NameList) -> list[Method[Any]]:
    excluded_names = {registry.get_method(name).name for name in _to_name_list(without)}
    requested = _to_name_list(registry.METHODS if methods is None else methods)
    unique_names = dict.fromkeys(registry.get_method(name).name for name in requested)
    selected = [registry.METHODS[name] for name in unique_names if name not in excluded_names]
    if not selected:
        raise InputError(t"No method is left to compare. Name one that {Option('without')} does not list.")
    return selected


def _to_name_list(names: NameList) -> list[str]:
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)


def _to_parameter_grid(sweep: SweepOption) -> Mapping[str, Any]:
    """The values to try for each parameter. None stands for the parameter's usual values."""
    if isinstance(sweep, bool):
        return {}
    if isinstance(sweep, Mapping):
        return sweep
    return dict.fromkeys(_to_name_list(sweep))


def _validate_parameter_names(
    methods: list[Method[Any]], params: Mapping[str, Any], grid: Mapping[str, Any]
) -> None:
    valid_names = dict.fromkeys(name for method in methods for name in method.parameters)
    for name in [*params, *grid]:
        if name not in valid_names:
            raise make_unknown_name_error("parameter of these methods called", name, valid_names)
        if name in params and name in grid:
            raise InputError(t"{Option(name)} is both given and swept. Remove one of the two.")


def _validate_param_value(method: Method[Any], name: str, value: Any) -> Any:
    if name == "n_clusters" and is_true_cluster_count(value):
        return value
    try:
        return method.parameters[name].validate_value(value)
    except InputError as error:
        raise InputError(t"For {method.name}, {error.diagnostic}") from None


def _validate_run_count(n_runs: int) -> None:
    if n_runs > MAX_RUNS_PER_DATASET:
        raise InputError(
            f"The sweep has {n_runs:,} runs, and the limit is {MAX_RUNS_PER_DATASET:,} per data set. "
            "Sweep fewer values."
        )


def _get_usual_values(parameter: Parameter) -> list[Any]:
    return [DistanceMultiple(value) if parameter.is_distance else value for value in parameter.sweep]


def _list_single_variations(method: Method[Any], fixed_params: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The defaults, then each usual value of one parameter at a time."""
    variations = [
        {name: value}
        for name, parameter in method.parameters.items()
        for value in _get_usual_values(parameter)
        if name not in fixed_params and value not in (DistanceMultiple(1), parameter.default)
    ]
    return [{}, *variations]


def _expand_grid(method: Method[Any], grid: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The Cartesian product of the values of those parameters in `grid` that `method` has."""
    values_by_name = {}
    for name, values in grid.items():
        if name not in method.parameters:
            continue
        if values is None:
            if usual_values := _get_usual_values(method.parameters[name]):
                values_by_name[name] = usual_values
            elif not _has_usual_values_in_any_method(name):
                raise InputError(f"{name} has no usual values to sweep. List the values to try.")
        elif isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise InputError(f"A sweep of {name} takes a list of at least one value; got {values!r}.")
        else:
            _validate_run_count(len(values))
            values_by_name[name] = [_validate_param_value(method, name, value) for value in values]
    _validate_run_count(math.prod(map(len, values_by_name.values())))
    return [dict(zip(values_by_name, values, strict=True)) for values in product(*values_by_name.values())]


def _has_usual_values_in_any_method(name: str) -> bool:
    return any(
        name in method.parameters and method.parameters[name].sweep for method in registry.METHODS.values()
    )

"""Method parameters as flags. Parameters of the same name share a flag, which the selected method parses."""

import argparse
import json
from typing import Any

import numpy as np

from covey.exceptions import InputError
from covey.methods.core import Method, Parameter
from covey.methods.registry import METHODS
from covey.rendering.flags import format_flag

METHOD_PARAM_NAMES = tuple(dict.fromkeys(name for method in METHODS.values() for name in method.parameters))

# (metavar, help) of the flags that --help lists. `covey methods NAME` documents the many others.
_VISIBLE_FLAGS = {
    "n_clusters": ("N", "number of clusters; by default chosen from the data"),
    "random_state": ("SEED", "the seed, for randomized methods (default: 0)"),
}


def add_parameter_flags(group: argparse._ActionsContainer) -> None:
    for name, declarations in _group_parameters_by_name().items():
        metavar, help_text = _VISIBLE_FLAGS.get(name, (None, argparse.SUPPRESS))
        if all(is_boolean_flag(parameter) for parameter in declarations.values()):
            group.add_argument(
                format_flag(name), action=argparse.BooleanOptionalAction, help=argparse.SUPPRESS
            )
        else:
            group.add_argument(format_flag(name), metavar=metavar, help=help_text)


def parse_method_params(args: argparse.Namespace, method: Method[Any]) -> dict[str, Any]:
    params = {}
    for name, declarations in _group_parameters_by_name().items():
        raw_value = getattr(args, name)
        if raw_value is None:
            continue
        if method.name not in declarations:
            raise InputError(
                f"{method.name} has no {format_flag(name)}. Leave it out, or add --method with one that has: "
                f"{', '.join(declarations)}."
            )
        parameter = declarations[method.name]
        try:
            params[name] = parse_param_value(parameter, str(raw_value))
        except ValueError:  # InputError or JSONDecodeError
            raise InputError(
                f"{format_flag(name)} must be {parameter.constraint_text}; got {raw_value!r}."
            ) from None
    return params


def is_boolean_flag(parameter: Parameter) -> bool:
    return (
        bool in parameter.allowed_types
        and not parameter.choices
        and {bool, type(None)} >= set(parameter.allowed_types)
    )


def parse_param_value(parameter: Parameter, text: str) -> Any:
    if np.ndarray in parameter.allowed_types and text.startswith("["):
        return parameter.validate_value(json.loads(text))
    return parameter.parse_value(text)


def _group_parameters_by_name() -> dict[str, dict[str, Parameter]]:
    """For each parameter's name, its declaration in each method that has it."""
    declarations: dict[str, dict[str, Parameter]] = {}
    for method in METHODS.values():
        for name, parameter in method.parameters.items():
            declarations.setdefault(name, {})[method.name] = parameter
    return declarations

"""A method's parameters, declared once as the fields of a frozen dataclass.

The annotation gives the type: int, float, bool, a Literal of choices, range, an array, or a union
of those. None in the union means that the value may be left out, to be chosen from the data.
"""

import dataclasses
import math
import numbers
import re
import types
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

from covey.exceptions import InputError
from covey.runtime import make_unknown_name_error


@dataclass(frozen=True)
class Parameter:
    """One declared parameter. `minimum` and `maximum` are allowed values; `above` is not.

    `sweep` lists values worth comparing. With `is_distance` they are multiples of the chosen value,
    and the parameter is in the units of the points.
    """

    name: str
    default: Any
    help: str
    allowed_types: tuple[type, ...] = ()
    choices: tuple[str, ...] = ()
    minimum: float | None = None
    above: float | None = None
    maximum: float | None = None
    sweep: Sequence[Any] = ()
    is_distance: bool = False
    is_points: bool = False  # coordinates in the user's units, such as initial centers

    @property
    def is_tuned(self) -> bool:
        """Whether it affects the clusters, so that the summary reports its selected value."""
        return bool(len(self.sweep)) or self.is_distance or self.name == "n_clusters"

    @property
    def constraint_text(self) -> str:
        """The allowed values, as a phrase for error messages and the reference."""
        bounds = {"at least": self.minimum, "above": self.above, "at most": self.maximum}
        limits = " and ".join(f"{word} {bound:g}" for word, bound in bounds.items() if bound is not None)
        if self.minimum is not None or (self.above is None and self.maximum is not None):
            limits = f"of {limits}"
        descriptions: dict[type, str] = {
            int: f"a whole number {limits}".strip(),
            float: f"a number {limits}".strip(),
            bool: "true or false",
            range: "a range such as 2..10",
            np.ndarray: "an array",
        }
        if float in self.allowed_types:
            del descriptions[int]
        phrases = [descriptions[allowed] for allowed in self.allowed_types if allowed in descriptions]
        return " or ".join([*map(repr, self.choices), *phrases])

    def validate_value(self, value: Any) -> Any:
        """Convert `value` to its declared type, or raise an InputError that lists the allowed values."""
        if type(value) is int and int in self.allowed_types and self._is_within_bounds(value):
            return value  # fast path for the most common case
        is_text, is_bool = isinstance(value, str), isinstance(value, bool | np.bool_)
        if is_text and value in self.choices:
            return value
        if (value is None or (is_text and value == "auto")) and types.NoneType in self.allowed_types:
            return None
        if is_bool and bool in self.allowed_types:
            return bool(value)
        if isinstance(value, numbers.Real) and not is_bool and self._is_within_bounds(float(value)):
            if int in self.allowed_types and float(value).is_integer():
                return int(value)  # type: ignore[call-overload]
            if float in self.allowed_types:
                return float(value)
        if (
            isinstance(value, range)
            and range in self.allowed_types
            and value
            and self._is_within_bounds(value[0], value[-1])
        ):
            return value
        if np.ndarray in self.allowed_types and not is_text and np.ndim(value) > 0:
            return np.array(value, dtype=np.float64, order="C")
        raise InputError(f"{self.name} must be {self.constraint_text}; got {value!r}.")

    def parse_value(self, text: str) -> Any:
        """Parse and validate a command-line value. A range is written 2..10 and includes both ends."""
        if match := re.fullmatch(r"(\d+)(?:\.\.|-|:)(\d+)", text):
            return self.validate_value(range(int(match[1]), int(match[2]) + 1))
        if text.lower() in ("true", "false"):
            return self.validate_value(text.lower() == "true")
        try:
            number = float(text)
        except ValueError:
            return self.validate_value(text)
        return self.validate_value(int(text) if text.lstrip("-").isdecimal() else number)

    def _is_within_bounds(self, *values: float) -> bool:
        low, high = min(values), max(values)
        return (
            math.isfinite(low)
            and (self.minimum is None or low >= self.minimum)
            and (self.above is None or low > self.above)
            and (self.maximum is None or high <= self.maximum)
        )


def declare_parameter(default: Any, help: str, **constraints: Any) -> Any:
    """Declare a dataclass field as a parameter. `constraints` are fields of `Parameter`."""
    return dataclasses.field(default=default, metadata={"help": help, **constraints})


def declare_seed_parameter() -> Any:
    return declare_parameter(0, "the seed of the random draws", minimum=0)


@cache
def get_declared_parameters(params: type) -> dict[str, Parameter]:
    hints = typing.get_type_hints(params)
    parameters = {}
    for field in dataclasses.fields(params):
        options = _flatten_union(hints[field.name])
        literals = [option for option in options if typing.get_origin(option) is Literal]
        allowed_types = tuple(_get_runtime_class(option) for option in options if option not in literals)
        choices = tuple(choice for literal in literals for choice in typing.get_args(literal))
        parameters[field.name] = Parameter(
            field.name, field.default, allowed_types=allowed_types, choices=choices, **field.metadata
        )
    return parameters


def _flatten_union(hint: Any) -> list[Any]:
    """The members of a union, with `type` aliases resolved. Any other annotation is its own only member."""
    if isinstance(hint, typing.TypeAliasType):
        return _flatten_union(hint.__value__)
    if typing.get_origin(hint) is typing.Union:
        return [member for argument in typing.get_args(hint) for member in _flatten_union(argument)]
    return [hint]


def _get_runtime_class(hint: Any) -> Any:
    origin = typing.get_origin(hint) or hint
    return (
        _get_runtime_class(origin.__value__) if hasattr(origin, "__value__") else origin
    )  # NumPy 2.5's NDArray


def validate_parameters(
    parameters: Mapping[str, Parameter], given: Mapping[str, Any], owner: str
) -> dict[str, Any]:
    for name in given:
        if name not in parameters:
            raise make_unknown_name_error(f"{owner} parameter", name, parameters)
    return {name: parameters[name].validate_value(value) for name, value in given.items()}

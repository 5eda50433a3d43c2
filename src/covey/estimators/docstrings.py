"""Generate the parts of an estimator's docstring that follow from its method or are common to all."""

import inspect
import textwrap
from annotationlib import Format, get_annotations
from collections.abc import Mapping
from typing import Any

from covey.methods.core import Method

_LINE_WIDTH = 100
_ATTRIBUTES_HEADING = "Attributes\n----------\n"
_COMMON_ATTRIBUTES = """\
labels_ : ndarray of shape (n_samples,)
    The cluster of each row, or -1 for noise.
n_clusters_ : int
    The number of clusters found.
confidence_ : ndarray of shape (n_samples,)
    The confidence of each label, from 0 to 1.
params_ : dict
    The method's parameters, including those selected from the data.
"""
_COMMON_PARAMETERS = {
    "random_state": "the random seed or generator; None uses a fixed seed",
    "n_jobs": "the number of threads; None uses all cores",
    "verbose": "whether to print progress",
    "init": "'k-means++', 'random', an array of centers, or a function of (X, n_clusters, random_state)",
    "metric": "the distance metric",
    "metric_params": "additional arguments of the metric, as in scikit-learn",
    "p": "the exponent of the Minkowski metric",
}
_TYPE_DESCRIPTIONS = {
    "Auto": "'auto'",
    "NClusters": "int | range | 'auto'",
    "Seed": "int | RandomState | Generator | None",
    "CenterInit": "str | ArrayLike | callable",
    "ChainInit": "str",
    "CovarianceType": "str",
    "InitMethod": "str",
}


def build_docstring(estimator_class: type, method: Method[Any], overrides: Mapping[str, str]) -> str:
    """Insert a Parameters section and the common attributes at the docstring's Attributes heading.

    A parameter is described by `overrides`, else by the common descriptions, else by `method`.
    """
    descriptions = {name: parameter.help for name, parameter in method.parameters.items()}
    descriptions |= {**_COMMON_PARAMETERS, **overrides}
    annotations: dict[str, str] = {}
    for base in reversed(estimator_class.__mro__):
        annotations |= get_annotations(base, format=Format.STRING)
    parameters = "".join(
        _format_parameter(name, annotations[name], parameter.default, descriptions[name])
        for name, parameter in inspect.signature(estimator_class).parameters.items()
    )
    summary, _, remainder = inspect.cleandoc(estimator_class.__doc__ or "").partition(_ATTRIBUTES_HEADING)
    return (
        f"{summary}Parameters\n----------\n{parameters}\n{_ATTRIBUTES_HEADING}{_COMMON_ATTRIBUTES}{remainder}"
    )


def _format_parameter(name: str, annotation: str, default: object, description: str) -> str:
    types = " | ".join(_TYPE_DESCRIPTIONS.get(part, part) for part in annotation.split(" | "))
    sentence = f"{description[:1].upper()}{description[1:].rstrip('.')}."
    body = textwrap.fill(sentence, _LINE_WIDTH, initial_indent="    ", subsequent_indent="    ")
    return f"{name} : {types}, default={default!r}\n{body}\n"

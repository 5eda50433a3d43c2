"""Pointing from another library's name for a method to the method and option that match it."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from string.templatelib import Template
from typing import NamedTuple

from covey.diagnostics import Option

_GENERIC_SUFFIX = re.compile(r"(clustering|cluster|algorithm|method|models?|communities)+$")


class _Suggestion(NamedTuple):
    method: str
    option: Option | None = None
    is_equivalent: bool = True  # False for a related algorithm


_LINKAGE_NAMES = {
    "ward": ("ward", "wards", "wardd2"),
    "single": ("single", "slink"),
    "average": ("average", "upgma"),
    "complete": ("complete",),
}
# The names are normalized, and have no generic suffix.
_NAMES_BY_SUGGESTION = {
    **{
        _Suggestion("agglomerative", Option("linkage", linkage)): " ".join(
            f"{name} {name}link {name}linkage" for name in names
        )
        for linkage, names in _LINKAGE_NAMES.items()
    },
    _Suggestion("agglomerative"): "hierarchical hierarchy hclust hac agnes linkage dendrogram",
    _Suggestion("divisive"): "pddp",
    _Suggestion("divisive", is_equivalent=False): "diana bisectingkmeans",
    _Suggestion("gmm"): "gaussianmixture mixtureofgaussians mixture em expectationmaximization mclust",
    _Suggestion("dirichlet-process"): "dpgmm dpmm dp",
    _Suggestion("dirichlet-process", is_equivalent=False): "bayesiangaussianmixture",
    _Suggestion("kmeans"): "lloyd kmeansplusplus",
    _Suggestion("kmedoids"): "pam fastpam fasterpam",
    _Suggestion("kmedoids", is_equivalent=False): "clara clarans kmedians",
    _Suggestion("latent-class"): "lca lpa latentclassanalysis latentprofile latentprofileanalysis",
    _Suggestion("latent-class", is_equivalent=False): "kmodes kprototypes",
    _Suggestion("minibatch-kmeans"): "minibatch",
    _Suggestion("minibatch-kmeans", is_equivalent=False): "birch",
    _Suggestion("gmm", is_equivalent=False): "fuzzycmeans cmeans",
    _Suggestion("hdbscan", is_equivalent=False): "optics",
    _Suggestion("affinity-propagation"): "ap",
    _Suggestion("leiden", is_equivalent=False): "modularity infomap walktrap labelpropagation",
}
_SUGGESTIONS = {
    name: suggestion for suggestion, names in _NAMES_BY_SUGGESTION.items() for name in names.split()
}


def normalize_method_name(name: str) -> str:
    """Lower case, without punctuation and spaces."""
    return "".join(filter(str.isalnum, name.lower()))


def suggest_method(name: str, method_names: Collection[str]) -> Template | None:
    """A sentence that names the method and option to use in place of `name`, if one is known."""
    suggestions = _SUGGESTIONS | {
        normalize_method_name(method): _Suggestion(method) for method in method_names
    }
    key = _GENERIC_SUFFIX.sub("", normalize_method_name(name))
    if not (matches := get_close_matches(key, suggestions, n=1, cutoff=0.85)):
        return None
    method, option, is_equivalent = suggestions[matches[0]]
    if key != matches[0] and normalize_method_name(method) == matches[0]:
        return None  # a misspelled method gets the general error, which lists them all
    if not is_equivalent:
        return t"The most similar is {Option('method', method)}."
    if option is None:
        return t"Use {Option('method', method)}."
    return t"Use {Option('method', method)} with {option}."

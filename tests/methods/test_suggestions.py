import pytest

import covey
from covey.cli.dispatch import main
from covey.methods.registry import get_method
from covey.methods.suggestions import _SUGGESTIONS


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ward", 'Use method="agglomerative" with linkage="ward"'),
        ("Ward's method", 'linkage="ward"'),
        ("single linkage", 'Use method="agglomerative" with linkage="single"'),
        ("complete-link", 'linkage="complete"'),
        ("AgglomerativeClustering", 'Use method="agglomerative".'),
        ("hierarchial", 'Use method="agglomerative".'),
        ("GaussianMixture", 'Use method="gmm"'),
        ("gaussian mixture model", 'Use method="gmm"'),
        ("BayesianGaussianMixture", 'method="dirichlet-process"'),
        ("SpectralClustering", 'Use method="spectral"'),
        ("OPTICS", 'The most similar is method="hdbscan"'),
        ("kmean", "Did you mean 'kmeans'"),
        ("zebra", "Choose from: auto"),
        ("clustering", "Choose from: auto"),
    ],
)
def test_near_miss_names_the_method_and_option(name, expected):
    with pytest.raises(covey.InputError) as error:
        covey.cluster([1, 2, 3], name)
    assert expected in str(error.value)


@pytest.mark.parametrize("name", ["KMeans", "k_means", "k-means"])
def test_letter_case_and_punctuation_are_ignored(name):
    assert get_method(name).name == "kmeans"


def test_every_suggestion_is_valid():
    for method, option, _ in set(_SUGGESTIONS.values()):
        params = {option.name: option.value} if option else {}
        validated = get_method(method).validate_params(params)
        assert all(getattr(validated, name) == value for name, value in params.items())


def test_command_line_spells_the_suggestion_as_flags(capsys):
    assert main(["cluster", "rows.csv", "--method", "ward"]) == 2
    assert "--method agglomerative with --linkage ward" in capsys.readouterr().err

import numpy as np
import pytest

import covey
from covey.methods.core.small_clusters import find_small_clusters
from covey.metrics import adjusted_rand
from covey.stats.sample import Sample

CENTERS = np.array([(0, 0, 0), (10, 0, 5), (0, 10, 8), (10, 10, -4)])


def make_weighted_clusters(sizes, seed):
    """Return coordinates, cluster labels and populations."""
    rng, truth = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    return CENTERS[truth] + 0.7 * rng.normal(size=(len(truth), 3)), truth, rng.lognormal(13, 1.2, len(truth))


@pytest.mark.parametrize("method", ["dbscan", "hdbscan", "density-peaks", "mean-shift", "isosplit"])
@pytest.mark.parametrize("sizes", [(3, 5, 10), (5, 5, 5, 5), (8, 12, 14, 16)])
@pytest.mark.parametrize("seed", range(3))
def test_regions_weighted_by_population_give_their_groups(method, sizes, seed):
    rows, truth, populations = make_weighted_clusters(sizes, seed)
    result = covey.cluster(rows, method, sample_weight=populations.round())
    assert adjusted_rand(result.labels, truth) == 1 and result.labels.min() == 0
    refitted = covey.cluster(rows, method, sample_weight=populations.round(), **result.params)
    if method != "density-peaks":
        assert np.array_equal(refitted.labels, result.labels)


@pytest.mark.parametrize("method", ["dbscan", "hdbscan"])
def test_a_light_row_far_from_the_groups_is_noise(method):
    rows, truth, populations = make_weighted_clusters((6, 6, 6), 0)
    weights = np.append(populations, populations.min())
    labels = covey.cluster(np.vstack([rows, (40, 40, 40)]), method, sample_weight=weights).labels
    assert labels[-1] == -1 and adjusted_rand(labels[:-1], truth) == 1


@pytest.mark.parametrize("n", [12, 30])
def test_single_gaussian_rarely_has_small_clusters(n):
    clouds = np.random.default_rng(0).normal(size=(100, n, 2))
    assert sum(find_small_clusters(Sample.from_rows(cloud)) is not None for cloud in clouds) <= 2


@pytest.mark.parametrize(("method", "plot_name"), [("hdbscan", "curve"), ("isosplit", "dip")])
def test_small_clusters_support_method_specific_plots(method, plot_name):
    assert covey.cluster(make_weighted_clusters((12, 14), 0)[0], method).plot(plot_name).axes


def test_random_gaps_in_one_dimension_rarely_form_clusters():
    rng = np.random.default_rng(0)
    assert (
        sum(find_small_clusters(Sample.from_rows(rng.normal(size=(10, 1)))) is not None for _ in range(300))
        <= 6
    )

import numpy as np
import pytest
from scipy.cluster import hierarchy as scipy_hierarchy

from covey.methods.core import LinkageTree
from covey.metrics import adjusted_rand
from covey.plots import plot_dendrogram
from covey.spatial.mst import compute_mst

POINTS = np.random.default_rng(0).standard_normal((200, 2))


def build_single_linkage(points):
    return LinkageTree.from_edges(*compute_mst(points), np.ones(len(points)))


def test_mst_matches_scipy_single_linkage():
    np.testing.assert_allclose(
        build_single_linkage(POINTS).to_linkage_matrix(), scipy_hierarchy.linkage(POINTS)
    )


@pytest.mark.parametrize("count", [1, 2, 17, 200])
def test_cuts_match_scipy(count):
    tree = build_single_linkage(POINTS)
    expected = scipy_hierarchy.fcluster(tree.to_linkage_matrix(), count, "maxclust")
    assert adjusted_rand(tree.label_leaves(tree.get_cluster_roots(count)), expected) == 1
    assert tree.count_clusters_at(np.append(0, tree.heights)[200 - count]) == count


def test_duplicate_rows_merge_first_and_unassigned_rows_last():
    leaf_of_row = np.random.default_rng(0).permutation(np.r_[np.arange(200), np.arange(50), -1])
    matrix, is_assigned = (
        build_single_linkage(POINTS).expand_to_rows(leaf_of_row).to_linkage_matrix(),
        leaf_of_row >= 0,
    )
    assert scipy_hierarchy.is_valid_linkage(matrix) and matrix[-1, 0] == np.flatnonzero(~is_assigned)[0]
    distances = scipy_hierarchy.cophenet(matrix)[np.outer(is_assigned, is_assigned)[np.triu_indices(251, 1)]]
    np.testing.assert_allclose(
        distances, scipy_hierarchy.cophenet(scipy_hierarchy.linkage(POINTS[leaf_of_row[is_assigned]]))
    )


@pytest.mark.parametrize(("n", "branches"), [(1, 1), (7, 7), (3000, 25)])
def test_a_dendrogram_of_any_depth_shows_few_branches_and_every_row(n, branches):
    tree = LinkageTree.from_edges(np.arange(n - 1), np.arange(1, n), 2.0 * np.arange(n - 1) + 1, np.ones(n))
    axes = plot_dendrogram(tree, tree.label_leaves(tree.get_cluster_roots(min(n, 3)))).axes[0]
    names = [int(text.get_text().replace(",", "")) for text in axes.get_xticklabels()]
    assert len(names) == branches and (sorted(names) == list(range(n)) if n == branches else sum(names) == n)

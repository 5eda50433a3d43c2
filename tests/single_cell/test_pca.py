import anndata
import numpy as np
import pytest
import scipy.sparse
from single_cell.synthetic_counts import generate_anndata, log_normalize, write_10x_h5

from covey.runtime import use_threads
from covey.single_cell import gene_selection, read_expression_matrix
from covey.single_cell.count_statistics import ValueType, compute_count_statistics
from covey.single_cell.markers import find_marker_genes
from covey.single_cell.pca import reduce_cells


def read_and_reduce(data, **options):
    return reduce_cells(read_expression_matrix(data), **options)


def test_points_are_principal_components_of_scaled_log_counts():
    adata = generate_anndata(2300, 120)
    reduced = read_and_reduce(adata, n_components=5)
    values = log_normalize(adata.X)[:, reduced.count_preprocessor.selected_genes]
    scaled = values / np.sqrt(values.var(axis=0) + values.var(axis=0).mean())
    left, singular_values, _ = np.linalg.svd(scaled - scaled.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(np.abs(reduced.points), np.abs(left * singular_values)[:, :5], atol=1e-3)


def test_thread_count_and_format_give_identical_points_and_input_is_unchanged(tmp_path):
    adata = generate_anndata(4200, 60)
    with use_threads(1):
        expected = read_and_reduce(adata).points
    with use_threads(3):
        np.testing.assert_array_equal(
            read_and_reduce(write_10x_h5(adata, tmp_path / "a.h5")).points, expected
        )
    assert not (adata.X != generate_anndata(4200, 60).X).nnz


def test_normalized_values_are_not_normalized_again():
    adata = generate_anndata()
    from_counts = read_and_reduce(adata, n_components=3)
    adata.X = log_normalize(adata.X)
    from_logs = read_and_reduce(adata, n_components=3)
    assert (from_counts.count_preprocessor.value_type, from_logs.count_preprocessor.value_type) == (
        ValueType.COUNTS,
        ValueType.LOG_TRANSFORMED,
    )
    np.testing.assert_allclose(from_logs.points, from_counts.points, atol=1e-3)
    adata.X = adata.X - adata.X.mean(axis=0)
    assert (
        read_and_reduce(adata).count_preprocessor.value_type is ValueType.SCALED
        and (read_and_reduce(adata).count_preprocessor.scales == 1).all()
    )


def test_per_cell_fractions_are_classified_as_counts():
    counts = generate_anndata().X.toarray()
    reduced = read_and_reduce(anndata.AnnData(counts / counts.sum(axis=1, keepdims=True)))
    assert reduced.count_preprocessor.value_type is ValueType.COUNTS and reduced.usable_mask.all()


def test_value_type_is_inferred_from_all_blocks():
    values = np.zeros((2100, 4))
    values[-1] = 0.5
    statistics = compute_count_statistics(
        read_expression_matrix(anndata.AnnData(values)), np.ones(4, dtype=bool)
    )
    assert statistics.value_type is ValueType.LOG_TRANSFORMED
    assert statistics.cell_totals[-1] == pytest.approx(4 * np.expm1(0.5))


def test_differentially_expressed_genes_are_selected_over_abundant_genes(monkeypatch):
    monkeypatch.setattr(gene_selection, "MAX_VARIABLE_GENES", 30)
    rng = np.random.default_rng(0)
    rates = np.geomspace(0.2, 30, 600) * rng.lognormal(0, 0.5, (500, 1))
    rates[:100, 10::20] *= 8
    selected = read_and_reduce(anndata.AnnData(rng.poisson(rates))).count_preprocessor.selected_genes
    assert selected.tolist() == list(range(10, 600, 20))


def test_genes_can_be_flagged_requested_and_excluded():
    adata = generate_anndata()
    adata.var["highly_variable"] = np.asarray(adata.X.sum(axis=0)).ravel() > 500
    flagged = np.flatnonzero(adata.var["highly_variable"]).tolist()
    assert (
        read_and_reduce(adata, exclude=f"gene{flagged[0]}").count_preprocessor.selected_genes.tolist()
        == flagged[1:]
    )
    assert read_and_reduce(
        adata, columns=["gene7", 3, *flagged[-1:]]
    ).count_preprocessor.selected_genes.tolist() == [
        3,
        7,
        flagged[-1],
    ]
    with pytest.raises(ValueError, match="no gene 'Gene7'"):
        read_and_reduce(adata, columns=["Gene7"])


def test_antibody_counts_are_ignored(tmp_path):
    adata = generate_anndata()
    counts = adata.X.toarray()
    counts[:, -2:] = np.random.default_rng(0).integers(0, 50_000, (300, 2))
    adata.X = scipy.sparse.csr_array(counts)
    feature_types = ["Gene Expression"] * 398 + ["Antibody Capture"] * 2
    reduced = read_and_reduce(write_10x_h5(adata, tmp_path / "a.h5", feature_types=feature_types))
    np.testing.assert_allclose(reduced.points, read_and_reduce(adata[:, :-2]).points, atol=1e-6)


def test_majority_of_empty_droplets_does_not_affect_the_fit():
    counts = generate_anndata().X.toarray()
    droplets = np.random.default_rng(0).poisson(0.004, (3000, 400))
    reduced = read_and_reduce(
        anndata.AnnData(np.vstack([droplets, counts])), columns=range(400), n_components=3
    )
    assert reduced.usable_mask.tolist() == [False] * 3000 + [True] * 300
    expected = read_and_reduce(generate_anndata(), columns=range(400), n_components=3)
    np.testing.assert_allclose(reduced.points, expected.points, atol=1e-6)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_value_is_reported_with_gene_and_cell(value):
    adata = generate_anndata()
    adata.X = adata.X.toarray()
    adata.X[17, 5] = value
    with pytest.raises(ValueError, match="gene gene5 in the cell cell17"):
        read_and_reduce(adata)


@pytest.mark.parametrize("values", [np.zeros((5, 4)), np.ones((1, 4)), np.ones((0, 4)), np.ones((4, 0))])
def test_too_few_cells_or_genes_are_rejected(values):
    with pytest.raises(ValueError, match=r"fewer than two cells|has no"):
        read_and_reduce(anndata.AnnData(values))


def test_markers_are_the_upregulated_genes_and_random_labels_have_none():
    rng = np.random.default_rng(0)
    rates, labels = np.full((600, 200), 2.0), np.arange(600) % 3
    rates[labels == 1, 7], rates[labels == 1, 9] = 20, 6
    reduced = read_and_reduce(anndata.AnnData(rng.poisson(rates)))
    first, second = [marker for marker in find_marker_genes(reduced, labels) if marker.cluster == 1]
    assert (first.gene, second.gene) == ("7", "9") and first.mean > first.rest_mean
    assert not list(find_marker_genes(reduced, rng.integers(0, 2, 600)))

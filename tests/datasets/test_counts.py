import anndata
import numpy as np
import pytest

from covey.datasets import cell_counts


def test_default_counts_are_deep_overdispersed_and_imbalanced():
    data = cell_counts(2000)
    counts = data.to_anndata().X
    assert counts.shape == (2000, 30_000) and np.diff(counts.indptr).min() >= 500
    sizes, totals = np.bincount(data.labels), counts.sum(axis=1)
    assert len(sizes) == 20 and (np.diff(sizes) <= 0).all() and sizes[-1] < sizes[0] / 50
    assert totals.max() > 3 * totals.min()
    type_counts = counts[data.labels == 0][:, :3000].toarray()
    is_expressed = type_counts.mean(axis=0) > 0.05
    assert np.median(type_counts.var(axis=0)[is_expressed] / type_counts.mean(axis=0)[is_expressed]) > 1.5


def test_file_matches_memory_and_depends_on_seed(tmp_path):
    data = cell_counts(2100, 100, 3, depth=50)
    data.write(tmp_path / "a.h5ad")
    stored = anndata.read_h5ad(tmp_path / "a.h5ad")
    np.testing.assert_array_equal(stored.X.toarray(), data.to_anndata().X.toarray())
    np.testing.assert_array_equal(stored.obs["truth"].astype(int), data.labels)
    reseeded = cell_counts(2100, 100, 3, depth=50, random_state=1).to_anndata()
    assert not np.array_equal(reseeded.X.toarray(), stored.X.toarray())


def test_sizes_are_validated():
    with pytest.raises(ValueError, match="n_genes must be a whole number from 1 to 65,536"):
        cell_counts(10, 100_000)

"""Latent class analysis against a direct computation, and on planted classes."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import multivariate_normal, norm

import covey
from benchmarks.mixed_tables import make_mixed_table
from covey.methods.latent_class.variables import VariableLayout
from covey.metrics import adjusted_rand


def make_rows(n_rows=900, missing_fraction=0.0):
    """Two numeric columns and four of category codes, and the three classes that generated them."""
    rng = np.random.default_rng(0)
    truth = rng.choice(3, n_rows, p=[0.5, 0.3, 0.2])
    numeric = np.array([[0, 0], [3, 0], [0, 3]])[truth] + rng.standard_normal((n_rows, 2))
    codes = np.where(rng.random((n_rows, 4)) < 0.7, truth[:, None], rng.integers(0, 3, (n_rows, 4)))
    rows = np.column_stack([numeric, codes])
    rows[rng.random(rows.shape) < missing_fraction] = np.nan
    return rows, truth


def to_table(rows):
    table = pl.DataFrame(
        rows, schema=["height", "mass", "color", "coat", "diet", "habitat"], nan_to_null=True
    )
    names = {0.0: "amber", 1.0: "blue", 2.0: "coral"}
    return table.with_columns(pl.col(table.columns[2:]).replace_strict(names, return_dtype=pl.String))


def test_posterior_and_likelihood_match_direct_computation():
    rows, _ = make_rows(missing_fraction=0.2)
    model = covey.LatentClass(3, categorical_features=[2, 3, 4, 5], tol=1e-10).fit(rows)
    predictor = model._fitted_predictor
    deviations = np.sqrt(predictor.variances[np.argsort(predictor.labels)])
    densities = norm.pdf(rows[:, None, :2], model.means_[:, :2], deviations)
    joint = model.weights_ * np.nanprod(densities, axis=2)
    for column, probabilities in zip(rows.T[2:], np.split(model.means_[:, 2:], 4, axis=1), strict=True):
        is_observed = ~np.isnan(column)
        joint[is_observed] *= probabilities.T[column[is_observed].astype(int)]
    memberships = joint / joint.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_proba(rows), memberships, atol=1e-9)
    np.testing.assert_allclose(model.score_samples(rows), np.log(joint.sum(axis=1)), atol=1e-9)

    # At convergence, the parameters are the posterior-weighted statistics of the observed values.
    for column in (0, 1):
        is_observed = ~np.isnan(rows[:, column])
        masses = memberships[is_observed]
        expected = rows[is_observed, column] @ masses / masses.sum(axis=0)
        np.testing.assert_allclose(model.means_[:, column], expected, atol=0.01)
    masses = memberships[~np.isnan(rows[:, 2])]
    expected = memberships[rows[:, 2] == 0].sum(axis=0) / masses.sum(axis=0)
    np.testing.assert_allclose(model.means_[:, 2], expected, atol=0.01)


def test_table_with_missing_values_is_fitted_and_predicted_without_imputation(tmp_path):
    rows, truth = make_rows(missing_fraction=0.15)
    table = to_table(rows)
    result = covey.cluster(table, "latent-class")
    assert result.n_clusters == 3 and adjusted_rand(truth, result.labels) > 0.85
    model = covey.LatentClass(3, categorical_features=[2, 3, 4, 5]).fit(rows)
    np.testing.assert_allclose(result.memberships, model.predict_proba(rows), atol=0.03)
    result.save(tmp_path / "model.covey")
    np.testing.assert_allclose(
        covey.load(tmp_path / "model.covey").assign(table).memberships, result.memberships, atol=1e-12
    )


def test_unseen_level_counts_as_missing():
    table = to_table(make_rows()[0])
    result = covey.cluster(table, "latent-class", n_clusters=3)
    unseen, missing = (table.with_columns(color=pl.lit(value, pl.String)) for value in ("pink", None))
    np.testing.assert_allclose(result.assign(unseen).memberships, result.assign(missing).memberships)


def test_repeated_patterns_of_binary_items_count_as_evidence():
    rng = np.random.default_rng(0)
    truth = rng.random(2000) < 0.3
    items = rng.random((2000, 4)) < np.where(truth, 0.85, 0.2)[:, None]
    result = covey.cluster(items.astype(float), "latent-class")
    np.testing.assert_allclose(result.centers, [[0.2] * 4, [0.85] * 4], atol=0.07)


def test_correlation_within_classes_adds_no_class():
    rng = np.random.default_rng(0)
    points = rng.standard_normal((1000, 1)) + 0.4 * rng.standard_normal((1000, 3))
    points[:400, 0] += 15
    assert covey.cluster(points, "latent-class").n_clusters == 2


def test_correlated_likelihood_is_the_marginal_density_of_the_observed_values():
    table, _ = make_mixed_table(2, 4, 0, 600, separation=4, correlation=0.6, missing_fraction=0.2)
    rows = table.dropna(how="all").to_numpy()
    model = covey.LatentClass(2, random_state=0).fit(rows)
    predictor = model._fitted_predictor
    assert predictor.correlations.min() > 0.3
    deviations = np.sqrt(predictor.variances)
    covariances = predictor.correlations * deviations[:, :, None] * deviations[:, None, :]
    for row, score in zip(rows[:40], model.score_samples(rows[:40]), strict=True):
        is_observed = ~np.isnan(row)
        densities = [
            multivariate_normal.pdf(
                row[is_observed], mean[is_observed], covariance[is_observed][:, is_observed]
            )
            for mean, covariance in zip(predictor.means, covariances, strict=True)
        ]
        assert score == pytest.approx(np.log(predictor.weights @ densities))


def test_correlated_classes_are_recovered_and_saved(tmp_path):
    table, truth = make_mixed_table(4, 6, 3, 800, correlation=0.6, separation=1.2)
    result = covey.cluster(table, "latent-class", n_clusters=4)
    assert adjusted_rand(truth, result.labels) > 0.9
    result.save(tmp_path / "model.covey")
    loaded = covey.load(tmp_path / "model.covey")
    np.testing.assert_allclose(loaded.assign(table).memberships, result.memberships, atol=1e-12)


def test_layout_groups_one_hot_features():
    codes = np.arange(12) % 3
    points = np.column_stack([np.arange(12), np.arange(12) < 5, np.ones(12), 0.7 * np.eye(3)[codes]])
    layout = VariableLayout.from_points(points)
    assert layout.numeric_features.tolist() == [0]
    assert layout.level_variables.tolist() == [0, 0, 1, 1, 1]
    assert np.array_equal(layout.encode_points(points).levels[1], codes + 2)


def test_feature_index_out_of_bounds_is_invalid():
    predictor = covey.cluster(make_rows()[0][:, :2], "latent-class", n_clusters=2).model.fit.predictor
    assert predictor.has_valid_shapes(2)
    assert not replace(predictor, numeric_features=np.array([0, 2])).has_valid_shapes(2)
    assert not replace(predictor, correlations=np.eye(3)).has_valid_shapes(2)
    assert not replace(predictor, correlations=np.ones((2, 2))).has_valid_shapes(2)


@pytest.mark.parametrize("indices", [[6], [2, 2], ["color"], [-1]], ids=str)
def test_invalid_categorical_features_are_rejected(indices):
    with pytest.raises(covey.InputError, match="distinct column indices from 0 to 5"):
        covey.LatentClass(2, categorical_features=indices).fit(make_rows(30)[0])

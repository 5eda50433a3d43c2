import numpy as np
import polars as pl
import pytest
from scipy import sparse

import covey
from covey.profiling import trait_selection


@pytest.fixture
def birds():
    """Three species, of 60, 40 and 20 rows, in columns of different units."""
    rng = np.random.default_rng(0)
    species = np.repeat([0, 1, 2], [60, 40, 20])
    return pl.DataFrame(
        {
            "id": np.arange(120),
            "wing": rng.normal(np.array([20, 30, 40])[species], 0.8),
            "mass": rng.normal(np.array([3000, 5000, 3000])[species], 100),
            "island": np.array(["Skye", "Mull", "Iona"])[species],
            "seen": pl.Series(np.array([19000, 19200, 19400])[species] + rng.integers(0, 9, 120)).cast(
                pl.Date
            ),
            "ringer": rng.choice(["Ann", "Bo"], 120),
        }
    )


def fit_three_clusters(data, **options):
    return covey.cluster(data, "kmeans", n_clusters=3, **options)


def get_levels(result, column):
    return result.profile().filter(column=column)["level"].to_list()


def test_profile_lists_only_informative_columns(birds):
    result = fit_three_clusters(birds)
    assert get_levels(result, "wing") == ["low", "middling", "high"]
    assert get_levels(result, "island") == ["Skye", "Mull", "Iona"]
    assert get_levels(result, "ringer") == get_levels(result, "id") == []
    mass_trait = result.profile().filter(cluster=1, column="mass").row(0, named=True)
    assert (mass_trait["value"], mass_trait["strength"]) == pytest.approx(
        (birds["mass"][60:100].median(), 1), rel=0.01
    )


def test_summary_reports_sizes_traits_and_preprocessing(birds):
    text = str(fit_three_clusters(birds))
    for fragment in ("Cluster 1: 40 rows (33%)", "island = Mull (100% vs 0%)", "early seen (2022-01-1"):
        assert fragment in text
    for fragment in ("Used 2 columns: wing and mass (columns=", "id (a counter)", "scale="):
        assert fragment in text


def test_counter_is_not_profiled_when_columns_are_selected(birds):
    assert set(fit_three_clusters(birds, columns="wing").profile()["column"]) == {
        "wing",
        "mass",
        "island",
        "seen",
    }


def test_ratings_use_means_and_answers_use_shares():
    table = pl.DataFrame(
        {"taste": [1, 1, 2, 5, 5, 4] * 10, "again": ["No", "no", "no", "yes", "yes", "yes"] * 10}
    )
    text = str(covey.cluster(table, "kmeans", n_clusters=2))
    assert "high taste (mean 4.67 vs 1.33)" in text
    assert "again = No (100% vs 0%)" in text


def test_named_rows_are_listed_as_examples():
    table = pl.DataFrame({"town": ["Ayr", "Ely", "Rye", "Bath", "Hull"], "rain": [1.1, 1.2, 1.4, 9.1, 9.3]})
    text = str(covey.cluster(table, "kmeans", n_clusters=2))
    assert "Rows: Bath and Hull." in text.replace("Hull and Bath", "Bath and Hull")


def test_single_cluster_has_no_profile(birds):
    result = covey.cluster(birds, "kmeans", n_clusters=1)
    assert str(result).startswith("Found only one cluster")
    assert "n_clusters=1" not in str(result)
    assert result.profile().is_empty()


def test_summary_of_many_clusters_and_columns_is_truncated(monkeypatch):
    monkeypatch.setattr(trait_selection, "MAX_PROFILED_CLUSTERS", 50)
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(300, 40)))
    result = covey.cluster(table, "kmeans", n_clusters=100)
    assert len(str(result).splitlines()) < 50
    assert "90 smaller clusters" in str(result)
    assert result.profile()["cluster"].max() == 49


def test_informative_columns_are_found_in_wide_matrix():
    counts = sparse.random_array((200, 3000), density=0.01, rng=0).tolil()
    counts[:120, 1234], counts[120:, 2345] = 30, 30
    top_traits = covey.cluster(counts, "kmeans", n_clusters=2).profile().filter(cluster=0).head(2)
    assert set(top_traits.select("column", "level").rows()) == {("x1235", "high"), ("x2346", "low")}


def test_subsampling_keeps_small_cluster_and_reweights_others(monkeypatch):
    monkeypatch.setattr(trait_selection, "_MAX_SORTED_VALUES", 3000)
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(0, 1, 30_000), rng.normal(50, 1, 3000), rng.normal(900, 1, 21)])
    small_cluster_trait = fit_three_clusters(values, init=[[0], [50], [900]]).profile().row(-1, named=True)
    assert small_cluster_trait["value"] == np.median(values[-21:])
    assert small_cluster_trait["elsewhere"] == pytest.approx(np.median(values[:-21]), abs=0.15)


def test_user_text_is_escaped(birds):
    table = birds.rename({"wing": "<script>\x1b[2J"}).with_columns(pl.col("island") + "\x07\u202e<b>")
    result = fit_three_clusters(table)
    assert r"<script>\x1b[2J" in str(result)
    assert all(character.isprintable() for character in str(result).replace("\n", ""))
    assert "&lt;script&gt;" in result._repr_html_()
    assert "<script>" not in result._repr_html_() and "<b>" not in result._repr_html_()

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot

import covey
from covey.cli import main
from covey.exceptions import InputError

GROUPS = np.repeat([0, 1], [120, 80])


@pytest.fixture
def customers():
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "tenure": rng.normal(np.array([10, 50])[GROUPS], 2),
            "service": np.array(["fibre", "cable"])[GROUPS],
            "paperless": (np.arange(200) % 10 < np.array([8, 1])[GROUPS]).astype(int),
        }
    )


@pytest.fixture
def result(customers):
    return covey.cluster(customers, "kmeans", n_clusters=2, categorical="all")


def list_figure_texts(figure):
    texts = [text.get_text() for text in figure.findobj(pyplot.Text)]
    pyplot.close(figure)
    return texts


def test_generated_names_describe_the_strongest_traits(result):
    assert [set(name.split(", ")) for name in result.names.values()] == [
        {"short tenure", "fibre"},
        {"long tenure", "cable"},
    ]
    assert f'Cluster 0: 120 rows (60%), "{result.names[0]}"' in str(result)
    assert result.to_frame().columns[-2:] == ["cluster", "confidence"]


def test_names_are_distinct_and_never_formulas():
    table = pl.DataFrame({"=1+1": np.random.default_rng(0).random(200), "@kind": ["-a1", "+b2"] * 100})
    names = covey.cluster(table, "kmeans", n_clusters=14, categorical="all").names.values()
    assert len(set(names)) == 14 and not any(name.startswith(tuple("=+-@")) for name in names)


def test_names_omit_unused_columns(customers):
    assert covey.cluster(customers, "kmeans", n_clusters=2, columns="tenure").names[0] == "short tenure"


def test_new_names_reach_every_output(result, customers, tmp_path):
    generated_names = result.names
    str(result)  # caches the summary
    renamed = result.rename({0: "Loyal $x$"})
    assert result.names == generated_names and renamed.names == generated_names | {0: "Loyal $x$"}
    renamed.save(tmp_path / "saved")
    for named in (renamed, covey.load(tmp_path / "saved")):
        assert "Loyal $x$" in str(named) and named.to_frame()["cluster_name"][0] == "Loyal $x$"
        assert named.predict(customers[:1]).tolist() == [0]
        assert named.predict(customers[:1], names=True).tolist() == ["Loyal $x$"]
    for plot_name in ("clusters", "heatmap", "silhouette"):
        assert any("Loyal $x$" in text for text in list_figure_texts(renamed.plot(plot_name)))
    assert renamed.rename({"Loyal $x$": "A"}).names[0] == renamed.rename(["A", "B"]).names[0] == "A"


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({2: "a"}, "no cluster 2"),
        ({0: "a", 1: "a"}, "already in use"),
        ({0: " "}, "one line"),
        ({0: "=SUM(A1)"}, "formula"),
        (["a"], "list of 2"),
    ],
)
def test_invalid_names_are_rejected(result, names, message):
    with pytest.raises(InputError, match=message):
        result.rename(names)


def test_command_line_carries_names_from_cluster_to_predict(customers, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    customers.write_csv("rows.csv")
    flags = "--method kmeans --n-clusters 2 --rename 0=New --rules --sql q.sql --save m.covey"
    assert main(["cluster", "rows.csv", *flags.split()]) == 0
    assert "Rule for cluster 0 (New)" in capsys.readouterr().out
    assert (tmp_path / "q.sql").read_text().endswith('FROM "rows";\n')
    assert main(["predict", "m.covey", "rows.csv", "-o", "out.csv", "--rename", "1=Loyal"]) == 0
    assert pl.read_csv("out.csv")["cluster_name"].to_list() == ["New"] * 120 + ["Loyal"] * 80
    used_columns = covey.cluster("out.csv", "kmeans", n_clusters=2, categorical="all").columns
    assert not any(name.startswith("cluster") for name in used_columns)


def test_binary_column_reads_as_a_percentage(result, customers):
    assert "paperless = 1 (80% vs 10%)" in str(result)
    profile = result.profile(wide=True)
    assert profile.columns == [
        "cluster",
        "name",
        "size (%)",
        "tenure",
        "service = fibre (%)",
        "paperless (%)",
    ]
    assert profile["paperless (%)"].to_list() == pytest.approx([80, 10])
    assert profile["tenure"][0] == pytest.approx(customers["tenure"][:120].median())
    assert {"80%", "10%", "52%"} <= set(list_figure_texts(result.plot("heatmap")))


def test_wide_profile_is_weighted():
    table = pd.DataFrame({"x": [1.5, 2.5, 3.5, 50.5, 60.5]})
    profile = covey.cluster(table, "kmeans", n_clusters=2, sample_weight=[1, 1, 6, 1, 1]).profile(wide=True)
    assert profile[["size (%)", "x"]].to_numpy().tolist() == [[80, 3.5], [20, 55.5]]


def test_correlated_and_duplicate_columns_give_one_trait(customers):
    noise = np.random.default_rng(1).normal(size=(2, 200))
    table = customers.with_columns(
        total=pl.col("tenure") * 70 + 20 * noise[0],
        months=pl.col("tenure") * 12,
        speed=GROUPS * 9 + noise[1],
        line=pl.col("service") + " line",
    )
    result = covey.cluster(table, "kmeans", n_clusters=2, categorical="all")
    columns = set(result.profile().filter(cluster=0)["column"])
    assert len(columns & {"tenure", "total", "months"}) == len(columns & {"service", "line"}) == 1
    assert "speed" in columns

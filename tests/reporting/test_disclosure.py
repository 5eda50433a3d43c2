"""A report shows no row and no excluded column unless an option asks for it."""

import re
from pathlib import Path

import networkx as nx
import numpy as np
import openpyxl
import polars as pl
import pytest
from matplotlib.text import Text

import covey
from covey.cli import main
from covey.reporting import images

GROUPS = np.arange(120) % 2
POINTS = np.random.default_rng(0).normal(size=(120, 2)) + 9 * GROUPS[:, None]
NAMES = [f"Person-{chr(97 + index // 11)}{chr(97 + index % 11)}" for index in range(120)]


@pytest.fixture(autouse=True)
def plot_texts(tmp_path, monkeypatch):
    """Collect the texts of the plots, which the page holds only as pixels."""
    monkeypatch.chdir(tmp_path)
    texts = []

    def record_texts(figure):
        texts.extend(text.get_text() for text in figure.findobj(Text))
        return images.InlineImages("", "", 6.0)

    monkeypatch.setattr(images, "render_inline_images", record_texts)
    pl.DataFrame(
        {
            "name": NAMES,
            "length": POINTS[:, 0],
            "width": POINTS[:, 1],
            "diagnosis": np.array(["asthma", "gout"])[GROUPS],
            "salary": ["withheld", *map(str, (71_717 + 20_000 * GROUPS)[1:])],
            "contact": np.array(["ann@example.com", "bob@example.com"])[GROUPS],
            "ward": np.array(["eastward", "westward"])[GROUPS],
        }
    ).write_csv("staff.csv")
    return texts


def read_report():
    return Path("out.html").read_text(encoding="utf-8")


def find_disclosed(text):
    return set(re.findall(r"Person-|asthma|gout|[79]1,717|example\.com", text))


@pytest.mark.parametrize("selection", ["--exclude diagnosis,salary", "--columns length,width"])
@pytest.mark.parametrize(
    "command",
    [
        "cluster staff.csv --method kmeans",
        "trust staff.csv --method kmeans",
        "trust staff.csv --labels ward",
        "compare staff.csv --methods kmeans",
        "compare staff.csv --n-clusters 1..3 --choose-k",
    ],
)
def test_command_line_report_discloses_nothing(command, selection, plot_texts):
    assert main([*command.split(), *selection.split(), "--report", "out.html"]) == 0
    findings = read_report().partition("Reproduce this report")[0] + " ".join(plot_texts)
    assert not find_disclosed(findings) and "diagnosis" not in findings and "salary" not in findings


def test_each_option_discloses_only_its_own_part():
    result = covey.cluster("staff.csv", "kmeans", exclude=["diagnosis", "salary"])
    result.report("out.html")
    assert not find_disclosed(read_report()) and "ward = eastward" in read_report()
    result.report("out.html", include_rows=True)
    assert find_disclosed(read_report()) == {"Person-", "example.com"}
    assert "include_rows=True" in read_report()
    result.report("out.html", include_excluded=True)
    assert {"asthma", "gout"} <= find_disclosed(read_report()) <= {"asthma", "gout", "71,717", "91,717"}


@pytest.mark.parametrize("column", ["name", "x"])
@pytest.mark.parametrize("command", ["cluster --method kmeans", "compare --methods kmeans"])
def test_repeated_personal_names_are_not_quoted_but_categories_are(column, command):
    people = np.array(["Alice Smith", "Bob Jones"])[GROUPS]
    staff = pl.read_csv("staff.csv", columns=["length", "width", "ward"])
    staff.with_columns(pl.Series(column, people)).write_csv("staff.csv")
    arguments = [*command.split(), "staff.csv", "--report", "out.html"]
    assert main(arguments) == 0
    assert not re.search("Alice|Bob", read_report()) and "ward = eastward" in read_report()
    assert main([*arguments, "--report-rows"]) == 0
    assert f"{column} = Alice Smith" in read_report()


def test_flags_disclose_and_require_a_report(capsys):
    arguments = ["cluster", "staff.csv", "--method", "kmeans", "--columns", "length,width"]
    assert main([*arguments, "--report", "out.html", "--report-rows", "--report-excluded"]) == 0
    assert {"Person-", "asthma"} <= find_disclosed(read_report())
    assert main([*arguments, "--report-rows"]) == 2 and "Add --report" in capsys.readouterr().err


def test_excluded_truth_column_is_not_disclosed():
    flags = ["--method", "kmeans", "--exclude", "diagnosis,salary", "--truth", "diagnosis"]
    assert main(["cluster", "staff.csv", *flags, "--report", "out.html"]) == 0
    assert not find_disclosed(read_report())


def test_comparison_of_several_files_quotes_no_cell():
    staff = pl.read_csv("staff.csv").with_columns(pl.col("width").abs())
    staff.write_csv("staff.csv")
    staff.with_columns(
        width=pl.when(pl.int_range(120) % 3 == 0).then(pl.col("name")).otherwise(pl.col("width"))
    ).write_csv("invalid.csv")
    comparison = covey.compare(
        ["staff.csv", "invalid.csv"], "kmeans", columns=["length"], sample_weight="width"
    )
    comparison.report("out.html")
    assert "Could not use invalid.csv" in read_report() and "Person-" in str(comparison)
    assert not find_disclosed(read_report()) and "salary" not in read_report()


def test_texts_beside_vectors_are_not_quoted():
    vectors = np.random.default_rng(0).normal(size=(120, 16)) + 9 * GROUPS[:, None]
    result = covey.cluster(pl.DataFrame({"text": NAMES, "embedding": vectors}), "kmeans", n_clusters=2)
    result.report("out.html")
    assert "Person-" in str(result) and not find_disclosed(read_report())


def test_nodes_are_not_named(plot_texts):
    result = covey.cluster(nx.relabel_nodes(nx.karate_club_graph(), "Person-{}".format))
    for finding in (result, covey.trust(result)):
        finding.report("out.html")
        assert not find_disclosed(read_report() + " ".join(plot_texts))


def test_parquet_directory_report_discloses_nothing():
    Path("parts").mkdir()
    pl.read_csv("staff.csv").write_parquet("parts/0.parquet")
    covey.cluster("parts", "kmeans", exclude=["diagnosis", "salary"]).report("out.html")
    assert not find_disclosed(read_report())


@pytest.mark.parametrize("sheet_state", ["hidden", "veryHidden"])
def test_hidden_sheet_is_not_named(sheet_state):
    workbook = openpyxl.Workbook()
    for row in [["length", "width"], *POINTS.tolist()]:
        workbook.active.append(row)
    workbook.create_sheet("Layoffs").sheet_state = sheet_state
    workbook.save("staff.xlsx")
    result = covey.cluster("staff.xlsx", "kmeans")
    result.report("out.html")
    result.save("saved.covey")
    assert "Layoffs" not in read_report() and b"Layoffs" not in Path("saved.covey").read_bytes()


def test_error_of_an_unusable_file_is_spelled_for_the_command_line(capsys):
    np.savetxt("distances.csv", 1 - np.eye(5), delimiter=",", fmt="%d")
    assert main(["compare", "staff.csv", "distances.csv", "--methods", "kmeans"]) == 0
    output = " ".join(capsys.readouterr().out.split())
    assert "Could not use distances.csv" in output and "--metric precomputed" in output

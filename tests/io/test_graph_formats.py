"""Graph files are read as their formats define them, and every score uses the same edge weights."""

import networkx as nx
import numpy as np
import polars as pl
import pytest

import covey
from covey.io import read_table
from covey.io.edge_detection import suggest_edge_columns
from covey.loading import load_dataset
from covey.pipeline.options import ReadOptions

EDGES = [(a, b) for start in (1, 7) for a in range(start, start + 6) for b in range(start, a)] + [(1, 7)]
NAMES = ["ann", "bob", "cy", "di", "ed", "flo", "gus", "hal", "ivy", "jo", "kim", "lu"]
CITIES = [
    *("New York", "Boston", "San Jose", "Unit #5", "Rio de Janeiro", "C#"),
    *("Area 51", "Oslo", "York", "St Paul", "Lima", "New"),
]


def write_file(directory, name, lines):
    (path := directory / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def write_graphml(directory, keys, body):
    document = f'{keys}<graph edgedefault="undirected">{body}</graph>'
    namespace = "http://graphml.graphdrawing.org/xmlns"
    return write_file(directory, "g.graphml", [f'<graphml xmlns="{namespace}">{document}</graphml>'])


def assert_same_graph(result, names, weights):
    graph = nx.Graph()
    graph.add_weighted_edges_from(
        (names[a - 1], names[b - 1], weight) for (a, b), weight in zip(EDGES, weights, strict=True)
    )
    assert sorted(result.to_frame()["node"]) == sorted(names)
    assert result.facts["modularity"] == pytest.approx(covey.cluster(graph).facts["modularity"])


@pytest.mark.parametrize("weight", ["3e-07", "2E3", "+4e+2", "1.5e-3", "1.e2", "12"])
def test_gml_reads_exponent_notation_outside_strings(tmp_path, weight):
    nodes = 'node [ id 0 label "gene 2e5" ] node [ id 1 label "b" ]'
    path = write_file(tmp_path, "g.gml", [f"graph [ {nodes} edge [ source 0 target 1 weight {weight} ] ]"])
    graph = read_table(path)
    assert graph.adjacency_matrix[0, 1] == float(weight)
    assert graph.raw_cells["node"].to_list() == ["gene 2e5", "b"]


@pytest.mark.parametrize("domain", ['for="edge"', 'for="all"', ""])
def test_graphml_applies_default_values(tmp_path, domain):
    keys = (
        f'<key id="w" {domain} attr.name="weight" attr.type="double"><default>9</default></key>'
        '<key id="t" for="node" attr.name="team" attr.type="string"><default>red</default></key>'
    )
    body = (
        '<node id="a"/><node id="b"><data key="t">blue</data></node><node id="c"/>'
        '<edge source="a" target="b"/><edge source="b" target="c"><data key="w">2</data></edge>'
    )
    graph = read_table(write_graphml(tmp_path, keys, body))
    assert (graph.adjacency_matrix[0, 1], graph.adjacency_matrix[1, 2]) == (9, 2)
    assert graph.raw_cells["team"].to_list() == ["red", "blue", "red"]


def test_graphml_defaults_apply_to_a_graph_that_networkx_read(tmp_path):
    keys = '<key id="w" for="edge" attr.name="weight" attr.type="double"><default>9</default></key>'
    path = write_graphml(tmp_path, keys, '<node id="a"/><node id="b"/><edge source="a" target="b"/>')
    assert read_table(nx.read_graphml(path)).adjacency_matrix[0, 1] == 9


def test_graphml_includes_nested_graphs(tmp_path):
    inner = '<graph edgedefault="directed"><node id="d"/><edge source="d" target="b"/></graph>'
    middle = f'<graph><node id="b"/><node id="c">{inner}</node><edge source="b" target="c"/></graph>'
    body = f'<node id="a">{middle}</node><node id="e"/><edge source="e" target="d" directed="true"/>'
    graph = read_table(write_graphml(tmp_path, "", body))
    assert graph.raw_cells["node"].to_list() == list("abcde")
    assert graph.adjacency_matrix.sum() == 2 * 3


def format_irregular_line(style, index, fields):
    return {
        "one_space": (" " if index == 9 else "\t").join(fields),
        "first_and_last": (" " if index in (0, len(EDGES) - 1) else "\t").join(fields),
        "alternating": ("\t", " ", "  ")[index % 3].join(fields),
        "mostly_spaces": ("\t" if index == 9 else " ").join(fields),
        "within_line": "\t".join(fields).replace("\t", " ", index % 2),
        "tab_comments": "\t".join(fields) + ("", " # seen, twice", "\t# see 2", " #old")[index % 4],
        "space_comments": " ".join(fields) + (" # first; really", "", "\t# see 2")[index % 3],
        "all_comments": "\t".join(fields) + f"  # edge {index}",
        "comma_comments": ",".join(fields) + ("", " # seen, twice")[index % 2],
    }[style]


@pytest.mark.parametrize("suffix", ["txt", "edges"])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("names", [list(range(1, 13)), NAMES], ids=["numbers", "words"])
@pytest.mark.parametrize(
    "style",
    [
        *("one_space", "first_and_last", "alternating", "mostly_spaces", "within_line"),
        *("tab_comments", "space_comments", "all_comments", "comma_comments"),
    ],
)
def test_edge_list_with_mixed_delimiters_or_comments(tmp_path, style, names, is_weighted, suffix):
    weights = [1 + index % 3 / 2 if is_weighted else 1.0 for index in range(len(EDGES))]
    column_count = 3 if is_weighted else 2
    lines = [
        format_irregular_line(
            style, index, [str(names[a - 1]), str(names[b - 1]), str(weight)][:column_count]
        )
        for index, ((a, b), weight) in enumerate(zip(EDGES, weights, strict=True))
    ]
    header = ("," if style == "comma_comments" else "\t").join(["source", "target", "weight"][:column_count])
    path = write_file(tmp_path, f"g.{suffix}", ["# links from here to there", header, *lines])
    assert_same_graph(covey.cluster(path), names, weights)
    path = write_file(tmp_path, f"headerless.{suffix}", lines)
    assert_same_graph(covey.cluster(path, edges=True), names, weights)


@pytest.mark.parametrize("suffix", ["tsv", "edges"])
@pytest.mark.parametrize("irregular_index", [None, 0, 4, 9, 20])
def test_names_with_spaces_survive_in_a_tab_separated_list(tmp_path, suffix, irregular_index):
    lines = [
        (" " if index == irregular_index else "\t").join([CITIES[a - 1], CITIES[b - 1]])
        for index, (a, b) in enumerate(EDGES)
    ]
    path = write_file(tmp_path, f"g.{suffix}", ["source\ttarget", *lines, "New York"])
    assert_same_graph(covey.cluster(path), CITIES, np.ones(len(EDGES)))


def test_isolated_name_with_a_space_is_one_node(tmp_path):
    path = write_file(tmp_path, "g.edges", ["Al Ray\tBo Li", "Bo Li\tCy Ng", "Di Wu"])
    assert covey.cluster(path).to_frame()["node"].to_list() == ["Al Ray", "Bo Li", "Cy Ng", "Di Wu"]


def test_hashtags_are_node_names(tmp_path):
    names = [f"#{name}" for name in NAMES]
    lines = [f"{names[a - 1]},{names[b - 1]}" for a, b in EDGES]
    path = write_file(tmp_path, "g.csv", ["source,target", *lines])
    assert_same_graph(covey.cluster(path), names, np.ones(len(EDGES)))


@pytest.mark.parametrize("graph_type", [nx.Graph, nx.MultiDiGraph])
@pytest.mark.parametrize("attribute", ["value", "count", "Weight"])
def test_modularity_uses_the_weights_of_cluster(graph_type, attribute):
    graph = graph_type()
    graph.add_edges_from((a, b, {attribute: 1 + a * b % 7}) for a, b in [*EDGES, (3, 3), (1, 2)])
    result = covey.cluster(graph)
    assert covey.metrics.modularity(graph, result.labels) == pytest.approx(result.facts["modularity"])


def make_ring_edges(names):
    pairs = [(node, (node + step) % 30) for node in range(30) for step in (1, 2, 5)]
    return pl.DataFrame(pairs, schema=names, orient="row")


@pytest.mark.parametrize("names", [["Source", "Target"], ["from", "to"], ["src_id", "dst_id"]])
def test_edge_list_may_have_one_unknown_measurement(names):
    edges = make_ring_edges(names).with_columns(rating=pl.int_range(90) % 7, remark=pl.lit("ok"))
    options = ReadOptions(edge_detection="strict")
    graph = load_dataset(edges, options).graph
    assert (len(graph), graph.adjacency_matrix.max()) == (30, 1)
    assert f'edges="{",".join(names)},rating"' in str(graph.notes[-1])
    assert load_dataset(edges.with_columns(fare=pl.int_range(90) / 3), options).graph is None


@pytest.mark.parametrize(
    "columns",
    [
        {"from": range(0, 200, 10), "to": range(10, 210, 10)},
        {"source": ["web", "mail"] * 10, "target": [0, 1] * 10},
    ],
)
def test_ranges_and_unrelated_columns_are_no_edge_list(columns):
    frame = pl.DataFrame(columns | {"grade": range(20)})
    assert load_dataset(frame, ReadOptions(edge_detection="strict")).graph is None


def test_unnamed_node_numbers_get_a_hint(tmp_path):
    make_ring_edges(["a", "b"]).write_csv(tmp_path / "a.txt", include_header=False, separator=" ")
    assert 'edges="x1,x2"' in str(suggest_edge_columns(read_table(tmp_path / "a.txt"))[0])
    np.savetxt(tmp_path / "b.txt", np.random.default_rng(0).integers(30, size=(300, 2)), "%d")
    assert not suggest_edge_columns(read_table(tmp_path / "b.txt"))

"""Graphs as input to `covey.cluster`, from files, frames, matrices and NetworkX."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import covey
from covey.cli import main
from covey.methods import registry
from covey.metrics import adjusted_rand
from covey.plots.graph_layout import compute_graph_layout
from covey.visualization.clustering_figures import validate_plot_name

GRAPH = nx.les_miserables_graph()
EDGES = nx.to_pandas_edgelist(GRAPH)
parametrize_graph_methods = pytest.mark.parametrize(
    "method", [name for name, method in registry.METHODS.items() if method.accepts_graphs]
)


def get_labels_by_node(result):
    return dict(result.to_frame()["node", "cluster"].iter_rows())


def get_unwrapped_summary(result):
    return " ".join(str(result).split())


@pytest.fixture(scope="module")
def expected_labels():
    return get_labels_by_node(covey.cluster(GRAPH))


WRITERS = {
    "a.gml": lambda path: nx.write_gml(GRAPH, path),
    "a.GraphML": lambda path: nx.write_graphml(GRAPH, path),
    "dictionaries.edgelist": lambda path: nx.write_edgelist(GRAPH, path),
    "weights.edges": lambda path: nx.write_weighted_edgelist(GRAPH, path),
    "comments.edges": lambda path: path.write_text(
        "# who\n\n" + EDGES.to_csv(sep="\t", header=False, index=False)
    ),
    "header.edges": lambda path: EDGES.to_csv(path, index=False),
    "indexed.csv": lambda path: EDGES.to_csv(path),
    "gephi.csv": lambda path: (
        EDGES.rename(columns=str.title).assign(Type="Undirected").to_csv(path, sep=";", index=False)
    ),
    "a.parquet": lambda path: pl.DataFrame(
        EDGES.to_numpy().tolist(), ["to", "from", "count"], orient="row"
    ).write_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_file_format_gives_same_labels_by_node(name, tmp_path, expected_labels):
    WRITERS[name](tmp_path / name)
    result = covey.cluster(tmp_path / name)
    assert result.method == "leiden" and get_labels_by_node(result) == expected_labels


def test_frames_and_matrices_give_same_labels(expected_labels):
    assert get_labels_by_node(covey.cluster(EDGES)) == expected_labels
    renamed = EDGES.set_axis(["a", "b", "scenes"], axis=1)
    assert get_labels_by_node(covey.cluster(renamed, edges=["a", "b", "scenes"])) == expected_labels
    for matrix in (nx.to_scipy_sparse_array(GRAPH), nx.to_numpy_array(GRAPH), nx.to_pandas_adjacency(GRAPH)):
        labels = covey.cluster(matrix, affinity="precomputed").labels
        assert adjusted_rand(labels, [expected_labels[node] for node in GRAPH]) == 1
    assert covey.Leiden().fit_predict(GRAPH).tolist() == covey.cluster(GRAPH).labels.tolist()


@parametrize_graph_methods
@pytest.mark.parametrize(
    "graph", [nx.gnm_random_graph(150, 400, seed=0), nx.grid_2d_graph(9, 9)], ids=["random", "grid"]
)
def test_labels_are_invariant_to_node_and_edge_order(method, graph):
    rng, shuffled = np.random.default_rng(0), nx.Graph()
    shuffled.add_nodes_from(list(graph)[index] for index in rng.permutation(len(graph)))
    shuffled.add_edges_from(
        list(graph.edges)[index][::-1] for index in rng.permutation(graph.number_of_edges())
    )
    params = {"n_clusters": 5} if method == "spectral" else {}
    assert get_labels_by_node(covey.cluster(shuffled, method, **params)) == get_labels_by_node(
        covey.cluster(graph, method, **params)
    )


@parametrize_graph_methods
def test_permuted_matrix_gives_same_labels_and_is_not_modified(method):
    matrix = sparse.random_array((250, 250), density=0.02, rng=0, format="lil")
    matrix[7] = np.linspace(0.01, 0.1, 250)  # a hub
    matrix, order = matrix.tocsr(), np.random.default_rng(0).permutation(250)
    original_matrix, params = matrix.toarray(), {"affinity": "precomputed", "n_clusters": 30}
    labels = covey.cluster(matrix, method, **params).labels
    assert np.array_equal(covey.cluster(matrix[order][:, order], method, **params).labels, labels[order])
    assert np.array_equal(matrix.toarray(), original_matrix)


@parametrize_graph_methods
def test_isolated_node_is_noise_and_components_stay_separate(method):
    graph = nx.disjoint_union_all([nx.star_graph(5), nx.empty_graph(2), nx.star_graph(4)])
    graph.add_edge(6, 6)
    result = covey.cluster(graph, method)
    assert result.labels.tolist() == [0] * 6 + [-1] * 2 + [
        1
    ] * 5 and "no edge to another" in get_unwrapped_summary(result)
    assert not result.confidence[6:8].any()


def test_direction_is_ignored_and_parallel_edges_are_summed(expected_labels):
    multigraph = nx.MultiDiGraph()
    for source, target, weight in GRAPH.edges(data="weight"):
        multigraph.add_edges_from([(source, target), (target, source)][index % 2] for index in range(weight))
    result = covey.cluster(multigraph)
    assert get_labels_by_node(result) == expected_labels
    assert "directions are ignored" in get_unwrapped_summary(result)
    assert "566 repeats" in get_unwrapped_summary(result)


def test_only_affinity_propagation_accepts_negative_weights():
    signed = EDGES.assign(weight=-1 / EDGES.weight)
    with pytest.raises(covey.InputError, match=r"not negative.*affinity-propagation"):
        covey.cluster(signed)
    assert covey.cluster(signed, "affinity-propagation").n_clusters > 1


@pytest.mark.parametrize(
    ("name", "text", "nodes", "n_edges"),
    [
        ("bare.csv", "Ann,Bob\nBob,Cy\nCy,Di\nDi,Bob\n", ["Ann", "Bob", "Cy", "Di"], 4),
        ("headed.csv", "who,whom\nAnn,Bob\nBob,Cy\n", ["Ann", "Bob", "Cy"], 2),
        ("headed.edges", "user friend\n1 2\n2 3\n", [1, 2, 3], 2),
        ("weighted.edges", "user friend calls\na b 2\nb c 1\n", ["a", "b", "c"], 2),
        ("gaps.edges", 'a,b,1\nd,,3\n"x, y",a,1\n', ["a", "b", "d", "x, y"], 2),
        ("quoted.edges", '"New York" Rome\nRome Oslo\n', ["New York", "Oslo", "Rome"], 2),
    ],
)
def test_header_is_distinguished_from_first_edge(name, text, nodes, n_edges, tmp_path):
    (tmp_path / name).write_text(text)
    result = covey.cluster(tmp_path / name, edges=True)
    assert result.to_frame()[
        "node"
    ].to_list() == nodes and f"Used the {n_edges} edges" in get_unwrapped_summary(result)


def test_matrix_file_may_have_empty_cells_and_permuted_columns(tmp_path):
    graph = nx.relabel_nodes(nx.karate_club_graph(), "n{}".format)
    matrix = nx.to_pandas_adjacency(graph)
    matrix[sorted(matrix.columns)].replace(0, np.nan).to_csv(tmp_path / "matrix.csv")
    result = covey.cluster(tmp_path / "matrix.csv", affinity="precomputed")
    assert result.labels.tolist() == covey.cluster(graph).labels.tolist()
    assert "resolution" not in str(result) and result.params["resolution"] == 1


def test_node_names_are_not_parsed_as_numbers(tmp_path):
    (tmp_path / "a.csv").write_text("source,target\n007,7\n7,NA\nNA,007\n1.0,1\nalone,\n")
    assert get_labels_by_node(covey.cluster(tmp_path / "a.csv")) == {
        "007": 0,
        "7": 0,
        "NA": 0,
        "1": 1,
        "1.0": 1,
        "alone": -1,
    }


def test_gml_file_may_repeat_edges_and_labels(tmp_path):
    nodes = "".join(f'node [ id {index} label "é" ]\n' for index in (5, 6))
    (tmp_path / "a.gml").write_text(
        f'Creator "x"\ngraph\n[\n{nodes}' + "edge [ source 5 target 6 ]\n" * 2 + "]", "utf-8"
    )
    assert get_labels_by_node(covey.cluster(tmp_path / "a.gml")) == {5: 0, 6: 0}


def test_table_resembling_edge_list_stays_table():
    rng = np.random.default_rng(0)
    trips = EDGES.assign(toll=np.arange(len(EDGES)) % 7 / 2, km=rng.random(len(EDGES)))
    labeled = pd.DataFrame({"source": ["web", "shop"] * 20, "target": [0, 1] * 20, "weight": rng.random(40)})
    spans = pd.DataFrame({"from": rng.random(40), "to": rng.random(40)})
    for table, options in [
        (trips, {}),
        (labeled, {}),
        (spans, {}),
        (EDGES, {"columns": ["weight"]}),
        (EDGES, {"edges": False}),
        (EDGES, {"method": "kmeans"}),
    ]:
        assert len(covey.cluster(table, **options).labels) == len(table)
    assert 'edges="source,target"' in get_unwrapped_summary(covey.cluster(trips))
    assert len(covey.cluster(trips, "leiden").labels) == len(covey.cluster(trips, edges=True).labels) == 77


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (GRAPH, {"method": "kmeans"}, "this is a graph.*leiden"),
        (GRAPH, {"scale": "none"}, "scale= is for points"),
        (GRAPH, {"method": "spectral", "affinity": "rbf"}, "is for points"),
        (nx.empty_graph(4), {}, "no edges"),
        (nx.Graph([(1, 1)]), {}, "no edge between two nodes"),
        (nx.Graph([(1, 2, {"weight": "heavy"})]), {}, "must be numbers"),
        (nx.Graph([(1, 2, {"weight": np.inf})]), {}, "must be finite"),
        (EDGES.assign(weight=EDGES.weight.where(EDGES.index != 2)), {}, "row 2 needs a finite weight"),
        (EDGES, {"edges": ["source"]}, "two columns"),
        (np.ones((3, 4)), {"affinity": "precomputed"}, "square"),
        (nx.to_scipy_sparse_array(GRAPH), {"method": "leiden"}, 'affinity="precomputed" for a graph'),
    ],
)
def test_invalid_graph_or_option_is_rejected(data, options, message):
    with pytest.raises(covey.InputError, match=message):
        covey.cluster(data, **options)


@pytest.mark.parametrize("name", ["a.gml", "a.graphml", "a.edges"])
def test_corrupt_file_error_names_file(name, tmp_path):
    (tmp_path / name).write_text("<graph>\n")
    with pytest.raises(covey.InputError, match=name):
        covey.cluster(tmp_path / name)


@parametrize_graph_methods
def test_saved_result_has_no_node_names_and_cannot_predict(method, tmp_path):
    result = covey.cluster(GRAPH, method)
    result.save(tmp_path / "a")
    assert "Valjean" in str(result) and b"Valjean" not in (tmp_path / "a").read_bytes()
    for model in (result, covey.load(tmp_path / "a")):
        assert np.array_equal(model.labels, result.labels)
        with pytest.raises(covey.InputError, match="graph cannot predict"):
            model.predict(np.ones((1, 77)))


def test_cli_detects_graph_and_reads_truth_from_node_attribute(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    nx.write_gml(nx.karate_club_graph(), "club.gml")
    command = "cluster club.gml --truth club --resolution 0.5 --json -o a.csv --plot a.png --save a"
    assert main(command.split()) == 0
    facts = json.loads(capsys.readouterr().out)
    assert facts["n_clusters"] == 2 and facts["truth"]["adjusted_rand"] > 0.85 and facts["modularity"] > 0.6
    assert Path("a.csv").read_text().startswith("node,club,cluster,confidence\n0,Mr. Hi,")
    assert main(["predict", "a", "club.gml"]) == 2 and "cannot predict" in capsys.readouterr().err


@pytest.mark.parametrize("size", [30, 400])
def test_layout_keeps_clusters_together(size):
    graph = nx.planted_partition_graph(4, size, 8 / size, 0.3 / size, seed=0)
    result = covey.cluster(graph, n_init=1)
    coordinates, edges = compute_graph_layout(
        result.clustering.dataset.graph.adjacency_matrix, result.labels
    )[:2]
    is_clustered = result.labels >= 0
    assert covey.metrics.silhouette(coordinates[is_clustered], result.labels[is_clustered]) > 0.4
    assert len(edges) == graph.number_of_edges() and all(graph.has_edge(*edge) for edge in edges.tolist())
    assert result.plot().axes[0].collections


@pytest.mark.parametrize("method", registry.METHODS)
def test_available_plots_are_known_before_fit(method):
    rows = np.random.default_rng(0).normal(size=(60, 2)) + 9 * (np.arange(60) % 2)[:, None]
    method_spec = registry.get_method(method)
    fast_params = {"n_sweeps": 6} if "n_sweeps" in method_spec.parameters else {}
    param_sets = [fast_params]
    if "n_clusters" in method_spec.parameters:
        param_sets.append(fast_params | {"n_clusters": 3})
    for params in param_sets:
        plot_names = covey.cluster(rows, method, **params).pictures
        for name in ("clusters", "curve", "dendrogram", "k-distance", "decision-graph", "paths", "dip"):
            if name in plot_names:
                validate_plot_name(name, method_spec, params)
            else:
                with pytest.raises(covey.InputError, match="plot called"):
                    validate_plot_name(name, method_spec, params)

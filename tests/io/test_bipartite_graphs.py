"""Two node types keep separate IDs, and one node type keeps shared IDs."""

import json

import numpy as np
import polars as pl
import pytest

import covey
from covey.cli import main


def generate_edges(columns, source_count=45, target_count=30):
    sources, targets = np.arange(source_count)[:, None], np.arange(target_count)
    probabilities = np.where(sources % 3 == targets % 3, 0.6, 0.01)
    is_edge = np.random.default_rng(0).random(probabilities.shape) < probabilities
    return pl.DataFrame(np.argwhere(is_edge) + 1, schema=columns)


@pytest.mark.parametrize("target_count", [30, 45])
@pytest.mark.parametrize(
    "columns",
    [("customer_id", "product_id"), ("user", "item"), ("movieId", "userId"), ("plant", "pollinator")],
)
def test_two_node_types_have_separate_ids(columns, target_count):
    edges = generate_edges(columns, target_count=target_count).with_columns(rating=2)
    nodes = covey.cluster(edges, edges=[*columns, "rating"]).to_frame()
    assert dict(nodes["kind"].value_counts().rows()) == {columns[0]: 45, columns[1]: target_count}
    assert covey.metrics.adjusted_rand(nodes["node"] % 3, nodes["cluster"]) == 1


@pytest.mark.parametrize(
    "columns",
    [
        *("source,target", "from_id,to_id", "user1,user2", "caller,callee", "follower,followee", "u,v"),
        *("user_id,friend_id", "employee_id,manager_id", "mentor,mentee", "srcUser,dstUser", "id_a,id_b"),
        *("product_id,related_product_id", "citing,cited", "sender,recipient", "origin,destination"),
    ],
)
def test_one_node_type_has_shared_ids(columns):
    nodes = covey.cluster(generate_edges(columns.split(",")), edges=columns).to_frame()
    assert nodes.columns == ["node", "cluster", "confidence"] and len(nodes) == 45


def test_unknown_column_names_without_loops_are_one_node_type():
    edges = generate_edges(["attacker", "defender"], 45, 45).filter(pl.nth(0) != pl.nth(1))
    assert len(covey.cluster(edges, edges=True).labels) == 45


def test_explicit_node_types_override_column_names():
    edges = generate_edges(["user", "item"])
    assert 'edges="user:node,item:node"' in str(covey.cluster(edges, edges=True))
    assert len(covey.cluster(edges, edges="user:node,item:node").labels) == 45
    result = covey.cluster(generate_edges(["source", "target"]), edges=["source:drug", "target:protein"])
    assert dict(result.to_frame()["kind"].value_counts().rows()) == {"drug": 45, "protein": 30}


def test_edge_list_file_accepts_node_types(tmp_path):
    text = generate_edges(["a", "b"]).write_csv(separator=" ", include_header=False)
    (path := tmp_path / "g.edges").write_text(text)
    assert len(covey.cluster(path).labels) == 45
    assert len(covey.cluster(path, edges="x1:user,x2:item").labels) == 75
    path.write_text("% bip unweighted\n" + text)
    assert len(covey.cluster(path).labels) == 75


def test_command_line_aligns_labels_by_name_and_node_type(tmp_path, capsys):
    edges, path, output = generate_edges(["a", "b"]), tmp_path / "edges.csv", tmp_path / "nodes.csv"
    edges.write_csv(path)
    arguments = [str(path), "--edges", "a:user,b:item"]
    main(["cluster", *arguments, "-o", str(output)])
    pl.read_csv(output).reverse().write_csv(output)
    capsys.readouterr()
    main(["score", *arguments, "--labels-from", str(output), "--json"])
    expected = covey.cluster(edges, edges="a:user,b:item").facts["modularity"]
    assert json.loads(capsys.readouterr().out)["scores"]["modularity"] == pytest.approx(expected, abs=1e-4)

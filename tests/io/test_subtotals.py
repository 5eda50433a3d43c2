"""Rows that aggregate a block of other rows are skipped, whatever their label."""

import csv

import numpy as np
import openpyxl
import pytest

import covey

HEADER = ["shop", "units", "revenue"]


def generate_blocks(sizes=(14, 9, 20)):
    rng = np.random.default_rng(0)
    return [
        [[f"shop {block}", int(rng.integers(20, 90)), round(rng.uniform(100, 900), 2)] for _ in range(size)]
        for block, size in enumerate(sizes)
    ]


def aggregate_rows(label, rows, statistic=np.sum):
    return [label, *np.round(statistic([row[1:] for row in rows], axis=0), 2).tolist()]


def join_blocks(blocks):
    return [row for block in blocks for row in block]


@pytest.fixture(params=["csv", "xlsx"])
def cluster_rows(request, tmp_path):
    def write_and_cluster(rows, header=HEADER):
        path = tmp_path / f"sales.{request.param}"
        if request.param == "csv":
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([header, *rows])
        else:
            workbook = openpyxl.Workbook()
            for row in [header, *rows]:
                workbook.active.append(row)
            workbook.save(path)
        return covey.cluster(path, "kmeans", n_clusters=2)

    return write_and_cluster


def assert_has_only_rows(result, blocks):
    revenue = result.to_frame()["revenue"].cast(float).to_list()
    assert revenue == [row[2] for row in join_blocks(blocks)]


@pytest.mark.parametrize("label", ["{} Total", "Zwischensumme", "Jumlah {}", "小計", ""])
@pytest.mark.parametrize("sizes", [(14, 9, 20), (1, 12, 2, 1, 15)])
def test_subtotals_below_their_blocks(cluster_rows, label, sizes):
    blocks = generate_blocks(sizes)
    rows = join_blocks([*block, aggregate_rows(label.format(block[0][0]), block)] for block in blocks)
    result = cluster_rows([*rows, aggregate_rows("Keseluruhan", join_blocks(blocks))])
    assert_has_only_rows(result, blocks)
    assert "subtotals" in str(result)


@pytest.mark.parametrize("is_total_first", [False, True])
def test_subtotals_above_their_blocks(cluster_rows, is_total_first):
    blocks = generate_blocks()
    rows = join_blocks([aggregate_rows(f"region {len(block)}", block), *block] for block in blocks)
    total = aggregate_rows("Dunia", join_blocks(blocks))
    assert_has_only_rows(cluster_rows([total, *rows] if is_total_first else [*rows, total]), blocks)


def test_nested_subtotals(cluster_rows):
    blocks, rows = generate_blocks((8, 9, 10, 11)), []
    for pair in (blocks[:2], blocks[2:]):
        rows += join_blocks([*block, aggregate_rows("kota", block)] for block in pair)
        rows.append(aggregate_rows("provinsi", join_blocks(pair)))
    assert_has_only_rows(cluster_rows([*rows, aggregate_rows("negara", join_blocks(blocks))]), blocks)


def test_block_means(cluster_rows):
    blocks = generate_blocks()
    rows = join_blocks([*block, aggregate_rows(f"Rata {block[0][0]}", block, np.mean)] for block in blocks)
    assert_has_only_rows(cluster_rows(rows), blocks)


def test_subtotals_of_one_column(cluster_rows):
    blocks = generate_blocks()
    rows = join_blocks([*block, ["Jumlah", None, aggregate_rows("", block)[2]]] for block in blocks)
    assert_has_only_rows(cluster_rows(rows), blocks)


def test_subtotals_of_long_blocks(cluster_rows):
    blocks = generate_blocks((2500, 2100))
    rows = join_blocks([*block, aggregate_rows("Jumlah", block)] for block in blocks)
    assert_has_only_rows(cluster_rows(rows), blocks)


def test_row_that_does_not_add_up_is_kept(cluster_rows):
    blocks = generate_blocks()
    blocks[1].append(["Total Energies", 700, 9000.5])
    assert_has_only_rows(cluster_rows(join_blocks(blocks)), blocks)


def test_linear_sequence_is_kept(cluster_rows):
    rows = [[f"step {step}", 100 * step, 1234.5 * step] for step in range(1, 30)]
    assert_has_only_rows(cluster_rows(rows), [rows])

import time
from contextlib import closing

import numpy as np
import pytest

from benchmarks.job import Quality
from benchmarks.survey import summary
from benchmarks.survey.cells import Cell, Measurement, survey
from benchmarks.survey.runner import WorkerProcess
from benchmarks.survey.shapes import N_CLUSTERS, SHAPES, compute_neighbor_radius, generate_dataset
from benchmarks.survey.subject import Comparison, Subject

CELL = Cell("toy", "function", "usual", 1000, 2, "tails")


def make_constant_implementation(answer, seconds=0.0):
    return lambda: lambda: time.sleep(seconds) or answer


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_have_requested_size_and_cluster_count(shape):
    points, truth = generate_dataset(shape, 3000, 10)
    assert points.shape == (3000, 10) and len(set(truth)) == N_CLUSTERS


def test_neighbor_radius_ignores_duplicates():
    assert compute_neighbor_radius(np.arange(50.0).repeat(3)[:, None], 4, 0.5) == pytest.approx(2)


def test_worker_recovers_from_timeout_and_error():
    with closing(WorkerProcess()) as worker:
        assert (
            worker.time_implementation(
                make_constant_implementation(0), make_constant_implementation(1, 60), 0.2
            ).problem
            == "stopped"
        )
        assert (
            "ZeroDivisionError"
            in worker.time_implementation(make_constant_implementation(0), lambda: lambda: 1 / 0, 60).problem
        )
        assert (
            worker.time_implementation(
                make_constant_implementation(0), make_constant_implementation(7), 60
            ).answer
            == 7
        )


def test_lower_quality_and_failed_peer_are_reported():
    peers = {"good": make_constant_implementation(2), "broken": lambda: 1 / 0}
    comparison = Comparison(
        make_constant_implementation(1), peers, Quality("answer", lambda data, answer: answer)
    )
    (measurement,) = survey(
        Subject("toy", (1, 1, 1), {"function": lambda data: comparison}), [CELL], 60, True
    )
    assert (
        measurement.is_worse
        and measurement.peer == "good"
        and measurement.failed_peers.startswith("broken: ZeroDivision")
    )


def test_summary_uses_latest_measurement_per_cell(tmp_path):
    for shape, seconds, stopped in [
        ("tails", 9, False),
        ("tails", 1, True),
        ("huge", 2, True),
        ("curves", 6, False),
    ]:
        measurement = Measurement(
            CELL._replace(shape=shape), seconds, peer="peer", peer_seconds=6, peer_stopped=stopped
        )
        summary.append_measurement(tmp_path / "kept", measurement)
    assert "| toy |  | 2.00 s, >3.0x (1.0x) |" in summary.format_tables(
        summary.load_measurements(tmp_path / "kept"), ["toy"]
    )

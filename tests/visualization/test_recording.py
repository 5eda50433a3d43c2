from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from PIL import Image

import covey
from covey.exceptions import InputError
from covey.plots.colors import NOISE_COLOR_INDEX, PALETTE
from covey.runtime import Frame
from covey.validation.ground_truth import encode_truth_labels
from covey.visualization import recording
from covey.visualization.recording import StepRecorder, build_animation_frames
from covey.visualization.scatter_layout import build_clustering_layout

BLOBS = covey.datasets.gaussian_mixture(4, 300, 2, separation=4.5)
RANDOM_INIT_PARAMS = {"n_clusters": 4, "init": "random", "n_init": 1}
PARAMS_BY_METHOD = {
    "kmeans": RANDOM_INIT_PARAMS,
    "lac": RANDOM_INIT_PARAMS,
    "gmm": {"n_clusters": 4, "init_params": "random_from_data"},
    "block-gibbs": {"n_clusters": 4},
    "collapsed-gibbs": {"n_clusters": 4},
    **{name: {} for name in ("dirichlet-process", "mean-shift", "dbscan", "isosplit", "hdbscan", "auto")},
    **{name: {"n_clusters": 4} for name in ("agglomerative", "divisive")},
    "affinity-propagation": {},
}


@pytest.mark.parametrize("method", PARAMS_BY_METHOD)
def test_playback_ends_with_the_result_and_keeps_colors_stable(method):
    playback = covey.playback(BLOBS.points, method, **PARAMS_BY_METHOD[method])
    assert np.array_equal(
        playback.frames[-1].labels, covey.cluster(BLOBS.points, method, **PARAMS_BY_METHOD[method]).labels
    )
    _, frames = build_animation_frames(playback, build_clustering_layout(playback.result.clustering))
    assert len({frame.labels.tobytes() + np.asarray(frame.seeds).tobytes() for frame in frames}) > 2
    for before, after in pairwise(frames):
        for cluster in np.unique(before.labels[before.labels >= 0]):
            if (is_same_cluster := after.labels == after.labels[before.labels == cluster][0]).sum() > 5:
                is_unchanged = (
                    np.array_equal(is_same_cluster, before.labels == cluster)
                    and after.labels[is_same_cluster][0] >= 0
                )
                if is_unchanged:
                    assert before.colors[cluster] == after.colors[after.labels[is_same_cluster][0]]


def test_dbscan_expands_connected_clusters():
    points = covey.datasets.gallery("coil").points
    playback = covey.playback(points, "dbscan")
    assigned_masks = [step.labels >= 0 for step in playback.frames if step.stage == "Linking core points"]
    assert np.array_equal(assigned_masks[-1], playback.result.per_row["is_core"])
    for mask in assigned_masks[::7]:
        partial_result = covey.cluster(
            points[mask], "dbscan", eps=playback.result.params["eps"], min_samples=1
        )
        assert partial_result.n_clusters == playback.result.n_clusters


@pytest.mark.parametrize("n_features", [1, 2000])
def test_recorder_bounds_memory_and_keeps_first_and_last_steps(monkeypatch, n_features):
    monkeypatch.setattr(recording, "MAX_PLAYBACK_ROWS", 50)
    monkeypatch.setattr(recording, "MAX_PLAYBACK_BYTES", 200_000)
    recorder = StepRecorder()
    for _ in range(1234):
        recorder.add_frame(Frame("Moving", np.arange(100) % 2, np.zeros((2, n_features))))
    numbers = [step.number for step in recorder.steps]
    assert 3 <= len(numbers) <= 200 and sum(step.nbytes for step in recorder.steps) <= 200_000
    assert (numbers[0], numbers[-1], len(set(np.diff(numbers[:-1])))) == (0, 1233, 1)
    assert len(recorder.steps[0].labels) == 50 and recorder.steps[0].shares.tolist() == [0.5, 0.5]


def test_gif_has_one_frame_per_step_in_cluster_colors(tmp_path):
    rng = np.random.default_rng(0)
    species = np.repeat([0, 1, 2], [60, 40, 20])
    birds = pl.DataFrame(
        {
            "wing": rng.normal(np.array([20, 30, 40])[species], 0.8),
            "mass": rng.normal(np.array([3000, 5000, 3000])[species], 100),
            "island": np.array(["Skye", "Mull", "Iona"])[species],
        }
    )
    playback = covey.playback(birds, "divisive", truth="island")
    assert "island" not in " ".join(playback.result.columns)
    playback.save(tmp_path / "steps.gif")
    with Image.open(tmp_path / "steps.gif") as gif:
        assert gif.n_frames == len(playback.frames) == 4
        for frame, n_colors in ((0, 1), (3, 3)):
            gif.seek(frame)
            right_panel = np.asarray(gif.convert("RGB"))[:, gif.width // 2 :].reshape(-1, 1, 3)
            assert (
                (abs(right_panel - 255 * PALETTE[:NOISE_COLOR_INDEX]).max(axis=2) < 2).sum(axis=0) > 200
            ).sum() == n_colors


def test_invalid_path_or_truth_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"End its name with \.gif"):
        covey.playback(BLOBS.points, "kmeans", n_clusters=2).save(tmp_path / "steps.png")
    with pytest.raises(InputError, match="truth has 2 entries"):
        covey.playback(BLOBS.points, "kmeans", n_clusters=2, truth=[0, 1])


def test_monitor_receives_frames_and_can_cancel():
    monitor = covey.Monitor(on_frame=lambda frame: monitor.cancel())
    with pytest.raises(covey.Cancelled):
        covey.playback(BLOBS.points, "kmeans", monitor=monitor, **RANDOM_INIT_PARAMS)


def test_truth_labels_are_numbered_by_class_size():
    labels, names = encode_truth_labels(["b", "a", None, "b"])
    assert (labels.tolist(), names) == ([0, 1, -1, 0], ["b", "a"])
    assert encode_truth_labels([5, -1, 7, 7])[0].tolist() == [1, -1, 0, 0]

"""`covey.playback`: record a method's iterations, to inspect them or save them as an animation."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from covey.api.clustering import cluster
from covey.api.result import Result
from covey.exceptions import InputError
from covey.formatting import format_count
from covey.loading import detect_dataset_class, load_dataset
from covey.methods import registry
from covey.pipeline.options import (
    READ_OPTIONS,
    PreprocessOptions,
    ReadOptions,
    drop_keywords,
)
from covey.runtime import Frame, IntArray, Monitor, check_writable, write_atomically
from covey.stats.index_alignment import get_index
from covey.validation.ground_truth import encode_truth_labels
from covey.visualization.recording import PlaybackStep, Recording, StepRecorder, render_playback_gif
from covey.visualization.scatter_layout import build_clustering_layout


@dataclass(frozen=True, eq=False)
class Playback(Recording):
    """The recorded steps of a fit, as `covey.playback` returns them. A notebook shows an animation."""

    result: Result

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an animation, with the ground truth (or the result) on the left and each step on the right.

        Parameters
        ----------
        path : str or path-like
            The .gif file to write.

        Examples
        --------
        >>> import covey
        >>> covey.playback([1, 2, 3, 50, 51], "kmeans", n_clusters=2).save("steps.gif")
        """
        path = Path(path).expanduser()
        if path.suffix.lower() != ".gif":
            raise InputError(f"Cannot save a playback as {path}. End its name with .gif.")
        check_writable(path)
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(self._render_gif())

    def _render_gif(self) -> bytes:
        layout = build_clustering_layout(self.result.require_clustering("an animation"))
        return render_playback_gif(self, layout, self.result.method)

    def __repr__(self) -> str:
        return f"A playback of {self.result.method} in {format_count(len(self.frames), 'frame')}."

    def _repr_html_(self) -> str:
        from base64 import b64encode

        encoded_gif = b64encode(self._render_gif()).decode()
        return f'<img alt="{self!r}" src="data:image/gif;base64,{encoded_gif}">'


def playback(
    data: Any, method: str = "auto", *, truth: Any = None, monitor: Monitor | None = None, **options: Any
) -> Playback:
    """Run `covey.cluster(data, method, **options)` and record its steps.

    At most 200 evenly spaced frames are kept, for a sample of at most 20,000 rows.

    Parameters
    ----------
    data, method, monitor, **options
        As in `covey.cluster`.
    truth : str or array-like of shape (n_rows,), optional
        Ground-truth labels to show beside the steps, or the name of their column, which is then excluded.

    Returns
    -------
    Playback
        Has `frames`, and the final `result`.

    Examples
    --------
    >>> import covey
    >>> covey.playback([1, 2, 3, 50, 51], "kmeans", n_clusters=2).frames[-1].labels.tolist()
    [0, 0, 0, 1, 1]
    """
    if isinstance(truth, str) or (get_index(truth) is not None and detect_dataset_class(data).is_in_memory):
        preprocess_options = PreprocessOptions.from_keywords(options)
        read_options = ReadOptions.from_keywords(options)
        if not isinstance(truth, str):
            read_options = read_options.with_edge_detection(preprocess_options, registry.get_method(method))
        data = load_dataset(data, read_options, in_memory=True)
        options = drop_keywords(options, (*READ_OPTIONS, "layer", "edges"))
        if isinstance(truth, str):
            options |= data.exclude_label_columns(preprocess_options, truth).to_keywords()
            truth = data.get_label_column(truth)
        else:
            truth, options["sample_weight"] = data.align_rows(
                truth=truth, sample_weight=preprocess_options.sample_weight
            )
    truth_codes = None if truth is None else encode_truth_labels(truth)[0]
    return record_playback(
        lambda active_monitor: cluster(data, method, monitor=active_monitor, **options),
        truth_codes,
        monitor or Monitor(),
    )


def record_playback(
    run_clustering: Callable[[Monitor], Result],
    truth: IntArray | None,
    monitor: Monitor,
    on_step: Callable[[PlaybackStep, IntArray], None] | None = None,
) -> Playback:
    """`on_step` is called with each step as it is recorded, and the indices of the recorded rows."""
    recorder = StepRecorder()
    original_callback = monitor.on_frame

    def record_frame(frame: Frame) -> None:
        step = recorder.add_frame(frame)
        if original_callback:
            original_callback(frame)
        if on_step:
            on_step(step, recorder.row_indices)

    monitor.on_frame = record_frame
    try:
        result = run_clustering(monitor)
    finally:
        monitor.on_frame = original_callback
    if truth is not None and len(truth) != len(result.labels):
        raise InputError(
            f"truth has {len(truth):,} entries, and the data {format_count(len(result.labels), 'row')}."
        )
    steps = recorder.finalize_steps(result.model.fit.predictor, result.labels)
    recorded_truth = None if truth is None else truth[recorder.row_indices]
    return Playback(steps, recorder.row_indices, recorded_truth, result)

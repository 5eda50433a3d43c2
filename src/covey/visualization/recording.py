"""A method's steps, recorded as it runs, and the animation frames that show them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from covey.methods.core import MixturePredictor, NearestCenterPredictor, Predictor
from covey.plots.animation import AnimationFrame, render_gif
from covey.plots.colors import drop_duplicate_colors, match_previous_colors
from covey.plots.sampling import create_plot_rng
from covey.runtime import FloatArray, Frame, IntArray
from covey.visualization.scatter_layout import ScatterLayout

MAX_PLAYBACK_ROWS = 20_000
MAX_PLAYBACK_FRAMES = 200
MAX_PLAYBACK_BYTES = 100_000_000
_FINAL_STAGE = "The result"


@dataclass(frozen=True, eq=False)
class PlaybackStep:
    """A method's state at one iteration. Coordinates are in the space of the preprocessed features."""

    number: int  # from 0, counting steps that were dropped
    stage: str
    labels: IntArray  # of the recording's `rows`; clusters are numbered from 0, and -1 is unassigned
    shares: FloatArray  # the fraction of all rows in each cluster
    centers: FloatArray | None = None
    covariances: FloatArray | None = None  # of a mixture's components
    climbers: FloatArray | None = None  # the positions of mean shift's seeds

    @property
    def nbytes(self) -> int:
        return sum(value.nbytes for value in vars(self).values() if isinstance(value, np.ndarray))


@dataclass(frozen=True, eq=False)
class Recording:
    frames: Sequence[PlaybackStep]  # the last is the result
    rows: IntArray  # indices of the recorded input rows: all, or a sample of MAX_PLAYBACK_ROWS
    truth: IntArray | None  # the true class of each recorded row


class StepRecorder:
    """Keeps evenly spaced steps and the latest one. The spacing doubles whenever a limit is exceeded."""

    def __init__(self) -> None:
        self.steps: list[PlaybackStep] = []
        self.row_indices: IntArray = np.empty(0, dtype=np.int64)
        self.step_count = 0
        self._stride = 1

    def add_frame(self, frame: Frame) -> PlaybackStep:
        if not self.step_count:
            n_rows = len(frame.labels)
            sample = create_plot_rng().choice(n_rows, min(n_rows, MAX_PLAYBACK_ROWS), replace=False)
            self.row_indices = np.sort(sample)
        if self.steps and self.steps[-1].number % self._stride:
            self.steps.pop()  # it was kept only as the latest
        latest = self._build_step(frame)
        self.steps.append(latest)
        self.step_count += 1
        while len(self.steps) > 2 and self._is_over_limit():
            self._stride *= 2
            self.steps = [step for step in self.steps if step.number % self._stride == 0 or step is latest]
        return latest

    def finalize_steps(self, predictor: Predictor, labels: IntArray) -> tuple[PlaybackStep, ...]:
        """The steps without consecutive duplicates, ending with the result."""
        if self.steps and self.steps[-1].stage == _FINAL_STAGE:
            self.steps.pop()
            self.step_count -= 1
        self.add_frame(_build_final_frame(predictor, labels))
        changed_steps = [step for previous, step in pairwise(self.steps) if not _is_duplicate(previous, step)]
        return (self.steps[0], *changed_steps)

    def _is_over_limit(self) -> bool:
        total_bytes = sum(step.nbytes for step in self.steps)
        return len(self.steps) > MAX_PLAYBACK_FRAMES or total_bytes > MAX_PLAYBACK_BYTES

    def _build_step(self, frame: Frame) -> PlaybackStep:
        labels = frame.labels.take(self.row_indices)
        n_centers = 0 if frame.centers is None else len(frame.centers)
        sizes = np.bincount(frame.labels + 1, minlength=n_centers + 1)[1:]
        if frame.centers is None:  # intermediate labels need not be consecutive
            consecutive_labels = np.append(np.cumsum(sizes > 0) - 1, -1)
            labels, sizes = consecutive_labels[labels], sizes[sizes > 0]
        return PlaybackStep(
            number=self.step_count,
            stage=frame.stage,
            labels=labels.astype(np.int32),
            shares=sizes / len(frame.labels),
            centers=frame.centers,
            covariances=_get_extra_array(frame, "covariances"),
            climbers=_get_extra_array(frame, "climbers"),
        )


def _get_extra_array(frame: Frame, name: str) -> FloatArray | None:
    return np.asarray(frame.extras[name]) if frame.extras.get(name) is not None else None


def _is_duplicate(previous: PlaybackStep, step: PlaybackStep) -> bool:
    return all(
        np.array_equal(value, vars(previous)[name]) for name, value in vars(step).items() if name != "number"
    )


def _build_final_frame(predictor: Predictor, labels: IntArray) -> Frame:
    """The result, with centers if the predictor has exactly one for each cluster."""
    frame = Frame(_FINAL_STAGE, labels)
    if not isinstance(predictor, NearestCenterPredictor | MixturePredictor):
        return frame
    if len(predictor.labels) != predictor.n_clusters:
        return frame
    order = np.argsort(predictor.labels)
    if isinstance(predictor, NearestCenterPredictor):
        return replace(frame, centers=predictor.centers[order])
    return replace(
        frame, centers=predictor.means[order], extras={"covariances": predictor.covariances[order]}
    )


def build_animation_frames(
    recording: Recording, layout: ScatterLayout
) -> tuple[AnimationFrame, list[AnimationFrame]]:
    """Return the static reference frame (the truth, or else the result) and a frame for each step.

    `layout` holds the recorded rows. Colors propagate backwards from the last step, so that the final
    clusters get distinct colors.
    """
    final_step = recording.frames[-1]
    truth_frame = fixed_colors = None
    if (truth := recording.truth) is not None:
        truth_step = PlaybackStep(0, "The truth", truth, np.bincount(truth + 1)[1:] / len(truth))
        truth_frame = build_animation_frame(truth_step, layout)
        fixed_colors = drop_duplicate_colors(
            match_previous_colors(final_step.labels, len(final_step.shares), truth, truth_frame.colors)
        )
    final_frame = build_animation_frame(final_step, layout, fixed_colors)

    # Each row's cluster in the nearest later step that assigns it, numbered uniquely across steps.
    later_labels, later_colors = final_step.labels.astype(np.int64), final_frame.colors[:-1]
    frames = [final_frame]
    for step in recording.frames[-2::-1]:
        fixed_colors = match_previous_colors(step.labels, len(step.shares), later_labels, later_colors)
        frames.append(build_animation_frame(step, layout, fixed_colors))
        later_labels = np.where(step.labels >= 0, step.labels + len(later_colors), later_labels)
        later_colors = np.append(later_colors, frames[-1].colors[:-1])
    return truth_frame or final_frame, frames[::-1]


def build_animation_frame(
    step: PlaybackStep, layout: ScatterLayout, fixed_colors: IntArray | None = None
) -> AnimationFrame:
    """Project a step. Without centers, or in a nonlinear layout, clusters are marked at their centroids."""
    n_clusters = len(step.shares)
    centers = covariances = seeds = None
    if projection := layout.projection:
        centers = None if step.centers is None else projection.project_points(step.centers)
        covariances = None if step.covariances is None else projection.project_covariances(step.covariances)
        seeds = None if step.climbers is None else projection.project_points(step.climbers)
    if centers is None:
        centers = layout.compute_centroids(step.labels, n_clusters)
    elif covariances is not None:
        centers[step.shares == 0] = np.nan  # a Gibbs sampler's empty components
    colors = layout.assign_colors(step.labels, n_clusters, fixed_colors)
    return AnimationFrame(
        step.number, step.stage, step.labels, colors, step.shares, centers, covariances, seeds
    )


def render_playback_gif(recording: Recording, layout: ScatterLayout, title: str) -> bytes:
    layout = layout.select_rows(recording.rows)
    reference_frame, frames = build_animation_frames(recording, layout)
    return render_gif(layout.coordinates, layout.aspect_ratio, reference_frame, frames, title)

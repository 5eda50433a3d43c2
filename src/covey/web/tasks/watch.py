"""The Watch view's tasks."""

import time
from collections.abc import Callable

from covey.api import cluster
from covey.api.playback import Playback, record_playback
from covey.runtime import IntArray, Monitor
from covey.visualization.recording import (
    PlaybackStep,
    build_animation_frame,
    build_animation_frames,
    render_playback_gif,
)
from covey.web.serialization import filter_scalar_params, serialize_animation_frame
from covey.web.tasks.session_cache import SendMessage, SessionCache, TaskRequest

_PREVIEW_INTERVAL_SECONDS = 0.25


def stream_playback(cache: SessionCache, request: TaskRequest, send: SendMessage, monitor: Monitor) -> None:
    """Send preview frames while the method runs, and then all frames."""
    layout = cache.get_layout(request["view"])
    last_preview_time = time.monotonic()

    def send_preview(step: PlaybackStep, row_indices: IntArray) -> None:
        nonlocal last_preview_time
        if time.monotonic() - last_preview_time > _PREVIEW_INTERVAL_SECONDS:
            frame = build_animation_frame(step, layout.select_rows(row_indices))
            send({"rows": row_indices, "glimpse": serialize_animation_frame(frame)})
            last_preview_time = time.monotonic()

    playback = _get_playback(cache, request, monitor, send_preview)
    reference_frame, frames = build_animation_frames(playback, layout.select_rows(playback.rows))
    send(
        {
            "rows": playback.rows,
            "params": filter_scalar_params(playback.result.params),
            "still": serialize_animation_frame(reference_frame),
            "shots": [serialize_animation_frame(frame) for frame in frames],
        }
    )


def export_animation(cache: SessionCache, request: TaskRequest, send: SendMessage, monitor: Monitor) -> None:
    playback = _get_playback(cache, request, monitor)
    method = playback.result.method
    gif = render_playback_gif(playback, cache.get_layout(request["view"]), method)
    send({"name": f"{method}.gif", "bytes": gif})


def _get_playback(
    cache: SessionCache,
    request: TaskRequest,
    monitor: Monitor,
    on_step: Callable[[PlaybackStep, IntArray], None] | None = None,
) -> Playback:
    data, truth = cache.get_dataset(request).data, cache.get_truth(request)
    options = {**cache.get_preprocess_options(request), **cache.get_method_params(request)}
    return cache.get_or_compute(
        ["playback", request["source"], request.get("truth"), request["method"], options],
        lambda: record_playback(
            lambda recording_monitor: cluster(data, request["method"], monitor=recording_monitor, **options),
            truth.labels if truth else None,
            monitor,
            on_step,
        ),
    )

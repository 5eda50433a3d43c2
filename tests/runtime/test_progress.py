from dataclasses import replace

import numpy as np

from covey.runtime import Frame, Monitor, emit_frame, map_frames, use_monitor


def make_frame():
    return Frame("step", np.array([1]))


def test_inner_frame_transform_is_applied_first():
    frames = []
    with (
        use_monitor(Monitor(on_frame=frames.append)),
        map_frames(lambda outer: replace(outer, labels=outer.labels * 10)),
        map_frames(lambda inner: replace(inner, labels=inner.labels + 1)),
    ):
        emit_frame(make_frame)
    assert [emitted.labels.tolist() for emitted in frames] == [[20]]


def test_frames_are_not_built_without_listener():
    built = []
    emit_frame(lambda: built.append(make_frame()))
    with (
        use_monitor(Monitor(on_frame=built.append)),
        map_frames(None),
        map_frames(lambda unchanged: unchanged),
    ):
        emit_frame(lambda: built.append(make_frame()))
    assert not built

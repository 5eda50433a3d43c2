"""Task handlers by protocol name. Each takes the cache, the request, a `send` callback and a monitor."""

from collections.abc import Callable

from covey.runtime import Monitor
from covey.web.tasks import capabilities, code_export, compare, explore, export, watch
from covey.web.tasks.session_cache import SendMessage, SessionCache, TaskRequest

TASKS: dict[str, Callable[[SessionCache, TaskRequest, SendMessage, Monitor], None]] = {
    "offer": capabilities.send_capabilities,
    "previews": capabilities.send_previews,
    "data": capabilities.send_dataset_info,
    "scene": explore.send_layout,
    "result": explore.send_result,
    "summary": explore.send_summary,
    "verdict": explore.send_verdict,
    "profile": explore.send_cluster_profile,
    "row": explore.send_row,
    "code": code_export.export_code,
    "table": export.export_table,
    "picture": export.export_figure,
    "original": export.export_upload,
    "watch": watch.stream_playback,
    "film": watch.export_animation,
    "grid": compare.compare_methods,
    "sweep": compare.sweep_parameter,
    "agreement": compare.score_user_labels,
}

"""The HTTP routes. Tasks run in worker processes, and their messages are streamed back."""

import asyncio
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from covey.web.uploads import UploadStore
from covey.web.worker_pool import WorkerPool

_STATIC_DIRECTORY = Path(__file__).parent / "static"
# Not from `mimetypes`, because the Windows registry can map .js to the wrong type.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_MAX_TASK_REQUEST_BYTES = 16_000_000


def create_app(token: str, uploads: UploadStore, workers: WorkerPool) -> Starlette:
    static_files = {
        path.relative_to(_STATIC_DIRECTORY).as_posix(): path
        for path in _STATIC_DIRECTORY.rglob("*")
        if path.suffix in _MEDIA_TYPES
    }

    async def serve_page(request: Request) -> Response:
        text = (_STATIC_DIRECTORY / "index.html").read_text("utf-8")
        return HTMLResponse(text.replace("{token}", token))

    async def serve_static_file(request: Request) -> Response:
        if (path := static_files.get(request.path_params["name"])) is None:
            return Response("File not found.", 404)
        return Response(path.read_bytes(), media_type=_MEDIA_TYPES[path.suffix])

    async def receive_upload(request: Request) -> Response:
        """A request with ?size= and no body is a preflight check, which avoids sending a rejected file."""
        preflight_size = request.query_params.get("size")
        try:
            size = int(preflight_size or request.headers.get("content-length", "0"))
            uploads.validate_size(size)
            uploads.validate_free_space(size)
            if preflight_size:
                return JSONResponse({})
            key = await uploads.save_upload(request.query_params.get("name", ""), request.stream())
            return JSONResponse({"key": key})
        except (ValueError, OSError, ClientDisconnect) as error:
            return JSONResponse({"error": str(error)}, 200 if preflight_size else 413)

    async def run_task(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > _MAX_TASK_REQUEST_BYTES:
                return Response(f"The request exceeds {_MAX_TASK_REQUEST_BYTES:,} bytes.", 413)
        return _TaskResponse(workers, request.path_params["name"], bytes(body))

    routes = [
        Route("/", serve_page),
        Route(f"/{token}/static/{{name:path}}", serve_static_file),
        Route(f"/{token}/upload", receive_upload, methods=["POST"]),
        Route(f"/{token}/tasks/{{name}}", run_task, methods=["POST"]),
    ]
    return Starlette(routes=routes, exception_handlers={ClientDisconnect: lambda *_: Response()})


class _TaskResponse(Response):
    """Streams a task's messages. The page cancels the task by closing the connection."""

    def __init__(self, workers: WorkerPool, name: str, request: bytes) -> None:
        super().__init__()
        self._workers = workers
        self._name = name
        self._request = request

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        loop = asyncio.get_running_loop()
        messages = asyncio.Queue[bytes | None]()

        def on_message(message: bytes | None) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(messages.put_nowait, message)

        cancel = await asyncio.to_thread(self._workers.start_task, self._name, self._request, on_message)
        disconnect = asyncio.ensure_future(receive())
        disconnect.add_done_callback(lambda _: messages.put_nowait(None))
        try:
            headers = [(b"content-type", b"application/octet-stream"), (b"x-accel-buffering", b"no")]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            while (message := await messages.get()) is not None:
                await send({"type": "http.response.body", "body": message, "more_body": True})
            await send({"type": "http.response.body"})
        finally:
            disconnect.cancel()
            cancel()

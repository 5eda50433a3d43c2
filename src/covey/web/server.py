"""Starting and stopping the workbench."""

import atexit
import html
import os
import secrets
import socket
import threading
from collections.abc import Iterable
from typing import Any, Self
from urllib.parse import urlsplit

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.web.guard import LOOPBACK_HOSTS, AccessGuard
from covey.web.uploads import UploadStore
from covey.web.worker_pool import WorkerPool

MAX_UPLOAD_MB = 1000
_LOOPBACK_FOR_WILDCARD = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


class Workbench:
    """A running workbench server, as returned by `covey.serve`.

    A notebook displays it as an inline frame. It runs until `stop` is called, its `with` block ends, or the
    interpreter exits.

    Attributes
    ----------
    url : str
        The page's address, including the access token.
    """

    def __init__(
        self, listener: socket.socket, address: str, allowed_hosts: Iterable[str], uploads: UploadStore
    ) -> None:
        """Use `covey.serve`."""
        import uvicorn

        from covey.web.app import create_app

        token = secrets.token_urlsafe(24)
        self.url = f"{address.rstrip('/')}/?token={token}"
        self._uploads = uploads
        self._workers = WorkerPool(uploads.directory)
        app = self._guard = AccessGuard(create_app(token, uploads, self._workers), token, allowed_hosts)
        logging_options: dict[str, Any] = {"log_config": None, "log_level": "error", "access_log": False}
        self._server = uvicorn.Server(
            uvicorn.Config(app, ws="none", lifespan="off", timeout_graceful_shutdown=1, **logging_options)
        )
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        atexit.register(self.stop)

    def open(self) -> None:
        """Open the page in the default browser."""
        import webbrowser

        # Other users can read a browser's command line, so it gets a single-use URL.
        address = f"{self.url.partition('?token=')[0]}?ticket={self._guard.create_ticket()}"
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    def wait(self) -> None:
        """Block until the server stops, or until Ctrl-C."""
        while self._thread.is_alive():
            self._thread.join(0.2)  # on Windows, Ctrl-C cannot interrupt a join without a timeout

    def stop(self) -> None:
        """Stop the server and its workers, and delete the uploads."""
        atexit.unregister(self.stop)
        self._server.should_exit = True
        self._workers.close()
        self._thread.join(5)
        self._uploads.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return self.url

    def _repr_html_(self) -> str:
        url = html.escape(self.url)
        return (
            f'<iframe src="{url}" title="covey workbench" allow="clipboard-write" '
            'style="width: 100%; height: 720px; border: 1px solid #8884; border-radius: 6px"></iframe>'
            f'<a href="{url}" target="_blank" rel="noreferrer">Open the workbench in its own tab</a>'
        )


def serve(
    data: Any = None,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    allow_hosts: str | Iterable[str] = (),
    proxy_url: str | None = None,
    max_upload_mb: float = MAX_UPLOAD_MB,
    **read_options: Any,
) -> Workbench:
    """Start the workbench, a local web page for interactive clustering, in a background thread.

    Parameters
    ----------
    data : optional
        The initial data: any input of `covey.cluster`.
    host : str, default "127.0.0.1"
        The interface to listen on. The default accepts only local connections.
    port : int, default 0
        The port to listen on; 0 selects a free one.
    allow_hosts : str or iterable of str
        Additional host names by which browsers may reach the server.
    proxy_url : str, optional
        The URL at which a hosted notebook's proxy exposes the port, such as
        "https://hub.example.org/user/me/proxy/{port}/". Its host is allowed too.
    max_upload_mb : float, default 1000
        The size limit for an uploaded file.
    **read_options
        `sheet`, `header`, `encoding`, `decimal` and `edges`, as in `covey.cluster`.

    Returns
    -------
    Workbench
        The running server. A notebook displays it; a script prints its `url` and calls `wait`.

    Examples
    --------
    >>> workbench = covey.serve("penguins.csv")  # doctest: +SKIP
    >>> workbench.open()  # doctest: +SKIP
    >>> workbench.wait()  # doctest: +SKIP
    """
    if not max_upload_mb > 0:
        raise InputError(t"{Option('max_upload_mb')} must be above 0; got {max_upload_mb!r}.")
    if proxy_url is not None and urlsplit(proxy_url).scheme not in ("http", "https"):
        raise InputError(t"{Option('proxy_url')} must start with https:// or http://; got {proxy_url!r}.")
    uploads = UploadStore(int(max_upload_mb * 1e6))
    try:
        if data is not None:
            from covey.web.tasks.sources import save_initial_data

            save_initial_data(uploads.directory, data, read_options)
        listener = _create_listener(host, port)
    except BaseException:
        uploads.close()
        raise
    port = listener.getsockname()[1]
    local_host = _LOOPBACK_FOR_WILDCARD.get(host, host)
    address = f"http://[{local_host}]:{port}" if ":" in local_host else f"http://{local_host}:{port}"
    if proxy_url is not None:
        address = proxy_url.replace("{port}", str(port))
    extra_hosts = [allow_hosts] if isinstance(allow_hosts, str) else allow_hosts
    return Workbench(
        listener, address, [*LOOPBACK_HOSTS, local_host, urlsplit(address).netloc, *extra_hosts], uploads
    )


def _create_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        error_code = getattr(error, "errno", None) or 0
        reason = os.strerror(error_code) if error_code > 0 else str(error)
        raise InputError(
            f"Cannot listen on {host}, port {port}: {reason}. Choose another host or port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Nagle's algorithm adds 40 ms
    return listener

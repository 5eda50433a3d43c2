"""Access control for the workbench.

Any web page can send requests to a local port (CSRF), or point its own host name at it (DNS rebinding). So a
request must have an allowed Host header, an allowed Origin header if it has one, and the token: as `?token=`
for the page, and as the first path segment for everything else. A cookie would not be safe, because browsers
share cookies between ports.
"""

import hmac
import secrets
from collections.abc import Iterable
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlsplit

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")

_UNKNOWN_HOST_MESSAGE = (
    "This host name is not allowed. Add it with --allow-host, or with allow_hosts in Python."
)
_CROSS_ORIGIN_MESSAGE = "The workbench rejects cross-origin requests."
_INVALID_TOKEN_MESSAGE = "The token is missing or expired. Open the full URL that the workbench printed."
_SECURITY_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; img-src 'self' blob:; base-uri 'none'"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


class AccessGuard:
    """ASGI middleware that checks each request and adds security headers to each response."""

    def __init__(self, app: ASGIApp, token: str, allowed_hosts: Iterable[str]) -> None:
        self._app = app
        self._token = token
        self._tickets: set[str] = set()
        self._allowed_hosts = {
            name if name in LOOPBACK_HOSTS else _parse_host_name(name) for name in allowed_hosts
        } - {""}

    def create_ticket(self) -> str:
        """Return a single-use secret that `/?ticket=` exchanges for the token."""
        ticket = secrets.token_urlsafe(24)
        self._tickets.add(ticket)
        return ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_SECURITY_HEADERS]
            await send(message)

        await self._select_handler(scope)(scope, receive, send_with_headers)

    def _select_handler(self, scope: Scope) -> ASGIApp:
        from starlette.responses import PlainTextResponse, RedirectResponse

        headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
        host, origin = headers.get(b"host", ""), headers.get(b"origin")
        if _parse_host_name(host) not in self._allowed_hosts:
            return PlainTextResponse(_UNKNOWN_HOST_MESSAGE, 403)
        if origin is not None and not self._is_allowed_origin(origin, host):
            return PlainTextResponse(_CROSS_ORIGIN_MESSAGE, 403)
        query = dict(parse_qsl(scope["query_string"].decode("latin-1")))
        if query.get("ticket") in self._tickets:
            self._tickets.remove(query["ticket"])
            return RedirectResponse(f"?token={self._token}")
        supplied_token = scope["path"][1:].partition("/")[0] or query.get("token", "")
        has_token = hmac.compare_digest(supplied_token.encode(errors="replace"), self._token.encode())
        return self._app if has_token else PlainTextResponse(_INVALID_TOKEN_MESSAGE, 403)

    def _is_allowed_origin(self, origin: str, host: str) -> bool:
        """Another local port is another origin. A proxy may have rewritten Host, but not Origin."""
        authority = origin.partition("://")[2]
        if authority.lower() == host.lower():
            return True
        proxy_hosts = self._allowed_hosts - {*LOOPBACK_HOSTS, _parse_host_name(host)}
        return _parse_host_name(authority) in proxy_hosts


def _parse_host_name(authority: str) -> str:
    """The host name in lower case, without scheme or port; empty if `authority` is malformed."""
    try:
        return urlsplit(authority if "//" in authority else f"//{authority}").hostname or ""
    except ValueError:
        return ""

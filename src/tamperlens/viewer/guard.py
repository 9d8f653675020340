"""Decides who reaches the server: where it listens, and which requests pass before any of a body is stored."""

import asyncio
import ipaddress
import re
import secrets
import socket
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tamperlens.errors import UsageError

_FORM_OVERHEAD = 4096
_MIN_TOKEN = 16
_OPEN = ("/", "/upload", "/api/health", "/openapi.json")
"""These show no result, so a GET needs no token."""
UPLOADS = ("/api/analyze", "/api/view", "/api/report")
_MESSAGE_MB = 1
_PRIVATE = [
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


@dataclass(frozen=True)
class Limits:
    upload_mb: float = 100
    queue: int = 8
    """Uploads held at once, the one in analysis included."""
    stall_seconds: float = 30
    """An upload that sends nothing for this long loses its place."""
    upload_seconds: float = 120
    """So does one that is still arriving after this long."""
    analysis_seconds: float = 600


def is_loopback(host: str) -> bool:
    """By spelling alone: a name that merely resolves to this machine may be anyone's."""
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """A listening socket. Anywhere but on loopback it needs a token, which is checked before anything is bound."""
    if token is None and not is_loopback(host):
        raise UsageError(f"Other machines could reach {host}, so it needs a token: set TAMPERLENS_TOKEN or --token.")
    if token is not None and not re.fullmatch(f"[!-~]{{{_MIN_TOKEN},}}", token):
        raise UsageError(f"The token needs at least {_MIN_TOKEN} ASCII characters and no spaces.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UsageError(f"Cannot listen on {host} port {port}: {error.strerror}. Try another --port.") from error


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def refusal(error: HTTPException) -> JSONResponse:
    return JSONResponse({"status": "error", "error": error.detail}, error.status_code, error.headers)


class Guard:
    """ASGI middleware. Only uploads need a place in the queue."""

    def __init__(self, app: ASGIApp, limits: Limits, token: str | None) -> None:
        self._app = app
        self._limits = limits
        self._token = token
        self._held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, send = Headers(scope=scope), partial(_send_privately, send)
        try:
            self._check_site(headers)
            if scope["method"] == "POST" or scope["path"] not in _OPEN:
                self._check_token(headers)
            if scope["method"] != "POST":
                return await self._app(scope, receive, send)
            if scope["path"] not in UPLOADS:
                return await self._app(scope, self._bounded(receive, headers, _MESSAGE_MB), send)
            receive = self._bounded(receive, headers, self._limits.upload_mb)
            if self._held >= self._limits.queue:
                # A client that is still sending would see a broken connection instead of the answer.
                while "expect" not in headers and (await receive()).get("more_body"):
                    pass
                raise HTTPException(503, "The server is busy with other photos. Try again.", {"Retry-After": "1"})
        except HTTPException as error:
            return await refusal(error)(scope, receive, send)
        self._held += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._held -= 1

    def _check_site(self, headers: Headers) -> None:
        """Any web page can send to loopback, under its own Origin or, by DNS rebinding, under its own Host."""
        host = headers.get("host", "").lower()
        if not self._token and not is_loopback(re.sub(r":\d+$", "", host)):
            raise HTTPException(403, "Foreign Host: use localhost or 127.0.0.1, or start the server with a token.")
        if headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            raise HTTPException(403, "Foreign Origin: other web sites may not use this server.")

    def _check_token(self, headers: Headers) -> None:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), self._token.encode())
        ):
            raise HTTPException(401, "Send the token as `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"})

    def _bounded(self, receive: Receive, headers: Headers, most_mb: float) -> Receive:
        """Counts what really arrives, since a chunked upload declares no length."""
        _check_size(int(headers.get("content-length", 0)), most_mb)
        size, arriving = 0, True
        deadline = asyncio.get_running_loop().time() + self._limits.upload_seconds

        async def bounded() -> Message:
            nonlocal size, arriving
            if not arriving:  # its wait in the queue does not count
                return await receive()
            try:
                async with asyncio.timeout_at(deadline) as overall, asyncio.timeout(self._limits.stall_seconds):
                    message = await receive()
            except TimeoutError:
                late = f"took more than {self._limits.upload_seconds:g} s" if overall.expired() else "stalled"
                raise HTTPException(408, f"The upload {late}.") from None
            arriving = message.get("more_body", False)
            size += len(message.get("body", b""))
            _check_size(size, most_mb)
            return message

        return bounded


def _check_size(size: int, most_mb: float) -> None:
    if size > most_mb * 1e6 + _FORM_OVERHEAD:
        raise HTTPException(413, f"The file is larger than this server’s limit of {most_mb:g} MB.")


async def _send_privately(send: Send, message: Message) -> None:
    """No cache keeps an answer, and no other site may embed it: a picture's request has no Origin to refuse."""
    if message["type"] == "http.response.start":
        message = {**message, "headers": [*message["headers"], *_PRIVATE]}
    await send(message)

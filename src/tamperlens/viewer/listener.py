"""Opens the server's port."""

import re
import socket

from tamperlens.errors import UsageError
from tamperlens.viewer.guard import is_loopback

_MIN_TOKEN = 16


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

"""Where Tamperlens keeps what it can make again."""

import os
from pathlib import Path


def user_cache() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "tamperlens"
    return Path(os.environ.get("TAMPERLENS_CACHE") or usual).expanduser()

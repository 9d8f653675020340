"""A file's name need not be valid text, which SQLite then takes only as a blob."""

import re
from typing import Any


def to_column(value: object) -> object:
    broken = isinstance(value, str) and re.search("[\ud800-\udfff]", value)
    return str(value).encode(errors="surrogatepass") if broken else value


def from_column(value: Any) -> Any:
    return value.decode(errors="surrogatepass") if isinstance(value, bytes) else value

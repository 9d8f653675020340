"""A file's dates, and those that cannot both be true."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from PIL.ExifTags import GPS, Base

from tamperlens.provenance.metadata import Metadata, clean_text
from tamperlens.results import Finding

_ZONES = timedelta(hours=26)
"""How far two clocks may differ and both be right."""
_UNSET = ("1904-01-0", "1969-12-31", "1970-01-0", "1980-01-0", "1999-12-31", "2000-01-0", "2002-12-08T12:00:00")
"""Where clocks start when they lose power, and the fixed date that many Android cameras write."""
_SOURCES: dict[str, tuple[int, int, *tuple[str, ...]]] = {
    "taken": (Base.DateTimeOriginal, Base.OffsetTimeOriginal, "DateTimeOriginal", "DateCreated"),
    "created": (Base.DateTimeDigitized, Base.OffsetTimeDigitized, "CreateDate"),
    "modified": (Base.DateTime, Base.OffsetTime, "ModifyDate"),
}


def read_date(metadata: Metadata, name: str) -> str | None:
    """ISO 8601, with a time zone only where the file gives one. An unset clock's zeros count as no date."""
    tag, offset_tag, *properties = _SOURCES[name]
    if exif := re.match(r"([1-9]\d{3})\D(\d\d)\D(\d\d)\D(\d\d:\d\d(?::\d\d)?)", metadata.first(tag) or ""):
        offset = re.fullmatch(r"[+-]\d\d:\d\d", metadata.first(offset_tag) or "")
        return exif.expand(r"\1-\2-\3T\4") + (offset[0] if offset else "")
    xmp = re.fullmatch(r"[1-9]\d{3}[-\dT:.+Z]*", metadata.first(None, *properties) or "")
    return xmp[0] if xmp else None


def date_conflicts(metadata: Metadata) -> Iterator[Finding]:
    """At most one. Software often drops or misstates a time zone, so none is relied on."""
    if not (taken := _clock(read_date(metadata, "taken"))):
        return
    # Each with whether it names the same moment, rather than a later one.
    others = {
        "last changed on": (read_date(metadata, "modified"), False),
        "stored on": (read_date(metadata, "created"), False),
        "taken, by its XMP metadata, on": (metadata.first(None, "DateTimeOriginal"), True),
        "taken, by its GPS clock, on": ((clean_text(metadata.gps.get(GPS.GPSDateStamp)) or "").replace(":", "-"), True),
    }
    for event, (date, same) in others.items():
        if other := _clock(date):
            slack = _ZONES + timedelta(days=len(date or "") <= 10)
            if taken - other > slack or (same and other - taken > _ZONES):
                summary = f"The file says that the photo was taken on {taken:%Y-%m-%d}, but {event} {other:%Y-%m-%d}."
                yield Finding("metadata_conflict", f"{summary} A clock was wrong, or a date was changed.")
                return


def _clock(date: str | None) -> datetime | None:
    with suppress(ValueError):
        moment = datetime.fromisoformat(date or "").replace(tzinfo=None)
        return None if moment.year < 1826 or (date or "").startswith(_UNSET) else moment
    return None

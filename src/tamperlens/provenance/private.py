"""The metadata that can identify a person or a place. Only a report that asks for it shows it."""

import re
from contextlib import suppress

from PIL.ExifTags import GPS, Base

from tamperlens.provenance.metadata import Metadata, clean_text


def private_details(metadata: Metadata) -> dict[str, str]:
    """The GPS position and the serial numbers that are present, by label."""
    latitude = _coordinate(metadata, GPS.GPSLatitude, GPS.GPSLatitudeRef)
    longitude = _coordinate(metadata, GPS.GPSLongitude, GPS.GPSLongitudeRef)
    # A receiver without a fix writes 0, 0.
    has_fix = latitude and longitude and re.search("[1-9]", latitude + longitude)
    details = {
        "GPS position": f"{latitude}, {longitude}" if has_fix else None,
        "Camera serial": metadata.first(Base.BodySerialNumber, "BodySerialNumber", "SerialNumber"),
        "Lens serial": metadata.first(Base.LensSerialNumber, "LensSerialNumber"),
    }
    return {label: value for label, value in details.items() if value}


def _coordinate(metadata: Metadata, tag: GPS, side_tag: GPS) -> str | None:
    """Decimal degrees, from EXIF's three numbers or from XMP's `48,51.5N`."""
    parts, side = metadata.gps.get(tag), clean_text(metadata.gps.get(side_tag))
    if not parts and (xmp := re.fullmatch(r"([\d.,]+)([NSEW])", metadata.first(None, tag.name) or "")):
        parts, side = xmp[1].split(","), xmp[2]
    with suppress(TypeError, ValueError, ZeroDivisionError):
        degrees = sum(float(part) / 60**place for place, part in enumerate(parts or ()))
        if parts and side and degrees <= 180:  # false for the NaN of a camera without a fix
            return f"{degrees:.5f}° {side}"
    return None

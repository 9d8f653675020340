"""The `provenance` object of the JSON form."""

import re
from functools import cache
from typing import cast

import numpy as np
from PIL.ExifTags import Base

from tamperlens.photo import Photo
from tamperlens.provenance.credentials import Credentials, read_credentials
from tamperlens.provenance.metadata import Metadata, clean_text, read_metadata
from tamperlens.results import AiOrigin, Provenance
from tamperlens.traces.jpeg import earlier_quality, standard_table

# IPTC's digital source types for generative AI, the stronger claim first.
_AI_SOURCE_TYPES = {
    "trainedalgorithmicmedia": "generated",
    "compositewithtrainedalgorithmicmedia": "edited",
    "compositesynthetic": "edited",
}
# The PNG text chunks in which image generators leave their settings, each with a word that those settings hold.
_GENERATOR_CHUNKS = {"parameters": "Sampler:", "prompt": '"class_type"'}
_MAX_SOFTWARE = 10


def read_provenance(photo: Photo, trust_anchors: str | None = None) -> Provenance:
    """Never raises on bad metadata, and never holds a GPS position or a serial number.

    `trust_anchors` is what `load_trust_list` returns.
    """
    metadata = read_metadata(photo)
    credentials = read_credentials(photo.data or b"", trust_anchors)
    return {
        "c2pa": credentials.state,
        "c2pa_reason": credentials.reason or _why_absent(metadata, credentials),
        "c2pa_manifest": credentials.manifest,
        "ai_origin": _ai_origin(metadata, credentials),
        "camera": _camera(metadata),
        "lens": metadata.first(Base.LensModel, "LensModel", "Lens"),
        "software": _software(metadata),
        "taken": _date(metadata, Base.DateTimeOriginal, Base.OffsetTimeOriginal, "DateTimeOriginal", "DateCreated"),
        "created": _date(metadata, Base.DateTimeDigitized, Base.OffsetTimeDigitized, "CreateDate"),
        "modified": _date(metadata, Base.DateTime, Base.OffsetTime, "ModifyDate"),
        "jpeg_quality": _jpeg_quality(photo.jpeg.table) if photo.jpeg else None,
        "earlier_jpeg_quality": earlier_quality(photo),
        "has_thumbnail": metadata.thumbnail is not None,
    }


def _why_absent(metadata: Metadata, credentials: Credentials) -> str | None:
    link = metadata.first(None, "provenance")
    if credentials.state != "absent" or not link:
        return None
    if link.startswith("self#jumbf"):
        return "The metadata refers to Content Credentials that the file no longer holds."
    return "The file links to Content Credentials stored elsewhere, which are not fetched."


def _ai_origin(metadata: Metadata, credentials: Credentials) -> AiOrigin | None:
    declared = {"c2pa": credentials.source_types, "xmp": metadata.xmp.get("DigitalSourceType", [])}
    for source_type, kind in _AI_SOURCE_TYPES.items():
        for place, uris in declared.items():
            if any(uri.rpartition("/")[2].strip().lower() == source_type for uri in uris):
                return cast(AiOrigin, {"kind": kind, "declared_in": place})
    if any(word in str(metadata.info.get(chunk)) for chunk, word in _GENERATOR_CHUNKS.items()):
        return {"kind": "generated", "declared_in": "generator_settings"}
    return None


def _camera(metadata: Metadata) -> str | None:
    make, model = metadata.first(Base.Make, "Make"), metadata.first(Base.Model, "Model")
    if make and model and not model.lower().startswith(make.split()[0].lower()):
        return f"{make} {model}"
    return model or make


def _software(metadata: Metadata) -> list[str]:
    names = [metadata.exif.get(Base.Software), metadata.info.get("Software")]
    names += metadata.xmp.get("CreatorTool", []) + metadata.xmp.get("softwareAgent", [])
    return list(dict.fromkeys(filter(None, map(clean_text, names))))[:_MAX_SOFTWARE]


def _date(metadata: Metadata, tag: int, offset_tag: int, *properties: str) -> str | None:
    """ISO 8601, with a time zone only where the file gives one. An unset clock's zeros count as no date."""
    if exif := re.match(r"([1-9]\d{3})\D(\d\d)\D(\d\d)\D(\d\d:\d\d(?::\d\d)?)", metadata.first(tag) or ""):
        offset = re.fullmatch(r"[+-]\d\d:\d\d", metadata.first(offset_tag) or "")
        return exif.expand(r"\1-\2-\3T\4") + (offset[0] if offset else "")
    xmp = re.fullmatch(r"[1-9]\d{3}[-\dT:.+Z]*", metadata.first(None, *properties) or "")
    return xmp[0] if xmp else None


def _jpeg_quality(table: np.ndarray) -> int:
    """The libjpeg quality, 1..100, whose table is nearest to this (8, 8) one."""
    return 1 + int(np.abs(np.log(_standard_tables() / table)).sum(axis=(1, 2)).argmin())


@cache
def _standard_tables() -> np.ndarray:
    return np.array([standard_table(quality) for quality in range(1, 101)])

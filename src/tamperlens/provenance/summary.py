"""The `provenance` object of the JSON form, and the findings that come of it."""

import re
from functools import cache
from itertools import chain

import numpy as np
from PIL.ExifTags import Base

from tamperlens.photo import Photo
from tamperlens.provenance.ai_origin import Declaration, declarations
from tamperlens.provenance.credentials import Credentials, read_credentials, read_pdf_credentials
from tamperlens.provenance.dates import date_conflicts, read_date
from tamperlens.provenance.metadata import Metadata, clean_text, read_metadata
from tamperlens.provenance.thumbnail import thumbnail_conflicts
from tamperlens.results import Finding, Provenance
from tamperlens.traces.jpeg import earlier_quality, standard_table

_MAX_SOFTWARE = 10


def read_provenance(photo: Photo, trust_anchors: str | None = None) -> Provenance:
    return examine(photo, trust_anchors)[0]


def examine(photo: Photo, trust_anchors: str | None = None) -> tuple[Provenance, tuple[Finding, ...]]:
    """Never raises on bad metadata, and never holds a GPS position or a serial number.

    `trust_anchors` is what `load_trust_list` returns.
    """
    document, photo = photo.document, photo.uncovered
    metadata = read_metadata(photo)
    signed = {"The picture’s": read_credentials(photo.data or b"", trust_anchors)}
    if document:
        signed["The PDF’s"] = read_pdf_credentials(document, trust_anchors)
    credentials = next((one for one in signed.values() if one.state != "absent"), Credentials())
    origins = chain((one.declared for one in signed.values()), declarations(metadata, photo.data or b""))
    origin = next(filter(None, origins), None)
    findings = [origin.finding()] if origin else []
    for whose, one in signed.items():
        if one.failure:
            findings.append(Finding("credentials", f"{whose} Content Credentials fail: {one.failure}."))
    findings += [*thumbnail_conflicts(photo, metadata.thumbnail), *date_conflicts(metadata)]
    return _summary(photo, metadata, credentials, origin), tuple(findings)


def _summary(photo: Photo, metadata: Metadata, credentials: Credentials, origin: Declaration | None) -> Provenance:
    return {
        "c2pa": credentials.state,
        "c2pa_reason": credentials.reason or _why_absent(metadata, credentials),
        "c2pa_manifest": credentials.manifest,
        "ai_origin": {"kind": origin.kind, "declared_in": origin.place} if origin else None,
        "camera": _camera(metadata),
        "lens": metadata.first(Base.LensModel, "LensModel", "Lens"),
        "software": _software(metadata),
        "taken": read_date(metadata, "taken"),
        "created": read_date(metadata, "created"),
        "modified": read_date(metadata, "modified"),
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


def _camera(metadata: Metadata) -> str | None:
    make, model = metadata.first(Base.Make, "Make"), metadata.first(Base.Model, "Model")
    if re.search(r"(?i)[{]|\b(prompt|workflow|steps):", f"{make} {model}"):  # a generator's settings
        return None
    if make and model and not model.lower().startswith(make.split()[0].lower()):
        return f"{make} {model}"
    return model or make


def _software(metadata: Metadata) -> list[str]:
    names = [metadata.exif.get(Base.Software), metadata.info.get("Software")]
    names += metadata.xmp.get("CreatorTool", []) + metadata.xmp.get("softwareAgent", [])
    return list(dict.fromkeys(filter(None, map(clean_text, names))))[:_MAX_SOFTWARE]


def _jpeg_quality(table: np.ndarray) -> int:
    """The libjpeg quality, 1..100, whose table is nearest to this (8, 8) one."""
    return 1 + int(np.abs(np.log(_standard_tables() / table)).sum(axis=(1, 2)).argmin())


@cache
def _standard_tables() -> np.ndarray:
    return np.array([standard_table(quality) for quality in range(1, 101)])

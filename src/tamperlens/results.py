"""What an analysis returns, and its one JSON form."""

import io
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np
from PIL import Image

from tamperlens.orientation import Box
from tamperlens.overlay import overlay
from tamperlens.photo import Photo

SCHEMA = 1


class Verdict(StrEnum):
    """`NO_EVIDENCE` says that no edit was found, never that the photo is authentic."""

    TAMPERED = "tampered"
    INCONCLUSIVE = "inconclusive"
    NO_EVIDENCE = "no_evidence"


@dataclass(frozen=True)
class Region:
    """One connected part of the mask, in upright pixels."""

    box: Box
    score: float
    evidence: tuple[str, ...]
    """The clues that single it out: `clone`, `jpeg_history`, `noise`, or `appearance` for the network's own."""
    source_box: Box | None = None
    """Where the same pixels stand elsewhere in the photo, if it is a verified copy."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "box": list(self.box),
            "score": self.score,
            "evidence": list(self.evidence),
            "source_box": list(self.source_box) if self.source_box else None,
        }


@dataclass(frozen=True, eq=False)
class Analysis:
    """The answer for one photo. Every array and box is upright, as a viewer shows the photo."""

    photo: Photo = field(repr=False)
    model: str
    false_alarm_rate: float
    verdict: Verdict
    reason: str
    notes: tuple[str, ...]
    score: float
    heatmap: np.ndarray = field(repr=False)
    """float32 (H, W): each pixel's probability of having been edited."""
    mask: np.ndarray = field(repr=False)
    """bool (H, W): the pixels of `regions`; empty on `no_evidence`."""
    regions: tuple[Region, ...]
    layers: dict[str, np.ndarray] = field(repr=False)
    """float32 maps, 0..1 on a fixed scale, coarser than the photo but covering it: `jpeg_history`, `clone` and
    `noise` from the default model, `edges` from EASA. A trace that does not apply is left out."""
    provenance: dict[str, Any] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The JSON form that the CLI and the HTTP API also give."""
        photo = self.photo
        record = error_record(photo.path, None, model=self.model, page=photo.page, part=photo.part, sha256=photo.sha256)
        return record | {
            "status": "ok",
            "width": photo.width,
            "height": photo.height,
            "verdict": self.verdict.value,
            "reason": self.reason,
            "notes": list(self.notes),
            "score": self.score,
            "regions": [region.to_dict() for region in self.regions],
            "provenance": self.provenance,
        }

    def _repr_png_(self) -> bytes:
        """A notebook shows the overlay."""
        file = io.BytesIO()
        Image.fromarray(overlay(self.photo.pixels, self.heatmap, self.mask, max_side=1024)).save(file, "PNG")
        return file.getvalue()


def error_record(
    path: str | None,
    error: str | None,
    *,
    model: str,
    page: int | None = None,
    part: int | None = None,
    sha256: str | None = None,
) -> dict[str, Any]:
    """The JSON form for a file that could not be analysed: the same keys, empty."""
    return {
        "schema": SCHEMA,
        "path": path,
        "page": page,
        "part": part,
        "sha256": sha256,
        "status": "error",
        "error": error,
        "width": None,
        "height": None,
        "model": model,
        "verdict": None,
        "reason": None,
        "notes": [],
        "score": None,
        "regions": [],
        "provenance": None,
    }

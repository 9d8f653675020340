"""What an analysis returns, and its one JSON form."""

import io
import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import numpy as np
from PIL import Image

from tamperlens.orientation import Box
from tamperlens.overlay import FAINT, overlay
from tamperlens.photo import Photo

if TYPE_CHECKING:
    from tamperlens.archive.reuse.pair import Pair

SCHEMA = 1

CredentialsState = Literal["valid", "untrusted", "invalid", "absent"]
AiKind = Literal["generated", "edited"]
AiPlace = Literal["c2pa", "xmp", "generator_settings", "aigc_label", "edit_record"]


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
    """The clues that single it out: `clone`, `jpeg_history`, `noise`, `text`, `twin_glyphs`, or `appearance`.
    Text that a PDF covers and retypes has `overlay`."""
    source_box: Box | None = None
    """Where the same pixels stand elsewhere in the photo, if it is a verified copy."""


@dataclass(frozen=True)
class Location:
    """The other side of a finding that concerns two pictures, or two parts of one."""

    path: str | None = None
    """None where it lies in the same photo."""
    page: int | None = None
    part: int | None = None
    box: Box | None = None


@dataclass(frozen=True)
class Finding:
    """Something that deserves a person's look. Boxes are x, y, width and height, in upright pixels."""

    kind: str
    """Such as `edit` or `copy`. Later releases add kinds."""
    summary: str
    """A sentence that stands by itself."""
    box: Box | None = None
    other: Location | None = None


class Manifest(TypedDict):
    signer: str | None
    signed: str | None
    generator: str | None
    actions: list[str]


class AiOrigin(TypedDict):
    kind: AiKind
    declared_in: AiPlace


class Provenance(TypedDict):
    """What the file says about itself. It plays no part in the verdict."""

    c2pa: CredentialsState
    c2pa_reason: str | None
    c2pa_manifest: Manifest | None
    ai_origin: AiOrigin | None
    camera: str | None
    lens: str | None
    software: list[str]
    taken: str | None
    created: str | None
    modified: str | None
    jpeg_quality: int | None
    earlier_jpeg_quality: int | None
    has_thumbnail: bool


@dataclass(frozen=True, kw_only=True)
class Result:
    """One line of `tamperlens scan --jsonl`. Every key is always present, and empty where it does not apply."""

    __pydantic_config__ = {"json_schema_serialization_defaults_required": True}  # noqa: RUF012 (for OpenAPI)

    schema: int = SCHEMA
    path: str | None = None
    page: int | None = None
    part: int | None = None
    sha256: str | None = None
    status: Literal["ok", "error"] = "error"
    error: str | None = None
    width: int | None = None
    height: int | None = None
    model: str = ""
    false_alarm_rate: float | None = None
    verdict: Verdict | None = None
    reason: str | None = None
    notes: tuple[str, ...] = ()
    score: float | None = None
    regions: tuple[Region, ...] = ()
    findings: tuple[Finding, ...] = ()
    provenance: Provenance | None = None

    def to_dict(self) -> dict[str, Any]:
        """With JSON's own types only, so that it equals a row read back from a file."""
        return json.loads(json.dumps(asdict(self)))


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
    findings: tuple[Finding, ...]
    layers: dict[str, np.ndarray] = field(repr=False)
    """float32 maps, 0..1 on a fixed scale, coarser than the photo but covering it: `jpeg_history`, `clone` and
    `noise` from the default model, `edges` from EASA. A trace that does not apply is left out."""
    provenance: Provenance = field(repr=False)
    pairs: tuple[Pair, ...] = field(default=(), repr=False)
    """The matches behind the `reuse` findings, each with the archive's copy of the earlier picture."""

    def to_dict(self) -> dict[str, Any]:
        """The JSON form that the CLI and the HTTP API also give."""
        of_photo = {key: getattr(self.photo, key) for key in ("path", "page", "part", "sha256", "width", "height")}
        own = {key: value for key, value in vars(self).items() if key in Result.__dataclass_fields__}
        return Result(status="ok", **of_photo, **own).to_dict()

    def picture(self, max_side: int | None = None) -> np.ndarray:
        """uint8 RGB: the photo under its heat map. That is faint if `inconclusive`, and absent on `no_evidence`."""
        strength = {Verdict.TAMPERED: 1, Verdict.INCONCLUSIVE: FAINT, Verdict.NO_EVIDENCE: 0}[self.verdict]
        return overlay(self.photo.pixels, self.heatmap, self.mask, max_side, strength)

    def _repr_png_(self) -> bytes:
        """A notebook shows the overlay."""
        file = io.BytesIO()
        Image.fromarray(self.picture(1024)).save(file, "PNG")
        return file.getvalue()


def error_record(path: str | None, error: str | None, **known: Any) -> dict[str, Any]:
    """The JSON form for a file that could not be analysed. `known` holds other keys, such as `model` and `page`."""
    return Result(path=path, error=error, **known).to_dict()


def with_every_key(stored: dict[str, Any]) -> dict[str, Any]:
    """A stored row, with an empty value for each key that was added since it was written."""
    return stored if stored.keys() >= Result.__dataclass_fields__.keys() else Result().to_dict() | stored

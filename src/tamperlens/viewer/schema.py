"""The JSON form, described for OpenAPI. `results.py` writes it, and a test keeps the two in step."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from tamperlens.results import Verdict

Box = Annotated[list[int], Field(min_length=4, max_length=4, description="x, y, width, height, in upright pixels.")]


class Region(BaseModel):
    box: Box
    score: float
    evidence: list[str]
    source_box: Box | None


class Manifest(BaseModel):
    signer: str | None
    signed: str | None
    generator: str | None
    actions: list[str]


class AiOrigin(BaseModel):
    kind: Literal["generated", "edited"]
    declared_in: Literal["c2pa", "xmp", "generator_settings"]


class Provenance(BaseModel):
    """What the file says about itself. It plays no part in the verdict."""

    c2pa: Literal["valid", "untrusted", "invalid", "absent"]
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


class Result(BaseModel):
    """One line of `tamperlens scan --jsonl`."""

    schema_version: int = Field(alias="schema")
    path: str | None = Field(description="The file name that the upload gave.")
    page: int | None
    part: int | None
    sha256: str | None
    status: Literal["ok", "error"]
    error: str | None
    width: int | None
    height: int | None
    model: str
    verdict: Verdict | None
    reason: str | None
    notes: list[str]
    score: float | None
    regions: list[Region]
    provenance: Provenance | None


class Refusal(BaseModel):
    status: Literal["error"]
    error: str


RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"model": Result, "description": "The photo was analysed."},
    400: {"model": Refusal, "description": "A wrong call: no `file`, a bad `page` or an unknown `model`."},
    401: {"model": Refusal, "description": "The server has a token, and it is missing or wrong."},
    403: {"model": Refusal, "description": "A foreign Host or Origin."},
    408: {"model": Refusal, "description": "The upload stalled."},
    413: {"model": Refusal, "description": "The upload is over the size limit."},
    422: {"model": Result, "description": "The file could not be analysed; `error` names the cause."},
    503: {"model": Refusal, "description": "The queue is full; see Retry-After."},
}

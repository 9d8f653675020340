"""The HTTP API's answers, for OpenAPI."""

from typing import Any, Literal

from pydantic import BaseModel

from tamperlens.results import Result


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

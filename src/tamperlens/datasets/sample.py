"""One labelled photo of a data set."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Sample:
    image: Path
    mask: Path | None
    """None for an authentic photo, and for a forgery whose mask is missing."""
    forged: bool
    group: str
    """The source photo: samples of one group belong in one split."""
    split: str | None = None

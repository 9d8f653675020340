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
    donors: tuple[str, ...] = ()
    """The groups of other photos that gave pixels to this one."""
    source_mask: Path | None = None
    """For a copy-move, the region that was copied."""
    mask_colour: str = "white"
    """The colour of the edited region in both masks: one of `masks.COLOURS`."""
    kind: str | None = None
    """The kind of edit or of photo; `evaluate` breaks its figures down by it."""
    labelled: bool = True
    """False when `forged` only says that there is a mask. A blank mask then means an authentic photo."""

    @property
    def sources(self) -> set[str]:
        return {self.group, *self.donors}

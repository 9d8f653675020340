"""A verified match, and its findings."""

from dataclasses import asdict, dataclass, field
from typing import Any

from tamperlens.orientation import Box
from tamperlens.results import Finding, Location

KIND = "reuse"


@dataclass(frozen=True)
class Pair:
    """A picture, or a part of one, and where it stood before. Boxes are in each photo's upright pixels."""

    box: Box
    other: Location
    whole: bool
    """Whether the box is nearly all of the new photo."""
    changes: tuple[str, ...]
    """From the earlier picture to the new, such as `mirrored` and `cropped`."""
    differences: tuple[tuple[Box, Box], ...]
    """Each in the new photo and in the earlier one."""
    view: int
    to_copy: list[list[float]]
    """(3, 3), from the new photo to `copy`."""
    copy: bytes = field(repr=False)
    """What the archive keeps of the earlier picture: a small JPEG file."""

    def findings(self) -> list[Finding]:
        name, (*first, last) = name_of(self.other), self.changes
        how = f"{', '.join(first)} and {last}" if first else last
        found = [
            Finding(KIND, f"{'Also' if self.whole else 'This part is also'} in {name}, {how}.", self.box, self.other)
        ]
        for here, there in self.differences:
            other = Location(self.other.path, self.other.page, self.other.part, there)
            found.append(Finding(KIND, f"This area differs from the same picture in {name}.", here, other))
        return found

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "copy"}

    @classmethod
    def from_dict(cls, stored: dict[str, Any], copy: bytes) -> Pair:
        fields: dict[str, Any] = stored | {"other": Location(**stored["other"]), "copy": copy}
        return cls(**fields)


def name_of(other: Location) -> str:
    """As it stands in a summary."""
    place = [f"{word} {number}" for word, number in (("page", other.page), ("photo", other.part)) if number]
    return f"{other.path} ({', '.join(place)})" if place else str(other.path)

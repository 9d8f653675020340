"""A model folder describes itself in `card.json`."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tamperlens.errors import UsageError
from tamperlens.outputs import replacing

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parents[1] / "weights"


@dataclass(frozen=True)
class Card:
    name: str
    architecture: str
    """`fusion`, `fl-mobilevit` or `easa`."""
    inputs: dict[str, Any]
    """What the graphs take. `traces` lists the traces; a network that asks for none gives its square `size`."""
    files: dict[str, str]
    """The SHA-256 of each weights file, by name."""
    training: dict[str, Any]
    """The recipe, the data and the budget."""
    calibration: dict[str, Any] | None = None
    """Written by `calibrate`."""
    format_version: int = FORMAT_VERSION

    def save(self, folder: Path) -> None:
        with replacing(folder / "card.json") as draft:
            draft.write_text(json.dumps(asdict(self), indent=1) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Card:
        try:
            fields = json.loads((folder / "card.json").read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise UsageError(f"The model in {folder} was written by a newer Tamperlens; upgrade to use it.")
            return cls(**fields)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UsageError(f"The model card in {folder} cannot be read: {error}") from error

    def verify(self, folder: Path) -> None:
        for name, expected in self.files.items():
            if not (folder / name).is_file() or checksum(folder / name) != expected:
                raise UsageError(f"{folder / name} is missing or damaged: its checksum is not the card's.")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(card: Card) -> str:
    """Changes whenever the weights or the calibration do."""
    return hashlib.sha256(json.dumps([card.files, card.calibration], sort_keys=True).encode()).hexdigest()


def shipped_models() -> list[str]:
    return sorted(card.parent.name for card in SHIPPED.glob("*/card.json"))


def model_folder(model: str | os.PathLike[str]) -> Path:
    """The folder of a shipped model, by name, or else the folder at that path."""
    if model in shipped_models():
        return SHIPPED / model
    if (Path(model) / "card.json").is_file():
        return Path(model)
    names = ", ".join(shipped_models())
    raise UsageError(f"Unknown model {os.fspath(model)!r}: choose {names}, or a folder that `export` wrote.")


def verified_model(model: str | os.PathLike[str]) -> tuple[Path, Card]:
    """A model's folder and its card, once the weights there have proved to be the card's."""
    folder = model_folder(model)
    card = Card.load(folder)
    card.verify(folder)
    return folder, card

"""What a scan was asked to do, in a form that can be sent to a worker."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from tamperlens import __version__
from tamperlens.batch.memory import BYTES_PER_SAM_WORKER, BYTES_PER_WORKER
from tamperlens.orientation import Box
from tamperlens.provenance import load_trust_list
from tamperlens.runtime.calibration import chosen_rate
from tamperlens.runtime.card import Card, fingerprint, model_folder, shipped_models


@dataclass(frozen=True)
class Settings:
    model: str
    """A shipped model's name or an absolute folder, so that it means the same to every worker."""
    model_name: str
    false_alarm_rate: float
    trust_list: str | None
    device: str
    pictures: bool
    """Whether to draw masks and overlays."""
    timeout: float | None
    """Seconds for a photo of up to 10 megapixels; a larger one gets more in proportion. None for the default."""
    key: str
    """Changes with anything that could change a row."""
    region: Box | None = None
    include_private: bool = False
    worker_bytes: int = BYTES_PER_WORKER
    """The memory of a worker that has loaded the model."""

    @classmethod
    def resolve(
        cls,
        model: str = "default",
        false_alarm_rate: float | None = None,
        trust_list: Path | None = None,
        device: str = "cpu",
        pictures: bool = False,
        timeout: float | None = None,
        region: Box | None = None,
        include_private: bool = False,
    ) -> Settings:
        folder = model_folder(model)
        card = Card.load(folder)
        false_alarm_rate = chosen_rate(card, false_alarm_rate)
        anchors = load_trust_list(trust_list) if trust_list else None
        parts = [__version__, card.name, card.inputs, fingerprint(card), false_alarm_rate, anchors, device]
        parts += [region] if region else []
        parts += ["private"] if include_private else []
        return cls(
            model if model in shipped_models() else str(folder.absolute()),
            card.name,
            false_alarm_rate,
            str(Path(trust_list).absolute()) if trust_list else None,
            device,
            pictures,
            timeout,
            hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16],
            region,
            include_private,
            BYTES_PER_SAM_WORKER if card.architecture == "easa" else BYTES_PER_WORKER,
        )

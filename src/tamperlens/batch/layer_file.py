"""What a scan keeps beside a row, so that the review desk can show it in full without running a model."""

import io
import json
import zipfile
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from tamperlens import __version__
from tamperlens.archive.folder import Record, layers_path
from tamperlens.overlay import MAP_SIDE, shrink, to_levels
from tamperlens.results import Analysis
from tamperlens.runtime.calibration import thresholds
from tamperlens.runtime.card import Card, fingerprint

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Setup:
    """How an analysis was made, beyond what its row says."""

    fingerprint: str
    calibrated_on: str
    thresholds: list[float]
    traces: list[str]
    trust_list: str | None
    version: str = __version__

    @classmethod
    def of(cls, card: Card, rate: float, trust_list: Path | None) -> Setup:
        limits, traces = list(thresholds(card, rate)), card.inputs.get("traces", [])
        trusted = trust_list.name if trust_list else None
        return cls(fingerprint(card), (card.calibration or {})["set"], limits, traces, trusted)


@dataclass(frozen=True)
class LayerFile:
    setup: Setup
    heatmap: np.ndarray
    layers: dict[str, np.ndarray]
    quotes: list[str]
    """The sentences in the row's findings that quote what a PDF hides."""


def pack_layers(analysis: Analysis, setup: Setup) -> bytes:
    """An .npz file: each map as uint8, and the rest as JSON in `about`."""
    said = " ".join(finding.summary for finding in analysis.findings)
    about = {
        "format_version": FORMAT_VERSION,
        "row": [analysis.photo.sha256, analysis.score],
        "setup": asdict(setup),
        "quotes": [change.secret for change in analysis.photo.changes if change.secret and change.secret in said],
    }
    maps = {"heatmap": analysis.heatmap} | analysis.layers
    levels = {name: to_levels(shrink(values, MAP_SIDE)) for name, values in maps.items()}
    np.savez_compressed(file := io.BytesIO(), allow_pickle=False, about=json.dumps(about).encode(), **levels)
    return file.getvalue()


def read_layers(folder: Path, record: Record) -> LayerFile | None:
    """None if the file was never written, is damaged, or belongs to another result or a later release."""
    faults = OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile, zlib.error
    with suppress(*faults), np.load(folder / layers_path(record)) as stored:
        about = json.loads(stored["about"].item())
        if about["format_version"] <= FORMAT_VERSION and about["row"] == [record["sha256"], record["score"]]:
            maps = {name: stored[name] / np.float32(255) for name in stored if name != "about"}
            return LayerFile(Setup(**about["setup"]), maps.pop("heatmap"), maps, about["quotes"])
    return None

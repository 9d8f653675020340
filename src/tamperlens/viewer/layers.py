"""The layers of the view, each with how to read it and what fools it."""

from dataclasses import dataclass, field, replace

import numpy as np

from tamperlens.orientation import upright
from tamperlens.overlay import FAINT, shrink
from tamperlens.results import Analysis, Verdict
from tamperlens.traces.maps import TRACES
from tamperlens.traces.trace import Wording
from tamperlens.viewer.error_levels import error_levels
from tamperlens.viewer.pictures import as_jpeg, map_picture

_TRACE_OPACITY = 0.78
_ERROR_LEVEL_SIDE = 2560


@dataclass(frozen=True)
class Layer(Wording):
    name: str = field(kw_only=True)
    picture: str | None = None
    """None where the trace does not apply."""
    opacity: float = 1
    caveat: str | None = None
    """Why what it shows did not lead to an accusation."""


_HEAT = Layer(
    "Heat map",
    "The yellower the tint, the more strongly the model suspects an edit there.",
    "captions, logos, screenshots and unusual textures; it can miss a careful edit.",
    ("Unlikely", "Likely edited"),
    "The model’s opinion of a photo like this would mean nothing.",
    name="heat",
)
_FAINT_HEAT = {
    Verdict.INCONCLUSIVE: "Drawn faintly: some unedited photos show as much.",
    Verdict.NO_EVIDENCE: "On this photo, nothing is strong enough to count.",
}
_WEIGHED = "No edit was found: unedited photos show this too."
_NOT_KEPT = "The scan kept only its overlay, which is shown. Scan into a new folder to get every layer."
_ACCUSING = ("clone", "edges")
"""Layers that look like a finding wherever they are bright."""
_TRACES = (
    *(Layer(**vars(trace.wording), name=trace.name) for trace in TRACES.values()),
    Layer(
        "Seams",
        "Bright lines are where the model sees the border of a pasted area.",
        "the natural outline of a sharp object on a soft background.",
        ("No seam", "Seam"),
        name="edges",
    ),
)
_ERROR_LEVELS = Layer(
    "Error levels",
    "ELA shows what one more JPEG save changes: similar surfaces should look alike. It is not part of the verdict.",
    "edges, fine detail and strong colours, which are bright in any photo.",
    name="ela",
)


def is_judged(analysis: Analysis) -> bool:
    """False for a photo that is too small or too flat, and for a PDF's page: no score stands behind its verdict."""
    return analysis.verdict != Verdict.INCONCLUSIVE or bool(analysis.regions)


def build_layers(analysis: Analysis, traces: list[str], brief: bool = False) -> list[Layer]:
    """The heat map; and, unless `brief`, each trace that the model asks for or gave, and error levels."""
    caveat = _FAINT_HEAT.get(analysis.verdict)
    heat = replace(_HEAT, picture=map_picture(analysis.heatmap), opacity=FAINT if caveat else 1, caveat=caveat)
    layers = [heat if is_judged(analysis) else _HEAT]
    if brief:
        return layers
    order = {name: place for place, name in enumerate(traces)}
    for trace in sorted(_TRACES, key=lambda trace: order.get(trace.name, len(order))):
        if trace.name in analysis.layers:
            layer = replace(trace, picture=map_picture(analysis.layers[trace.name], _TRACE_OPACITY))
            if analysis.verdict == Verdict.NO_EVIDENCE:
                layer = replace(layer, caveat=_WEIGHED, opacity=FAINT if trace.name in _ACCUSING else 1)
            layers.append(layer)
        elif trace.name in traces:
            layers.append(trace)
    return [*layers, _error_levels(analysis)]


def stored_layers(analysis: Analysis, overlay: np.ndarray | None, lost: bool, brief: bool) -> list[Layer]:
    """For a row whose original is `lost`, which has none; or else one whose layers were not kept."""
    if lost:
        return []
    heat = replace(_HEAT, unavailable="The scan did not keep it.") if is_judged(analysis) else _HEAT
    if overlay is not None and analysis.regions:
        opacity = 1 if analysis.verdict == Verdict.TAMPERED else 2 * FAINT  # an earlier release tinted these in full
        heat = replace(_HEAT, picture=as_jpeg(overlay, _ERROR_LEVEL_SIDE), opacity=opacity, caveat=_NOT_KEPT)
    return [heat] if brief else [heat, _error_levels(analysis)]


def _error_levels(analysis: Analysis) -> Layer:
    photo = analysis.photo
    levels = upright(shrink(error_levels(photo.stored), _ERROR_LEVEL_SIDE), photo.orientation)
    return replace(_ERROR_LEVELS, picture=as_jpeg(levels, _ERROR_LEVEL_SIDE))

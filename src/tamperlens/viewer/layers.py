"""The layers of the view, each with how to read it and what fools it."""

from dataclasses import dataclass, field, replace

from tamperlens.orientation import upright
from tamperlens.overlay import shrink
from tamperlens.results import Analysis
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


_HEAT = Layer(
    "Heat map",
    "The yellower the tint, the more strongly the model suspects an edit there.",
    "captions, logos, screenshots and unusual textures; it can miss a careful edit.",
    ("Unlikely", "Likely edited"),
    "The model’s opinion of a photo like this would mean nothing.",
    name="heat",
)
_NOTHING_FOUND = "A tint marks what the model suspects. On this photo, none is strong enough to count."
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


def build_layers(analysis: Analysis, traces: list[str], judged: bool) -> list[Layer]:
    """The heat map, each trace that the model asks for or gave, and error levels."""
    heat = _HEAT if analysis.regions else replace(_HEAT, reading=_NOTHING_FOUND)
    layers = [replace(heat, picture=map_picture(analysis.heatmap)) if judged else heat]
    for trace in _TRACES:
        if trace.name in analysis.layers:
            layers.append(replace(trace, picture=map_picture(analysis.layers[trace.name], _TRACE_OPACITY)))
        elif trace.name in traces:
            layers.append(trace)
    photo = analysis.photo
    levels = upright(shrink(error_levels(photo.stored), _ERROR_LEVEL_SIDE), photo.orientation)
    return [*layers, replace(_ERROR_LEVELS, picture=as_jpeg(levels, _ERROR_LEVEL_SIDE))]

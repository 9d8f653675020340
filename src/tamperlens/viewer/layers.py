"""The layers of the view, each with how to read it and what fools it."""

from dataclasses import dataclass, replace

from tamperlens.orientation import upright
from tamperlens.overlay import shrink
from tamperlens.results import Analysis
from tamperlens.viewer.error_levels import error_levels
from tamperlens.viewer.pictures import as_jpeg, map_picture

_TRACE_OPACITY = 0.78
_ERROR_LEVEL_SIDE = 2560


@dataclass(frozen=True)
class Layer:
    name: str
    title: str
    reading: str
    fooled_by: str
    scale: tuple[str, str] | None = None
    """What the two ends of the colour scale mean."""
    unavailable: str = "It could not be measured on this photo."
    picture: str | None = None
    """None where the trace does not apply."""


_HEAT = Layer(
    "heat",
    "Heat map",
    "The yellower the tint, the more strongly the model suspects an edit there.",
    "captions, logos, screenshots and unusual textures; it can miss a careful edit.",
    ("Unlikely", "Likely edited"),
    "The model’s opinion of a photo like this would mean nothing.",
)
_NOTHING_FOUND = "A tint marks what the model suspects. On this photo, none is strong enough to count."
_TRACES = (
    Layer(
        "jpeg_history",
        "JPEG history",
        "A bright patch lacks the marks that an earlier JPEG save left on the rest, as pasted pixels do.",
        "flat or overexposed areas; resizing or a low-quality save erases the marks.",
        ("Same history", "Different"),
        "It needs the marks of an earlier JPEG save, and this photo shows none.",
    ),
    Layer(
        "clone",
        "Clones",
        "Bright areas come in pairs: the same pixels stand in two places, perhaps turned, scaled or mirrored.",
        "things that really repeat, such as tiles, windows and printed letters.",
        ("Unique", "Repeated"),
    ),
    Layer(
        "noise",
        "Noise",
        "Bright areas are grainier or smoother than is usual for this photo; look for one shaped like an object.",
        "fine texture, out-of-focus backgrounds, clear sky and a phone’s own smoothing.",
        ("Usual noise", "Unusual"),
    ),
    Layer(
        "edges",
        "Seams",
        "Bright lines are where the model sees the border of a pasted area.",
        "the natural outline of a sharp object on a soft background.",
        ("No seam", "Seam"),
    ),
)
_ERROR_LEVELS = Layer(
    "ela",
    "Error levels",
    "ELA shows what one more JPEG save changes: similar surfaces should look alike. It is not part of the verdict.",
    "edges, fine detail and strong colours, which are bright in any photo.",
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

"""The choices that shape the network."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Widths(NamedTuple):
    stages: tuple[int, ...]
    """Channels of the stem and of the five stages."""
    tokens: tuple[int, ...]
    """Channels of the three transformers."""
    expansion: int
    """Of the MV2 blocks."""


WIDTHS = {
    "xxs": Widths((16, 16, 24, 48, 64, 80), (64, 80, 96), 2),
    "xs": Widths((16, 32, 48, 64, 80, 96), (96, 120, 144), 4),
    "s": Widths((16, 32, 64, 96, 128, 160), (144, 192, 240), 4),
}


@dataclass(frozen=True)
class Design:
    """The paper's values, or our reading of it."""

    backbone: Literal["xxs", "xs", "s"] = "s"
    focusing_power: float = 3.0
    """The p of Eq. 1."""
    output_stride: Literal[8, 16, 32] = 16
    """Of the high-level map. Below 32, the last stages do not stride; at 8, the last one's entry also dilates by 2.

    At 16 and 256 pixels, the ASPP's rate of 18 reaches past the map, so the paper's recipe takes 8.
    """
    head_width: int = 256
    """Channels of the ASPP and the segmentation head."""
    low_level_skip: bool = False
    """Whether the segmentation head also reads the stride-4 maps, as DeepLabv3+ does."""
    projection_width: int = 256

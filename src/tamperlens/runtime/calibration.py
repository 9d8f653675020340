"""Thresholds from the scores of authentic photos, which a model's card keeps in rising order.

A new photo like the n in the card is as likely to fall in any of the n + 1 gaps between their scores. So it passes
the k-th highest with probability k / (n + 1), whatever the scores' distribution; ties only lower that.
"""

import math

from tamperlens.errors import UsageError
from tamperlens.photo import Photo
from tamperlens.photo.signatures import identify
from tamperlens.runtime.card import Card

DEFAULT_RATE = 0.02
INCONCLUSIVE_RATE = 0.1
_SIZE_MARGIN = 1.25
"""How far, in pixel count, a photo may lie beyond the calibration set before it earns a note."""


def rank(count: int, rate: float) -> int:
    """The largest k for which the k-th highest of `count` scores is passed at no more than `rate`."""
    if not 0 < rate < 1:
        raise UsageError(f"The false-alarm rate must lie between 0 and 1, such as 0.02 for 2%; got {rate:g}.")
    if (k := min(count, math.floor(rate * (count + 1) + 1e-9))) < 1:
        needed = math.ceil(1 / max(rate, 1e-18) - 1 - 1e-9)
        lowest = f" The lowest rate that they support is {lowest_rate(count):g}." if count else ""
        raise UsageError(
            f"A false-alarm rate of {rate:g} needs a calibration on at least {needed:,} authentic "
            f"photos, and this one has {count:,}.{lowest}"
        )
    return k


def lowest_rate(count: int) -> float:
    """1 / (count + 1), rounded up to two or three digits."""
    scale = 10 ** (len(str(count)) + 1)
    return -(-scale // (count + 1)) / scale


def chosen_rate(card: Card, asked: float | None, count: int | None = None) -> float:
    """The rate asked for; else the default, or the card's own where `count` photos are too few for the default.

    `count` is the size of the card's sample unless a new one is about to replace it.
    """
    if asked is not None:
        return asked
    calibration = card.calibration or {}
    count = len(calibration.get("scores", ())) if count is None else count
    return DEFAULT_RATE if lowest_rate(count) <= DEFAULT_RATE else calibration.get("false_alarm_rate", DEFAULT_RATE)


def thresholds(card: Card, rate: float) -> tuple[float, float]:
    """(lower, upper). A score *above* the upper one is `tampered`; one above the lower is `inconclusive`."""
    scores = (card.calibration or {}).get("scores")
    if not scores:
        raise UsageError(
            f"The model {card.name!r} is not calibrated: run `tamperlens calibrate` on a folder of authentic photos."
        )
    upper = scores[-rank(len(scores), rate)]
    return scores[-rank(len(scores), max(rate, INCONCLUSIVE_RATE))], upper


def file_format(photo: Photo) -> str | None:
    """Such as `JPEG` or `PNG`; None for a photo that came as pixels."""
    return identify(photo.data) if photo.data else None


def scope_notes(card: Card, photo: Photo) -> tuple[str, ...]:
    """A note for each way in which the photo lies outside the set that the thresholds came from."""
    calibration = card.calibration or {}
    caveat = "the false-alarm rate may not hold"
    notes = []
    if "pixels" in calibration:
        fewest, most = calibration["pixels"]
        pixels = photo.width * photo.height
        if not fewest / _SIZE_MARGIN <= pixels <= most * _SIZE_MARGIN:
            notes.append(
                f"At {pixels / 1e6:.3g} MP, this photo is {'larger' if pixels > most else 'smaller'} than the "
                f"calibration photos ({fewest / 1e6:.3g} to {most / 1e6:.3g} MP): {caveat}."
            )
    if "formats" in calibration and (name := file_format(photo)) and name not in calibration["formats"]:
        notes.append(f"The calibration photos include no {name} file: {caveat}.")
    return tuple(notes)

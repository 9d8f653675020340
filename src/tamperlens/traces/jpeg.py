"""JPEG history: an earlier save leaves a comb in each DCT frequency's histogram, and pasted blocks fall in its gaps.

Blocks cut off the file's grid show what the histograms would be without that save. From them, each candidate
earlier step predicts a comb; the likeliest one per frequency gives every block a log-likelihood ratio.
"""

from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from tamperlens.orientation import upright
from tamperlens.photo import Photo
from tamperlens.photo.pixels import strips
from tamperlens.traces.cells import CELL, cell_shape, pad_to
from tamperlens.traces.trace import Maps, Trace, Wording

_RATIOS = ("fit_low", "fit_middle", "fit_high", "fit", "observed_low", "observed_high")
HISTORY = (*_RATIOS, "comb_strength")
"""The channels that speak of an earlier save."""
_PER_BLOCK = (*_RATIOS, "detail")
_FREQUENCIES = sorted(((u, v) for u in range(8) for v in range(8) if u + v < 8), key=sum)
_WAVES = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) * np.sqrt([[1 / 8]] + [[1 / 4]] * 7)
_BASIS = np.column_stack([np.outer(_WAVES[u], _WAVES[v]).ravel() for u, v in _FREQUENCIES]).astype(np.float32)
_ALL = np.ones(3, np.float32)
_BANDS = (0, 6, 15, len(_FREQUENCIES))
_BINS = 80  # larger coefficients are too rare to say anything
_STEPS = np.arange(1, 37)
_ROUNDING = np.array([-0.8, -0.3, -0.01, 0.01, 0.3, 0.8], np.float32)  # quantiles of the error that decoding adds
_OUTLIERS = 0.08  # the share of coefficients that miss their comb even in an untouched block
_SAMPLE = 12_000  # blocks that the histograms need
# The luma table of the JPEG standard (Annex K), which most encoders scale by a quality setting.
_STANDARD = np.array(
    [
        [16, 11, 10, 16, 24, 40, 51, 61],
        [12, 12, 14, 19, 26, 58, 60, 55],
        [14, 13, 16, 24, 40, 57, 69, 56],
        [14, 17, 22, 29, 51, 87, 80, 62],
        [18, 22, 37, 56, 68, 109, 103, 77],
        [24, 35, 55, 64, 81, 104, 113, 92],
        [49, 64, 78, 87, 103, 121, 120, 101],
        [72, 92, 95, 98, 112, 100, 103, 99],
    ]
)


@dataclass(frozen=True)
class _Combs:
    """Per frequency, and for the ratios per bin: (F, _BINS + 1), with 0 in the last bin, which holds the overflow."""

    earlier_steps: np.ndarray
    gain: np.ndarray
    """The mean log-likelihood ratio per block; 0 where no earlier step is credible."""
    modelled: np.ndarray
    observed: np.ndarray
    """Ratios straight from the histograms, for combs that no single step explains."""


_COMBS: WeakKeyDictionary[Photo, _Combs] = WeakKeyDictionary()
"""Kept while a photo lives, so that `earlier_quality` need not repeat the trace's search."""


def jpeg_trace(photo: Photo) -> Maps:
    """`fit` is high where a block fits the photo's earlier save, and negative where it does not.

    It sums the modelled ratios of three bands; `observed` ones come straight from the histograms. `detail` is the
    share of non-zero coefficients, and `steps` the size of the file's own.
    """
    luma, steps = _luma_and_steps(photo)
    combs = _COMBS[photo] = _find_combs(luma, steps)
    maps = np.empty((len(_PER_BLOCK), *cell_shape(luma.shape)), np.float32)
    bands = (np.digitize(np.arange(len(steps)), _BANDS[1:])[:, None] == np.arange(3)).astype(np.float32)
    not_zero = np.broadcast_to(np.arange(_BINS + 1) > 0, combs.observed.shape) / len(steps)
    tables = [
        np.ascontiguousarray(table.T[np.minimum(np.arange(256), _BINS), None], np.float32)
        for table in (combs.modelled, combs.observed, not_zero)
    ]
    for rows in strips(luma.shape):
        bins = _quantise(_blocks(pad_to(luma[rows])), steps)[None]
        modelled, observed, detail = (cv2.LUT(bins, table)[0] @ bands for table in tables)
        ratios = np.column_stack([modelled, modelled @ _ALL, observed[:, 0], observed[:, 1] + observed[:, 2]])
        values = np.column_stack([np.arcsinh(ratios), detail @ _ALL])
        maps[:, rows.start // CELL : -(-rows.stop // CELL)] = values.T.reshape(len(maps), -1, maps.shape[2])
    if photo.jpeg and photo.jpeg.orientation != 1:
        maps = _turned(maps, luma.shape, photo.jpeg.orientation)
    of_photo = {
        "comb_strength": np.log1p(3 * combs.gain.sum()),
        "low_steps": np.log(steps[:6].mean()) / 2,
        "steps": np.log(steps.mean()) / 2,
    }
    constant = {name: np.broadcast_to(np.float32(value), maps.shape[1:]) for name, value in of_photo.items()}
    return dict(zip(_PER_BLOCK, maps, strict=True)) | constant


def jpeg_layer(maps: Maps) -> np.ndarray | None:
    """0..1: how badly each neighbourhood fits the earlier save; None if none shows."""
    if maps["comb_strength"][0, 0] < np.log1p(3 * 0.3):
        return None
    return np.clip(-cv2.blur(maps["fit"], (3, 3)) / 1.5, 0, 1)


def _shrink(maps: Maps, small: np.ndarray) -> Maps:
    """The history is kept from the native size, since shrinking erases it."""
    size = cell_shape(small.shape)[::-1]
    return {name: cv2.resize(layer, size, interpolation=cv2.INTER_AREA) for name, layer in maps.items()}


def _turned(maps: np.ndarray, shape: tuple[int, ...], orientation: int) -> np.ndarray:
    """From the file's blocks to the upright photo's cells. Each cell takes the block that holds its middle."""
    places = (np.broadcast_to(index // CELL, shape) for index in np.ogrid[: shape[0], : shape[1]])
    rows, columns = (upright(place, orientation) for place in places)
    middles = np.ix_(*(np.minimum(np.arange(0, side, CELL) + CELL // 2, side - 1) for side in rows.shape))
    return np.ascontiguousarray(maps[:, rows[middles], columns[middles]])


TRACE = Trace(
    "jpeg_history",
    (*_PER_BLOCK, "comb_strength", "low_steps", "steps"),
    jpeg_trace,
    _shrink,
    jpeg_layer,
    Wording(
        "JPEG history",
        "A bright patch lacks the marks that an earlier JPEG save left on the rest, as pasted pixels do.",
        "flat or overexposed areas; resizing or a low-quality save erases the marks.",
        ("Same history", "Different"),
        "It needs the marks of an earlier JPEG save, and this photo shows none.",
    ),
    clue="its JPEG history differs from the rest",
    margin=0.12,
)


def standard_table(quality: int) -> np.ndarray:
    """The (8, 8) luma steps that libjpeg uses at a quality from 1 to 100."""
    scale = 5000 // quality if quality < 50 else 200 - 2 * quality
    return np.clip((_STANDARD * scale + 50) // 100, 1, 255)


def earlier_quality(photo: Photo) -> int | None:
    """The libjpeg quality nearest to an earlier save on the same grid, where several frequencies agree on one."""
    combs = _COMBS.get(photo) or _find_combs(*_luma_and_steps(photo))
    clear = combs.gain > 0.04
    qualities = range(30, 99)
    tables = np.array([standard_table(quality) for quality in qualities])[:, *np.transpose(_FREQUENCIES)]
    misfit = np.minimum(np.abs(np.log(tables / combs.earlier_steps)), 0.3)[:, clear]
    if clear.sum() < 4 or misfit.mean(1).min() > 0.15:
        return None
    return qualities[misfit.mean(1).argmin()]


def _luma_and_steps(photo: Photo) -> tuple[np.ndarray, np.ndarray]:
    if photo.jpeg is None:
        return cv2.cvtColor(photo.stored, cv2.COLOR_RGB2GRAY), np.ones(len(_FREQUENCIES), np.float32)
    return photo.jpeg.luma, np.maximum(photo.jpeg.table[tuple(np.transpose(_FREQUENCIES))], 1)


def _blocks(luma: np.ndarray, every: int = 1) -> np.ndarray:
    """uint8 (n, 64): the whole blocks of every so many rows of blocks."""
    rows, columns = luma.shape[0] // CELL, luma.shape[1] // CELL
    bands = np.ascontiguousarray(luma[: rows * CELL, : columns * CELL].reshape(rows, CELL, columns * CELL)[::every])
    lines = np.ascontiguousarray(bands.view(np.uint64).transpose(0, 2, 1))  # a block's row moves as one number
    return lines.view(np.uint8).reshape(-1, CELL * CELL)


def _transform(blocks: np.ndarray, steps: np.ndarray | float) -> np.ndarray:
    """(n, F) DCT coefficients, counted in `steps`."""
    return (blocks - np.float32(128)) @ (_BASIS / steps)


def _quantise(blocks: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """uint8 (n, F): each coefficient's absolute size, rounded."""
    coefficients = _transform(blocks, steps)
    # Halves, which some frequencies hit exactly, would be rounded to even numbers, and that is a comb.
    return cv2.convertScaleAbs(coefficients, alpha=1.00001) if len(blocks) else coefficients.astype(np.uint8)


def _histograms(bins: np.ndarray, length: int) -> np.ndarray:
    """float32 (F, length). What lies beyond is left out."""
    return np.stack([cv2.calcHist([row], [0], None, [length], [0, length]).ravel() for row in bins.T.copy()])


@lru_cache(1)  # the photos of one batch tend to share their steps
def _bin_edges(*steps: float) -> tuple[np.ndarray, np.ndarray]:
    """Where each bin ends, as flat indices into the (F, 2049) cumulative distributions.

    Without an earlier save they are (1, F, 1, bins), and with one (rounding errors, F, earlier steps, bins).
    """
    edges = (np.arange(_BINS, dtype=np.float32) + 0.5) * np.array(steps, np.float32)[None, :, None, None]
    earlier, starts = _STEPS[:, None].astype(np.float32), 2049 * np.arange(len(steps), dtype=np.int32)[:, None, None]
    combed = (np.floor((edges + _ROUNDING[:, None, None, None]) / earlier) + 0.5) * earlier
    plain, combed = (np.clip(2 * limits, 0, 2048).astype(np.int32) + starts for limits in (edges, combed))
    return plain, combed


def _find_combs(luma: np.ndarray, steps: np.ndarray) -> _Combs:
    def sample(top: int, left: int) -> np.ndarray:
        blocks = _blocks(luma[top:, left:], max(1, luma.size // 64 // _SAMPLE))
        levels = blocks.T.copy()
        low, high = levels.min(0), levels.max(0)
        return blocks[(low > 0) & (high < 255) & (high > low)]  # clipping and flat fills fake a comb

    counts = _histograms(_quantise(sample(0, 0), steps), _BINS)
    # The cumulative distribution without an earlier save, in half units, smoothed, with a thin floor.
    fine = _histograms(np.abs(_transform(np.vstack([sample(4, 4), sample(3, 5)]), 0.5)).astype(np.uint16), 2048)
    fine[:, 8:] = cv2.blur(fine, (9, 1))[:, 8:]
    fine[:, 60:] = cv2.blur(fine, (41, 1))[:, 60:]
    below = np.pad(np.cumsum(fine + 0.004, axis=1, dtype=np.float64), ((0, 0), (1, 0)))
    below = (below / below[:, -1:]).astype(np.float32)
    plain, combed = (np.diff(below.take(edges).mean(0), prepend=np.float32(0)) for edges in _bin_edges(*steps))
    plain += 1e-7
    odds = _OUTLIERS + (1 - _OUTLIERS) * (combed + 1e-7) / plain
    # A step is judged against a photo of which a fifth may be pasted, and must beat what chance gives.
    fit = (np.log(0.2 + 0.8 * odds) * counts[:, None]).sum(2)
    best = fit.argmax(1)
    blocks = max(1.0, counts.sum(1).max())
    gain = np.where(fit.max(1) > 5 + 0.003 * blocks, fit.max(1) / blocks, 0)
    modelled = np.log(odds[np.arange(len(steps)), best]) * (gain > 0)[:, None]
    expected = plain[:, 0] * counts.sum(1, keepdims=True)
    observed = np.log((counts + 6) / (expected + 6))
    return _Combs(_STEPS[best], gain, *(np.pad(table, ((0, 0), (0, 1))) for table in (modelled, observed)))

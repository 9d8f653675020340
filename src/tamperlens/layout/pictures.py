"""Finds the pictures inside an image: rectangles of continuous tone that a flat ground sets apart.

Only a ground separates pictures. A rectangle pasted into a photo, or photos that abut, stay one picture.
"""

import cv2
import numpy as np

from tamperlens.layout.rectangles import Piece, area_of, find_pieces, window, without_frame
from tamperlens.orientation import Box

MOST_PICTURES = 100
_DEEPEST = 4  # such as a photo, in a frame, on a card, on a page
_TOLERANCES = (1, 10)  # in grey levels: for a ground as it was drawn, and for one with a JPEG's ringing
_FRAME_TOLERANCE = 20
_GROUNDS = 3
_SEARCH_PIXELS = 4_000_000
_LEAST_COVER, _SURE_COVER, _MOST_COVER = 0.02, 0.3, 0.96
"""Of the image, by all its pictures together. Short of the second, small ones that look like logos do not count."""
_LEAST_BESIDE = 0.025
"""Of the largest picture's area. Less is an icon or an avatar."""
_LEAST_STRAIGHT = 0.7
_LEAST_TONE = 0.03


def find_pictures(pixels: np.ndarray) -> list[Box]:
    """The photos in a screenshot or the panels of a figure, from the top down, without their frames.

    `pixels` is uint8 (H, W, 3) RGB. The list is empty where the image is one picture or holds none.
    """
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    step = int(np.ceil(np.sqrt(grey.size / _SEARCH_PIXELS)))
    found = _inside(np.ascontiguousarray(grey[::step, ::step]), _DEEPEST)
    boxes = [(step * x, step * y, step * (width - 1) + 1, step * (height - 1) + 1) for x, y, width, height in found]
    least = _LEAST_BESIDE * max(map(area_of, boxes), default=0)
    boxes = [without_frame(grey, box) for box in boxes if area_of(box) >= least]
    cover = sum(map(area_of, boxes))
    if cover < _SURE_COVER * grey.size:
        cover = sum(area_of(box) for box in boxes if area_of(box) > 0.1 * grey.size or not _is_print(grey[window(box)]))
    is_layout = cover >= _LEAST_COVER * grey.size and len(boxes) <= MOST_PICTURES
    if len(boxes) == 1 and cover > _MOST_COVER * grey.size:
        return []  # a stray line along a photo's border
    return sorted(boxes, key=lambda box: box[1::-1]) if is_layout else []


def find_framed(pixels: np.ndarray) -> list[Box]:
    """The few largest rectangles that a white or black line sets off within a picture: insets, or pastes."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    pieces = [piece for ground in (255, 0) for piece in find_pieces(grey, ground, _FRAME_TOLERANCE)]
    boxes = [box for box, _, is_rectangle, _ in pieces if is_rectangle and 0.03 < area_of(box) / grey.size < 0.4]
    return [without_frame(grey, box) for box in sorted(boxes, key=area_of)[-3:]]


def _inside(grey: np.ndarray, depth: int) -> list[Box]:
    """The pictures on the first ground that holds any."""
    for ground in _grounds(grey) if depth else ():
        for tolerance in _TOLERANCES:
            if boxes := _on_ground(grey, ground, tolerance, depth):
                return boxes
    return []


def _grounds(grey: np.ndarray) -> list[int]:
    """The commonest levels of flat stretches. Thin gutters may show none, so white and black count if present."""
    step = max(1, min(grey.shape) // 64)
    votes, present = np.zeros(256, int), np.zeros(256, int)
    for lines in (grey[::step], grey[:, ::step].T):
        stretches = lines[:, : lines.shape[1] // 32 * 32].reshape(-1, 32)
        votes += np.bincount(stretches[(stretches == stretches[:, :1]).all(1), 0], minlength=256)
        present += np.bincount(lines.ravel(), minlength=256)
    levels = [level for level in np.argsort(-votes, kind="stable")[:_GROUNDS].tolist() if votes[level] >= 8]
    return levels + [level for level in (255, 0) if level not in levels and present[level] > 0.001 * present.sum()]


def _on_ground(grey: np.ndarray, ground: int, tolerance: int, depth: int) -> list[Box]:
    """A picture that fades into the ground has no straight sides. It counts only beside enough of those that do.

    One that is all but blank, as a control may be, counts if it has the size of another.
    """
    pieces = find_pieces(grey, ground, tolerance)
    if not any(piece.is_rectangle for piece in pieces):
        return []
    toned: list[Piece] = []
    blanks: list[Box] = []
    for piece in pieces:
        if area_of(piece.box) < grey.size and not any(_holds(outer.box, piece.box) for outer in toned):
            if _has_tone(grey[window(piece.box)]):
                toned.append(piece)
            elif piece.is_rectangle:
                blanks.append(piece.box)
    if not toned or _has_tone(grey, [piece.box for piece in toned]):
        return []  # tone that is left over shows a photo with something framed in it
    is_lone = sum(piece.area > 0.2 * toned[0].area for piece in toned) == 1
    boxes, straight = [], 0.0
    for (x, y, width, height), area, is_rectangle, straightness in toned:
        inner = _inside(grey[window((x, y, width, height))], depth - 1)
        boxes += [(x + box[0], y + box[1], *box[2:]) for box in inner or [(0, 0, width, height)]]
        straight += area * (1 if inner or (is_rectangle and is_lone) else straightness)
    boxes += [blank for blank in blanks if any(np.allclose(blank[2:], box[2:], 0.05) for box in boxes)]
    return boxes if straight > _LEAST_STRAIGHT * sum(piece.area for piece in toned) else []


def _has_tone(grey: np.ndarray, without: list[Box] | None = None) -> bool:
    """Whether it has stretches of shading, which text and drawings on a flat colour lack."""
    usual = int(cv2.calcHist([grey], [0], None, [256], [0, 256]).argmax())
    plain = cv2.inRange(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)), 0, 0)
    for level in {usual, *_grounds(grey)}:
        plain |= cv2.inRange(grey, level - 4, level + 4)
    for box in without or ():
        plain[window(box)] = 255
    return bool(cv2.countNonZero(cv2.dilate(plain, np.ones((7, 7), np.uint8))) < (1 - _LEAST_TONE) * grey.size)


def _is_print(grey: np.ndarray) -> bool:
    """Whether, away from its edges, it shows next to nothing but one shade of paper and one of ink."""
    soft = cv2.blur(grey, (5, 5))
    calm = cv2.inRange(cv2.morphologyEx(soft, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8)), 0, 30)
    counts, levels = cv2.calcHist([soft], [0], calm, [256], [0, 256]).ravel(), np.arange(256)
    near = np.convolve(counts, np.ones(25), "same")
    paper = near.argmax()
    ink = (near * (np.abs(levels - paper) > 100)).argmax()
    return bool(counts[(np.abs(levels - paper) > 12) & (np.abs(levels - ink) > 12)].sum() < 0.15 * grey.size)


def _holds(outer: Box, box: Box) -> bool:
    """Whether the middle of `box` lies in `outer`."""
    return all(0 <= box[axis] + box[axis + 2] // 2 - outer[axis] < outer[axis + 2] for axis in (0, 1))

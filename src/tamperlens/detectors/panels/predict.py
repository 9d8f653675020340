"""A screenshot or a figure, judged by the pictures in it."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from tamperlens.detectors.panels.placing import UNJUDGED, placed
from tamperlens.detectors.panels.repeats import find_insets, find_repeats
from tamperlens.detectors.prediction import Prediction
from tamperlens.layout.areas import cut_out
from tamperlens.layout.corners import fill_corners
from tamperlens.layout.labels import find_labels, in_corners
from tamperlens.layout.pictures import find_pictures
from tamperlens.layout.rectangles import area_of, window
from tamperlens.photo import Photo
from tamperlens.traces.cells import CELL, cell_shape

_REACH = np.ones((5, 5), np.uint8)  # in cells: how far from a label the network still answers to it
_WARM = 0.3


def by_pictures(predict: Callable[[Photo], Prediction], photo: Photo, tail: float) -> Prediction:
    """`predict` for each picture in an upright photo, or for the photo itself if it holds none.

    Every picture is another chance of a false alarm, so they share the rate by area (Bonferroni). `tail` is the rise
    in confidence over which the share of authentic photos above it falls by a factor of e.
    """
    boxes = find_pictures(photo.stored)
    if not boxes:
        return predict(photo)
    photo, labels = replace(photo, stored=photo.stored.copy()), np.zeros(photo.stored.shape[:2], np.uint8)
    for box in boxes:
        fill_corners(photo.stored[window(box)])
        labels[window(box)] = find_labels(photo.stored[window(box)])
    repeats = find_repeats(photo.stored, boxes, labels)
    insets = [finding for box in boxes for finding in find_insets(photo.stored, box, labels)]
    total, is_figure, parts = sum(map(area_of, boxes)), len(boxes) > 1 or bool(insets), []
    for inset in insets:  # the network would take either side for a clone
        labels[window(inset.here)] = labels[window(inset.there)] = 255
    for picture, box in (cut_out(photo, box) for box in boxes):
        found = _without_labels(predict(picture), labels[window(box)], is_figure)
        share = area_of(box) / total if len(boxes) > 1 else 1
        heatmap = share * found.heatmap / (1 - (1 - share) * found.heatmap)  # the odds, times the share
        parts.append((box, replace(found, heatmap=heatmap, confidence=found.confidence + tail * np.log(share))))
    if len(boxes) > 1:
        note = f"The image holds {len(boxes)} pictures, and each was analysed by itself, without its labels."
    else:
        note = "The image holds a picture of {2}×{3} pixels, which was analysed by itself.".format(*boxes[0])
    found, copies = placed(parts, photo), (repeat.finding() for repeat in repeats + insets)
    return replace(found, findings=(*found.findings, *copies), notes=(*found.notes, note))


def _without_labels(found: Prediction, labels: np.ndarray, is_figure: bool) -> Prediction:
    """Clears the labels and the corners, which may be rounded, but not of a warm area that lies mostly elsewhere.

    An app draws on a lone picture only in its corners. Words in its middle are an edit like any other.
    """
    rows, columns = cell_shape(labels.shape)
    marked = cv2.resize(
        cv2.dilate(labels, np.ones((CELL, CELL), np.uint8)), (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT
    )
    marked = marked if is_figure else in_corners(marked)
    marked[:: rows - 1, :: columns - 1] = 255
    near = cv2.dilate(marked, _REACH) > 0
    warm = cv2.resize(found.heatmap, (columns, rows), interpolation=cv2.INTER_AREA) > _WARM
    count, areas = cv2.connectedComponents(warm.view(np.uint8))
    is_edit = np.bincount(areas[~near], minlength=count) > np.bincount(areas[near], minlength=count)
    edits, excused = warm & is_edit[areas], warm & ~is_edit[areas]
    cleared = (near | (cv2.dilate(excused.view(np.uint8), _REACH) > 0)) & ~edits
    confidence = np.where(cleared, UNJUDGED, cv2.resize(found.confidence, (columns, rows)))
    heatmap = found.heatmap * cv2.resize(np.float32(~cleared), labels.shape[::-1])
    return replace(found, heatmap=heatmap, confidence=confidence)

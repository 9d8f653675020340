"""Loads a model folder."""

import os
from collections.abc import Callable

import numpy as np

from tamperlens.detectors.copies.predict import with_exact_copies
from tamperlens.detectors.easa.predict import cached_graph
from tamperlens.detectors.fusion.predict import FusionPredictor
from tamperlens.detectors.panels.predict import by_pictures
from tamperlens.detectors.prediction import Prediction
from tamperlens.detectors.text.inputs import GRAPH_FILE as TEXT_FILE
from tamperlens.detectors.text.predict import TextDetector
from tamperlens.detectors.whole_image import WholeImagePredictor
from tamperlens.errors import UsageError
from tamperlens.photo import Photo
from tamperlens.runtime.card import verified_model


class Model:
    """A card and its graphs. `predict` needs no calibration, and is safe to call from several threads."""

    def __init__(self, model: str | os.PathLike[str], threads: int = 1, device: str = "cpu") -> None:
        self.folder, self.card = verified_model(model)
        if self.card.architecture == "text":
            raise UsageError(f"{self.folder} is only a text network: docs/documents.md tells how a model takes it up.")
        self._predict: Callable[[Photo], Prediction]
        if self.card.inputs["traces"]:
            self._predict = FusionPredictor(self.folder, self.card.inputs, threads, device)
        else:
            is_easa = self.card.architecture == "easa"
            graph = cached_graph(self.folder, self.card) if is_easa else self.folder / "model.onnx"
            self._predict = WholeImagePredictor(graph, self.card.inputs["size"], threads, device)
        self._text = TextDetector(self.folder / TEXT_FILE, threads, device) if TEXT_FILE in self.card.files else None

    def predict(self, photo: Photo) -> Prediction:
        photo = photo.turned_upright()
        if pictures := self.card.inputs.get("pictures"):
            found = by_pictures(self._predict_picture, photo, pictures["tail"])
        else:
            found = self._predict_picture(photo)
        return self._text(found, photo) if self._text else found

    def heatmap(self, found: Prediction) -> np.ndarray:
        """The chance that each pixel is edited.

        A network that looks for the odd part finds one in most photos. Its map says where an edit would be, and the
        score whether there is one, so a card may ask for their product. It overwrites `found`'s map, to save memory.
        """
        if self.card.inputs.get("weighted_heatmap"):
            np.multiply(found.heatmap, np.float32(found.score), out=found.heatmap)
        return found.heatmap

    def _predict_picture(self, photo: Photo) -> Prediction:
        found = self._predict(photo)
        return with_exact_copies(found, photo) if self.card.inputs.get("exact_copies") else found

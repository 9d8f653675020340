"""Loads a model folder."""

import hashlib
import json
import os
from collections.abc import Callable

from tamperlens.photo import Photo
from tamperlens.runtime.card import Card, model_folder
from tamperlens.runtime.easa_graph import cached_graph
from tamperlens.runtime.fusion.predictor import FusionPredictor
from tamperlens.runtime.prediction import Prediction
from tamperlens.runtime.whole_image import WholeImagePredictor


class Model:
    """A card and its graphs. `predict` needs no calibration, and is safe to call from several threads."""

    def __init__(self, model: str | os.PathLike[str], threads: int = 1, device: str = "cpu") -> None:
        self.folder = model_folder(model)
        self.card = Card.load(self.folder)
        self.card.verify(self.folder)
        self.predict: Callable[[Photo], Prediction]
        if self.card.inputs["traces"]:
            self.predict = FusionPredictor(self.folder, self.card.inputs, threads, device)
        else:
            is_easa = self.card.architecture == "easa"
            graph = cached_graph(self.folder, self.card) if is_easa else self.folder / "model.onnx"
            self.predict = WholeImagePredictor(graph, self.card.inputs["size"], threads, device)


def fingerprint(card: Card) -> str:
    """Changes whenever the weights or the calibration do."""
    return hashlib.sha256(json.dumps([card.files, card.calibration], sort_keys=True).encode()).hexdigest()

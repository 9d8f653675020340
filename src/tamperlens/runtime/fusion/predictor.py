"""A photo through the default model."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from tamperlens.errors import UsageError
from tamperlens.photo import Photo
from tamperlens.runtime.blas import one_blas_thread
from tamperlens.runtime.fusion.head import HeadRunner
from tamperlens.runtime.fusion.inputs import BACKBONE_FILE, HEAD_FILE, BackboneRunner
from tamperlens.runtime.fusion.large import judge_large
from tamperlens.runtime.prediction import Prediction, to_heatmap
from tamperlens.traces import maps
from tamperlens.traces.cells import CELL

_ONE_PASS_PIXELS = 1_000_000


class FusionPredictor:
    def __init__(self, folder: Path, inputs: dict[str, Any], threads: int, device: str) -> None:
        if inputs["traces_version"] != maps.VERSION:
            raise UsageError(f"The model in {folder} reads traces that this version of Tamperlens does not compute.")
        self._backbone = BackboneRunner(folder / BACKBONE_FILE, inputs["tokens"], threads, device)
        self._head = HeadRunner(folder / HEAD_FILE, threads, device)
        self._side_by_side = threads > 1

    @one_blas_thread()
    def __call__(self, photo: Photo) -> Prediction:
        pixels = photo.stored
        height, width = pixels.shape[:2]
        if height * width > _ONE_PASS_PIXELS:
            traces = maps.compute_traces(photo)
            opinion = judge_large(pixels, traces, self._backbone, self._head)
        elif self._side_by_side:
            with ThreadPoolExecutor(1) as pool:
                features = pool.submit(self._backbone, pixels)
                traces = maps.compute_traces(photo)
            opinion = self._head(pixels, traces, features.result())
        else:
            traces = maps.compute_traces(photo)
            opinion = self._head(pixels, traces, self._backbone(pixels))
        heatmap = to_heatmap(opinion.logits[: -(-height // 2), : -(-width // 2)], pixels.shape)
        layers = traces.layers()
        twins = np.where(layers["clone"] > 0, (traces.partner + 0.5) * CELL - 0.5, np.nan)
        return Prediction(heatmap, opinion.evidence, layers, twins.transpose(1, 2, 0))

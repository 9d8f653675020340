"""A photo through the default model."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from tamperlens.detectors.fusion.graphs import HeadOutput, HeadRunner, ScoutRunner
from tamperlens.detectors.fusion.inputs import BACKBONE_FILE, BackboneRunner
from tamperlens.detectors.fusion.large import judge_large, overview_of, suspicious_windows
from tamperlens.detectors.prediction import Prediction, to_heatmap
from tamperlens.photo import Photo
from tamperlens.runtime.allocator import share_one_heap
from tamperlens.runtime.blas import one_blas_thread
from tamperlens.traces.cells import CELL
from tamperlens.traces.clones import partners
from tamperlens.traces.maps import TraceMaps, compute_traces, traces_named

_ONE_PASS_PIXELS = 1_000_000
_MOST_AT_ONCE = 3  # each step that runs beside another holds memory of its own


class FusionPredictor:
    def __init__(self, folder: Path, inputs: dict[str, Any], threads: int, device: str) -> None:
        self._traces = [trace.name for trace in traces_named(inputs["traces"])]
        share_one_heap()
        self._backbone = BackboneRunner(folder / BACKBONE_FILE, inputs["tokens"], threads, device)
        self._head = HeadRunner(folder, inputs["boldness"], threads, device)
        self._scout = ScoutRunner(folder, device) if inputs.get("scout") else None
        self._threads = min(threads, _MOST_AT_ONCE)

    @one_blas_thread()
    def __call__(self, photo: Photo) -> Prediction:
        pixels = photo.stored
        height, width = pixels.shape[:2]
        with ThreadPoolExecutor(self._threads) as pool:
            tracing = pool.submit(compute_traces, photo, self._traces, self._threads)
            view = overview_of(pixels) if height * width > _ONE_PASS_PIXELS else pixels
            features, traces = pool.submit(self._backbone, view).result(), tracing.result()
            if view is pixels:
                output = self._head(pixels, traces, features)
            else:
                overview = pool.submit(lambda: self._head(view, traces.shrunk_to(view), features))
                windows = suspicious_windows(pixels, traces, self._head.screen, self._scout, pool)
                output = judge_large(overview.result(), pixels, traces, windows, self._judge, pool)
        heatmap = to_heatmap(output.logits[: -(-height // 2), : -(-width // 2)], pixels.shape)
        layers = traces.layers()
        matched = layers["clone"][..., None] > 0
        sources = np.where(matched, (partners(traces.maps["clone"]) + 0.5) * CELL - 0.5, np.nan)
        return Prediction(heatmap, output.confidence, layers, sources)

    def _judge(self, pixels: np.ndarray, traces: TraceMaps) -> HeadOutput:
        return self._head(pixels, traces, self._backbone(pixels))

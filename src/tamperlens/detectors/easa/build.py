"""Builds the ONNX graph of an EASA model folder."""

from pathlib import Path

import onnx
import torch
from skimage import data
from torch import Tensor, nn

from tamperlens.detectors.easa.network import Easa
from tamperlens.detectors.easa.train import EasaTask
from tamperlens.detectors.whole_image import square_view
from tamperlens.errors import UsageError
from tamperlens.outputs import replacing
from tamperlens.runtime.card import Card
from tamperlens.training.onnx_export import check_onnx, export_onnx, quantise_matmuls

_INT8_TOLERANCE = 0.25


class Graph(nn.Module):
    """The network as the runtime wants it: logits and, where there is an edge branch, a picture of it."""

    def __init__(self, network: Easa) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        logits, log_edges = self.network(image)
        if log_edges is None:
            return (logits,)
        # A fixed scale: 0 at or below an even spread over the patches, 0.5 at twice that, and on toward 1.
        excess = log_edges.exp() * log_edges[0].numel()
        return logits, 1 - 1 / excess.clamp_min(1)


def build(folder: Path, target: Path) -> None:
    inputs = Card.load(folder).inputs
    task = EasaTask(EasaTask.Settings(**inputs["model"]))
    if task.sam_digest() != inputs["sam_digest"]:
        raise UsageError(f"this SAM's weights are not those of {task.settings.sam}, which the model was trained on.")
    task.load_trained(folder)
    graph = Graph(task.network)
    example = {"image": torch.from_numpy(square_view(data.astronaut(), task.settings.size))[None]}
    outputs = ["logits"] if task.network.edge_attention is None else ["logits", "edges"]
    with replacing(target) as draft:
        export_onnx(graph, example, outputs, draft)
        if task.settings.int8:
            quantise_matmuls(draft, draft, keep_float=_after_encoder(draft))
            check_onnx(graph, example, draft, _INT8_TOLERANCE)


def _after_encoder(path: Path) -> list[str]:
    """The nodes past the ViT's blocks, which lie between the patch embedding and the graph's second convolution."""
    nodes = onnx.load(path).graph.node
    neck = [index for index, node in enumerate(nodes) if node.op_type == "Conv"][1]
    return [node.name for node in nodes[neck:]]

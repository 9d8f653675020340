"""SAM with adapters and an edge attention branch."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from tamperlens.detectors.easa.adapters import AdaptedAttention, AdaptedMlp, Adapter
from tamperlens.detectors.easa.attention import FoldedAttention
from tamperlens.detectors.easa.edge_attention import EdgeAttention
from tamperlens.detectors.easa.sam import Sam, resize_sam
from tamperlens.errors import UsageError

Variant = Literal["decoder-only", "full-finetune", "edge-only", "adapters-only", "easa"]

# The paper's Table 3: how the image encoder learns, and whether there is an edge branch.
VARIANTS: dict[Variant, tuple[str, bool]] = {
    "decoder-only": ("frozen", False),
    "full-finetune": ("whole", False),
    "edge-only": ("whole", True),
    "adapters-only": ("adapters", False),
    "easa": ("adapters", True),
}


@dataclass(frozen=True)
class Design:
    variant: Variant = "easa"
    size: int = 1024
    adapter_ratio: float = 0.25
    adapter_scale: float = 0.5
    edge_heads: int = 8


class Easa(nn.Module):
    """Takes `sam` over, and changes it in place."""

    mean: Tensor
    deviation: Tensor
    recompute = False
    """Gradient checkpointing: keep only each block's input for the backward pass."""

    def __init__(self, sam: Sam, design: Design) -> None:
        super().__init__()
        tuning, has_edges = VARIANTS[design.variant]
        vision = sam.config.vision_config
        if design.edge_heads < 1:
            raise UsageError("model.edge_heads must be 1 or more.")
        resize_sam(sam, design.size)
        self.sam = sam.requires_grad_(False)
        sam.vision_encoder.requires_grad_(tuning == "whole")
        decoder = sam.mask_decoder.requires_grad_(True)
        # These feed only outputs that EASA drops, so they could never change: a model folder need not hold them.
        for unused in (decoder.iou_prediction_head, decoder.output_hypernetworks_mlps[1:]):
            unused.requires_grad_(False)
        for block in sam.vision_encoder.layers:
            block.attn = FoldedAttention(block.attn)
            if tuning == "adapters":
                after, beside = (Adapter(vision.hidden_size, design.adapter_ratio) for _ in range(2))
                block.attn = AdaptedAttention(block.attn, after)
                block.mlp = AdaptedMlp(block.mlp, beside, design.adapter_scale)
        self.edge_attention = EdgeAttention(vision.output_channels, design.edge_heads) if has_edges else None
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406])[:, None, None], persistent=False)
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225])[:, None, None], persistent=False)

    def embed(self, image: Tensor) -> Tensor:
        """RGB (B, 3, size, size) in 0..1 to (B, 256, size/16, size/16)."""
        encoder = self.sam.vision_encoder
        tokens = encoder.patch_embed((image - self.mean) / self.deviation) + encoder.pos_embed
        for block in encoder.layers:
            tokens = checkpoint(block, tokens, use_reentrant=False) if self.recompute else block(tokens)
        return encoder.neck(tokens)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor | None]:
        """Mask logits (B, 1, size/4, size/4), and the edge branch's log-probabilities (B, 1, size/16, size/16)."""
        embedding = self.embed(image)
        # The empty prompt: no points and no box, and the embedding that stands for "no mask".
        masks, _ = self.sam.mask_decoder(
            image_embeddings=embedding,
            image_positional_embeddings=self.sam.get_image_wide_positional_embeddings().expand_as(embedding),
            sparse_prompt_embeddings=None,
            dense_prompt_embeddings=self.sam.prompt_encoder.no_mask_embed.weight.reshape(1, -1, 1, 1),
            multimask_output=False,
        )
        return masks[:, 0], None if self.edge_attention is None else self.edge_attention(embedding)

"""Starts the streams from a MobileViT checkpoint in the transformers format."""

import re
from collections.abc import Callable
from typing import Any

from safetensors import SafetensorError
from torch import Tensor

from tamperlens.detectors.fl_mobilevit.design import WIDTHS, Design
from tamperlens.detectors.fl_mobilevit.network import FlMobileVit
from tamperlens.detectors.fl_mobilevit.stream import HEADS, PATCH
from tamperlens.errors import UsageError

RENAMES: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    (r"^conv_stem", "stem"),
    (r"^encoder\.layer\.0\.layer\.0", "early.0"),
    (r"^encoder\.layer\.1\.layer\.(\d)", lambda match: f"early.{int(match[1]) + 1}"),
    (r"^encoder\.layer\.(\d)\.downsampling_layer", lambda match: f"late.{int(match[1]) - 2}.entry"),
    (r"^encoder\.layer\.(\d)", lambda match: f"late.{int(match[1]) - 2}.block"),
    (r"expand_1x1", "expand"),
    (r"conv_3x3", "depthwise"),
    (r"reduce_1x1", "reduce"),
    (r"conv_kxk", "local"),
    (r"conv_1x1\.convolution", "embed"),
    (r"conv_projection", "project"),
    (r"transformer\.layer", "transformer"),
    (r"attention\.attention", "attention"),
    (r"attention\.output\.dense", "attention.output"),
    (r"intermediate\.dense", "mlp.0"),
    (r"output\.dense", "mlp.2"),
    (r"layernorm_before", "attention_norm"),
    (r"layernorm_after", "mlp_norm"),
    (r"layernorm", "norm"),
)


def start_from_checkpoint(network: FlMobileVit, design: Design, checkpoint: str) -> None:
    """Fill both streams from a hub name or a folder. The depthwise convolutions of Eq. 6 stay as they were."""
    weights = {_our_name(name): tensor for name, tensor in _read(checkpoint, design).items()}
    # MobileViT was trained on BGR.
    stem = "stem.convolution.weight"
    for stream, start in (
        (network.rgb_stream, weights | {stem: weights[stem].flip(1)}),
        (network.noise_stream, weights),
    ):
        added = {name: tensor for name, tensor in stream.state_dict().items() if ".attention.depthwise." in name}
        stream.load_state_dict(added | start)


def _our_name(name: str) -> str:
    for pattern, replacement in RENAMES:
        name = re.sub(pattern, replacement, name)
    return name


def _read(checkpoint: str, design: Design) -> dict[str, Tensor]:
    from transformers import AutoConfig, MobileViTModel

    stages, tokens, expansion = WIDTHS[design.backbone]
    try:
        config = AutoConfig.from_pretrained(checkpoint, trust_remote_code=False)
        if config.model_type != "mobilevit":
            raise UsageError(f"The checkpoint {checkpoint!r} holds a {config.model_type} model, not a MobileViT.")
        widths = tuple(config.neck_hidden_sizes[:6]), tuple(config.hidden_sizes), config.expand_ratio
        if (*widths, config.num_attention_heads, config.patch_size) != (stages, tokens, expansion, HEADS, PATCH):
            raise UsageError(
                f"The checkpoint {checkpoint!r} is not a MobileViT-{design.backbone.upper()}: "
                f"set `backbone` to its size ({', '.join(WIDTHS)})."
            )
        loaded: Any = MobileViTModel.from_pretrained(checkpoint, expand_output=False, output_loading_info=True)
    except (OSError, ValueError, SafetensorError) as error:
        raise UsageError(f"The MobileViT checkpoint {checkpoint!r} cannot be read: {error}") from error
    model, report = loaded
    if missing := sorted(report["missing_keys"]):
        raise UsageError(f"The checkpoint {checkpoint!r} lacks {len(missing)} tensors, such as {missing[0]}.")
    return model.state_dict()

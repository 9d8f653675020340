"""Loads transformers' SAM, and fits it to another input size."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from torch import nn
from torch.nn import functional
from transformers import SamModel
from transformers.utils import logging

from tamperlens.detectors.easa.predict import SAM_VARIABLE
from tamperlens.errors import UsageError

Sam = Any
"""A `SamModel`. Its own annotations type the configurations as "perhaps a dict, perhaps None"."""


def load_sam(name: str) -> Sam:
    """From the folder that the environment names, or else `name`: a folder, or a model on the Hugging Face hub."""
    source = os.path.expanduser(os.environ.get(SAM_VARIABLE) or name)  # noqa: PTH111 (a hub name is no path)
    if os.environ.get(SAM_VARIABLE) and not (Path(source) / "config.json").is_file():
        raise UsageError(f"{SAM_VARIABLE} names {source}, which is not a folder with SAM's config.json in it.")
    logging.disable_progress_bar()
    load: Any = partial(SamModel.from_pretrained, source, use_safetensors=True, output_loading_info=True)
    try:
        try:
            sam, report = load(local_files_only=True)
        except OSError:  # asking the hub first would open a connection even when SAM is here already
            sam, report = load()
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise UsageError(
            f"SAM cannot be loaded from {source}: {str(error).splitlines()[0]} "
            f"Set {SAM_VARIABLE} to a folder with config.json and model.safetensors of {name}."
        ) from error
    if report["missing_keys"]:
        raise UsageError(f"{source} does not hold SAM: {len(report['missing_keys'])} of its tensors are missing.")
    return sam


def resize_sam(sam: Sam, size: int) -> None:
    """Make `sam` take square images of this side. Its relative position tables resize themselves."""
    patch = sam.config.vision_config.patch_size
    if size < 2 * patch or size % patch:
        raise UsageError(f"model.size must be a multiple of {patch}, and at least {2 * patch}.")
    grid, encoder = size // patch, sam.vision_encoder
    encoder.patch_embed.image_size = (size, size)
    if encoder.pos_embed.shape[1] != grid:
        table = encoder.pos_embed.detach().permute(0, 3, 1, 2)
        table = functional.interpolate(table, (grid, grid), mode="bicubic", antialias=True)
        encoder.pos_embed = nn.Parameter(table.permute(0, 2, 3, 1).contiguous())
    sam.prompt_encoder.image_embedding_size = (grid, grid)
    sam.prompt_encoder.input_image_size = size
    sam.config.prompt_encoder_config.image_embedding_size = grid

"""The part of a network that training changes, and its compact form in a model folder."""

from pathlib import Path
from typing import Literal

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save as serialise
from torch import Tensor, nn

from tamperlens.errors import UsageError

FILE = "trained.safetensors"
FORMAT_VERSION = 1
Storage = Literal["float16", "int8"]
State = dict[str, Tensor]
_SCALE = ":scale"
_SMALLEST_PACKED = 4096


def state_of(module: nn.Module) -> State:
    """Parameters that require a gradient, and persistent buffers."""
    return {
        name: tensor.detach()
        for name, tensor in module.state_dict(keep_vars=True).items()
        if tensor.requires_grad or not isinstance(tensor, nn.Parameter)
    }


def restore(module: nn.Module, state: State) -> None:
    """Load `state`, which must be exactly the module's trained parts."""
    wanted, given = ({(name, tensor.shape) for name, tensor in parts.items()} for parts in (state_of(module), state))
    if misfits := sorted({name for name, _ in wanted ^ given}):
        raise UsageError(
            f"The weights do not fit the recipe's [model] table: {len(misfits)} tensors differ, such as {misfits[0]}."
        )
    module.load_state_dict(state, strict=False)


def save(state: State, folder: Path, storage: Storage) -> None:
    """Pack the large matrices, int8 with one scale a row. Biases, norms and statistics stay exact."""
    packed = {}
    for name, live in state.items():
        tensor = live.cpu().clone(memory_format=torch.contiguous_format)
        if not tensor.is_floating_point() or tensor.ndim < 2 or tensor.numel() < _SMALLEST_PACKED:
            packed[name] = tensor
        elif storage == "float16":
            packed[name] = tensor.half()
        else:
            scale = tensor.abs().amax(tuple(range(1, tensor.ndim)), keepdim=True).clamp_min(1e-12) / 127
            packed[name], packed[name + _SCALE] = (tensor / scale).round().to(torch.int8), scale
    (folder / FILE).write_bytes(serialise(packed, {"format_version": str(FORMAT_VERSION)}))


def load(folder: Path) -> State:
    try:
        with safe_open(folder / FILE, "pt") as file:
            if int(file.metadata()["format_version"]) > FORMAT_VERSION:
                raise UsageError(f"{folder / FILE} was written by a newer Tamperlens; upgrade to use it.")
            packed = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a mapping)
    except (OSError, SafetensorError) as error:
        raise UsageError(f"The trained weights in {folder} cannot be read: {error}") from error
    return {
        name: tensor * packed[name + _SCALE] if name + _SCALE in packed else tensor
        for name, tensor in packed.items()
        if not name.endswith(_SCALE)
    }

"""Makes examples from photos, through an on-disk cache of `Task.prepare` where the recipe asks for one."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file
from safetensors.numpy import save as serialise

from tamperlens.errors import TamperlensError
from tamperlens.orientation import upright
from tamperlens.outputs import replacing
from tamperlens.parallel import cores, map_in_processes
from tamperlens.photo.pixels import orientation_of
from tamperlens.runtime.user_cache import user_cache
from tamperlens.training.recipe import Recipe
from tamperlens.training.registry import build_as
from tamperlens.training.selection import Item
from tamperlens.training.task import Example, Task

FORMAT_VERSION = 2
log = logging.getLogger(__name__)


class ExampleSource:
    """What a loader's process is sent."""

    def __init__(self, task: Task, recipe: Recipe) -> None:
        self.task, self.recipe, self._task_class = task, recipe, type(task)

    def __getstate__(self) -> dict[str, Any]:
        """A task may hold ONNX sessions and GPU tensors, so another process builds its own."""
        return {name: value for name, value in vars(self).items() if name != "task"}

    @cached_property
    def task(self) -> Task:
        return build_as(self._task_class, self.recipe).eval()


class Examples(ExampleSource):
    """The prepared form of each item, by index."""

    def __init__(self, task: Task, recipe: Recipe, items: Sequence[Item]) -> None:
        super().__init__(task, recipe)
        self.items = list(items)
        self.files: list[Path] = []
        if cache := recipe.data.cache:
            root = user_cache() / "examples" if cache == "user" else Path(cache).expanduser()
            folder = root / f"{recipe.architecture}-{_digest(FORMAT_VERSION, task.cache_key() or recipe.model)}"
            folder.mkdir(parents=True, exist_ok=True)
            stamps = ((_stamp(item.sample.image), _stamp(item.sample.mask)) for item in items)
            self.files = [folder / f"{_digest(stamp)}.safetensors" for stamp in stamps]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Example:
        if self.files:
            return load_file(self.files[index])
        with torch.no_grad():
            return self.task.prepare(*self.items[index].load())

    def buckets(self) -> list[Hashable]:
        if type(self.task).bucket is Task.bucket:
            return [None] * len(self)
        cached = zip_longest(self.items, map(_cached_size, self.files))
        return [self.task.bucket(*(size or _upright_size(item))) for item, size in cached]

    def make_ready(self) -> None:
        """Fill the cache. Drop unreadable photos if the recipe allows it, which takes a pass over all of them."""
        data = self.recipe.data
        if not (self.files or data.skip_unreadable):
            return
        todo = [index for index in range(len(self)) if not (self.files and _cached_size(self.files[index]))]
        if not todo:
            return
        # A worker spends seconds on importing torch, so a few photos are done sooner here.
        workers = data.cache_workers or max(1, min(cores(), len(todo) // 100))
        log.info("Preparing %d of %d photos.", len(todo), len(self))
        began = logged = time.monotonic()
        bad = set()
        for done, fault in enumerate(map_in_processes(_prepare, todo, workers, partial(_start_worker, self)), 1):
            if fault and not data.skip_unreadable:
                raise TamperlensError(f"{fault} (--set data.skip_unreadable=true leaves such photos out.)")
            if fault:
                log.warning("Left out %s", fault)
                bad.add(todo[done - 1])
            if (now := time.monotonic()) - logged > self.recipe.trainer.log_seconds:
                logged, left = now, (now - began) * (len(todo) / done - 1) / 60
                log.info("Prepared %d of %d; %.1f min left.", done, len(todo), left)
        self.items = [item for index, item in enumerate(self.items) if index not in bad]
        self.files = [file for index, file in enumerate(self.files) if index not in bad]


_worker: Examples


def _start_worker(examples: Examples) -> None:
    global _worker
    _worker = examples


def _prepare(index: int) -> str | None:
    """Returns the fault of a photo that cannot be used."""
    try:
        photo, mask = _worker.items[index].load()
    except TamperlensError as error:
        return str(error)
    if _worker.files:
        with torch.no_grad():
            example = {name: np.asarray(array, order="C") for name, array in _worker.task.prepare(photo, mask).items()}
        with replacing(_worker.files[index]) as draft:
            draft.write_bytes(serialise(example, {"size": json.dumps(mask.shape)}))
    return None


def _cached_size(file: Path) -> tuple[int, ...] | None:
    """The photo's height and width; None where the entry is missing or cut short."""
    try:
        with safe_open(file, "np") as entry:
            return tuple(json.loads(entry.metadata()["size"]))
    except OSError, SafetensorError:
        return None


def _upright_size(item: Item) -> tuple[int, ...]:
    try:
        with Image.open(item.sample.image, formats=("JPEG", "PNG")) as header:
            return upright(np.empty((header.height, header.width, 0)), orientation_of(header)).shape[:2]
    except OSError, Image.DecompressionBombError:  # in other formats, only the decoder knows how the pixels lie
        return item.load()[1].shape


def _stamp(path: Path | None) -> tuple[str, int, int] | None:
    if path is None or not path.is_file():
        return None
    status = path.stat()
    return os.path.realpath(path), status.st_size, status.st_mtime_ns


def _digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:24]

"""Runs a recipe on data sets, or continues the run that a folder holds."""

import logging
import multiprocessing
import shutil
import signal
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch
from lightning.pytorch import Trainer

from tamperlens.errors import TamperlensError, UsageError
from tamperlens.runtime.allocator import keep_freed_memory
from tamperlens.training.checkpoint import Checkpoint
from tamperlens.training.examples import Examples
from tamperlens.training.loop import Loop
from tamperlens.training.recipe import Recipe
from tamperlens.training.registry import build_task
from tamperlens.training.selection import describe, select
from tamperlens.training.stream import Stream
from tamperlens.training.task import Task
from tamperlens.training.trained import load_model

log = logging.getLogger(__name__)
_LEAST_DECAY = 0.01
"""For extending a run whose learning rate has reached zero."""


def run(recipe: Recipe, sets: Sequence[Path], out: Path, *, prepare_only: bool = False) -> None:
    """Train until the recipe's limit, keeping `last.pt` and `best.pt` in `out`."""
    resumed = Checkpoint.load(out / "last.pt") if (out / "last.pt").exists() else None
    if resumed:
        resumed.check_recipe(recipe)
    elif (out / "best.pt").exists():
        raise UsageError(f"{out} holds a best.pt, but no last.pt to resume from: name a new folder.")
    if prepare_only and not recipe.data.cache:
        raise UsageError("--prepare-only fills the cache, and the recipe has none: set data.cache.")
    trainer = _trainer(recipe, out)
    if not (sets or recipe.synthesis.photos):
        raise UsageError("There is nothing to train on: give --data, or set synthesis.photos.")
    chosen, held_out = select(sets, recipe.data)
    if not (recipe.synthesis.photos or any(item.sample.forged for item in chosen)):
        raise TamperlensError("There is no forgery with a mask among the training photos.")
    task = _starting_task(recipe, resumed).eval()
    keep_freed_memory()
    train: Examples | Stream
    if recipe.synthesis.photos:
        train = Stream(task, recipe, out / "examples")
        data = {"sets": ["synthesis"], "photos": train.photos, "digest": "synthesis"}
    else:
        train = Examples(task, recipe, chosen)
        train.make_ready()
        if not train:
            raise TamperlensError("None of the training photos can be read.")
        data = describe(sets, train.items)
    val = Examples(task, recipe, held_out)
    val.make_ready()
    if prepare_only:
        return
    if resumed and resumed.data["digest"] != data["digest"]:
        raise UsageError(f"{out} holds a run on other photos: name a new folder.")
    loop = Loop(train, val, data, out, resumed).train()
    if loop.plan.share_done(loop.progress) >= 1:
        log.info("The run in %s is complete; raise its limit to train it further.", out)
        return
    if resumed:
        _hold_learning_rate(loop, Recipe.model_validate(resumed.recipe))
    out.mkdir(parents=True, exist_ok=True)
    log.info(
        f"{f'Resuming at step {loop.progress.steps}' if resumed else 'Training'}: {recipe.architecture}, "
        f"{sum(p.numel() for p in task.parameters() if p.requires_grad):,} trained parameters, "
        f"{data['photos']} photos ({len(val)} more to validate), on {trainer.strategy.root_device.type}."
    )
    _fit(trainer, loop)
    if isinstance(train, Stream):
        shutil.rmtree(train.folder, ignore_errors=True)


def _fit(trainer: Trainer, loop: Loop) -> None:
    # Each validation starts its loader's processes anew, and each of those would spend seconds on imports.
    multiprocessing.set_forkserver_preload([Loop.__module__, type(loop.task).__module__])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")  # advice on a Trainer that the user never sees
        handlers = {stop: signal.signal(stop, loop.ask_to_stop) for stop in (signal.SIGINT, signal.SIGTERM)}
        try:
            trainer.fit(loop)
        finally:
            for stop, handler in handlers.items():
                signal.signal(stop, handler)
    if loop.plan.share_done(loop.progress) < 1:
        raise TamperlensError(f"Training was stopped after step {loop.progress.steps}. The same command resumes it.")


def _hold_learning_rate(loop: Loop, earlier: Recipe) -> None:
    """A raised limit moves a run back up its cosine, to a rate that would undo the annealing."""
    plan, progress = loop.plan, loop.progress
    reached = replace(plan, recipe=earlier).decay(progress) or _LEAST_DECAY
    if plan.decay(progress) > reached:
        progress.decay_ceiling = reached
        log.warning(
            f"The limit was raised; the learning rate stays at {plan.learning_rate(progress):.1e} or below. "
            "To go on at a higher one, export this run and fine-tune the model."
        )


def _starting_task(recipe: Recipe, resumed: Checkpoint | None) -> Task:
    task = build_task(recipe)
    if resumed:
        task.restore(resumed.weights)
    elif recipe.init:
        load_model(task, recipe)
    else:
        task.initialise()
    if recipe.trainer.gradient_checkpointing:
        task.checkpoint_gradients()
    return task


def _trainer(recipe: Recipe, out: Path) -> Trainer:
    settings = recipe.trainer
    gpus = torch.cuda.device_count()
    on_gpu = settings.accelerator == "cuda" or (settings.accelerator == "auto" and gpus > 0)
    if on_gpu and gpus < settings.devices:
        raise UsageError(f"The recipe asks for {settings.devices} CUDA GPU(s), and torch finds {gpus}.")
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    return Trainer(
        accelerator="cuda" if on_gpu else "cpu",
        devices=settings.devices,
        num_nodes=settings.nodes,
        strategy="ddp_find_unused_parameters_true" if settings.devices * settings.nodes > 1 else "auto",
        precision=_fastest_precision(on_gpu) if settings.precision == "auto" else settings.precision,
        accumulate_grad_batches=recipe.optimiser.accumulate,
        max_epochs=1,
        use_distributed_sampler=False,
        default_root_dir=out,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


def _fastest_precision(on_gpu: bool) -> Literal["32-true", "bf16-mixed"]:
    """Hardware without bfloat16 instructions emulates them, at a tenth of float32's speed."""
    if on_gpu:
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
    return "bf16-mixed" if native else "32-true"

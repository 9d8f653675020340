"""The Lightning module that trains any task.

Lightning sees one endless epoch. The data's order, the random draws and the learning rate all follow from the step,
so a run resumes exactly from the middle of an epoch, which Lightning's own checkpoints do not promise; they would also
hold the frozen weights. Its validation loop counts batches from the start of a process, not of the run. Devices,
precision, accumulation and DDP are Lightning's.
"""

import logging
import signal
import time
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.utils.data import DataLoader

from tamperlens.errors import TamperlensError
from tamperlens.evaluation.metrics import auc, overlap
from tamperlens.training import trained_parts
from tamperlens.training.batches import Batches, Order, cut_into_batches
from tamperlens.training.checkpoint import Checkpoint
from tamperlens.training.examples import Examples
from tamperlens.training.muon import Muon
from tamperlens.training.schedule import Plan, Progress
from tamperlens.training.stream import Stream
from tamperlens.training.task import Batch

log = logging.getLogger(__name__)


def _ignore_ctrl_c(worker: int) -> None:
    """A terminal sends it to the loader's processes too, which the last step still needs."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


class Loop(LightningModule):
    def __init__(
        self, train: Examples | Stream, val: Examples, data: dict[str, Any], out: Path, resumed: Checkpoint | None
    ) -> None:
        super().__init__()
        self.task, self.recipe = train.task, train.recipe
        self._train, self._val, self._data, self._out, self._resumed = train, val, data, out, resumed
        size, seed = self.recipe.data.batch_size, self.recipe.seed
        self._order = train if isinstance(train, Stream) else Order(train.buckets(), size, seed)
        self._val_batches = cut_into_batches(val.buckets(), size)
        self.plan = Plan(self.recipe, self._order.batches_per_epoch)
        self.progress = Progress(**resumed.progress) if resumed else Progress()
        self.validation = resumed.validation if resumed else {}
        self._first_batch = self.plan.batches(self.progress.steps)
        self._logged, self._saved_at = Progress(**asdict(self.progress)), self.progress.seconds
        self._stopping = False
        self._last_loss = torch.zeros(())
        self._losses: dict[str, list[Tensor]] = defaultdict(list)

    def setup(self, stage: str) -> None:
        if (precision := self.trainer.precision) != "32-true":
            self.task.autocast_frozen(torch.bfloat16 if precision == "bf16-mixed" else torch.float16)

    def train_dataloader(self) -> DataLoader:
        draws = self._order.stream(self._first_batch + self.global_rank, self.trainer.world_size)
        return self._loader(draws)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        settings = self.recipe.optimiser
        optimiser = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW, "muon": Muon}[settings.name](
            self.task.parameter_groups(),
            betas=settings.betas,
            weight_decay=settings.weight_decay,
            fused=self.device.type == "cpu" or None,
        )
        if self._resumed:
            state = {"state": self._resumed.optimiser, "param_groups": optimiser.state_dict()["param_groups"]}
            optimiser.load_state_dict(state)
            for name, weight in self.task.named_parameters():
                means = optimiser.state.get(weight, {})
                means |= {key: self.task.migrated(name, mean) for key, mean in means.items() if mean.ndim}
            if self._resumed.scaler:
                self.trainer.precision_plugin.load_state_dict(self._resumed.scaler)
        return optimiser

    def configure_gradient_clipping(self, optimizer: torch.optim.Optimizer, *_: Any, **__: Any) -> None:
        if self.recipe.optimiser.clip:  # Lightning's own refuses a fused optimiser under mixed precision
            torch.nn.utils.clip_grad_norm_(self.task.parameters(), self.recipe.optimiser.clip)

    def on_train_start(self) -> None:
        self._began = time.monotonic() - self.progress.seconds
        # Lightning's own handler, set by now, would stop in the middle of an accumulated step, with nothing saved.
        signal.signal(signal.SIGTERM, self.ask_to_stop)

    def ask_to_stop(self, *_: object) -> None:
        """A signal handler: finish this step, save and stop. A second signal stops at once."""
        if self._stopping:
            raise KeyboardInterrupt
        self._stopping = True

    def on_before_batch_transfer(self, batch: Batch | TamperlensError, dataloader_idx: int) -> Batch:
        if isinstance(batch, TamperlensError):
            raise TamperlensError(f"{batch} (--set data.skip_unreadable=true leaves such photos out.)")
        return batch

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        number = self._first_batch + batch_idx * self.trainer.world_size + self.global_rank
        torch.manual_seed(int(np.random.SeedSequence([self.recipe.seed, number]).generate_state(1)[0]))
        losses = self.task.losses(self.task.augment_batch(batch))
        total = torch.stack([loss.float() for loss in losses.values()]).sum()
        self._last_loss = total.detach()
        for name, loss in losses.items():
            self._losses[name].append(loss.detach().float())
        self.progress.examples += len(batch["mask"]) * self.trainer.world_size
        return total

    def _check_loss(self) -> None:
        """Not at every step, since reading a value makes the CPU wait for the GPU."""
        if not self._last_loss.isfinite():
            raise TamperlensError(f"The loss is not finite by step {self.progress.steps}: lower the learning rate.")

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        for group in optimizer.param_groups:
            group["lr"] = self.plan.learning_rate(self.progress) * group.get("lr_scale", 1.0)

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        if (batch_idx + 1) % self.recipe.optimiser.accumulate:
            return
        progress, settings = self.progress, self.recipe.trainer
        progress.steps += 1
        # Every process takes the first one's clock, so that all of them decide alike.
        progress.seconds = self.trainer.strategy.broadcast(time.monotonic() - self._began)
        done = self.plan.share_done(progress) >= 1
        stop = self.trainer.should_stop = self.trainer.strategy.reduce_boolean_decision(
            done or self._stopping, all=False
        )
        if done or batch_idx == 0 or progress.seconds - self._logged.seconds >= settings.log_seconds:
            self._report()
        if self._val_batches and (done or self.plan.validates_after(progress.steps)):
            self._validate()
        if stop or progress.seconds - self._saved_at >= settings.checkpoint_seconds:
            self._saved_at = progress.seconds
            self._save("last.pt", self.trainer.optimizers[0].state_dict()["state"])

    def _loader(self, draws: Any, examples: Examples | None = None) -> DataLoader:
        batches = Batches(self._train if examples is None else examples)
        options: dict[str, Any] = {"num_workers": self.recipe.data.workers, "pin_memory": self.device.type == "cuda"}
        return DataLoader(batches, batch_size=None, sampler=draws, worker_init_fn=_ignore_ctrl_c, **options)

    def _report(self) -> None:
        self._check_loss()
        now, before = self.progress, self._logged
        share = self.plan.share_done(now)
        losses = "  ".join(f"{name} {torch.stack(values).mean():.4f}" for name, values in self._losses.items())
        speed = (now.examples - before.examples) / max(now.seconds - before.seconds, 1e-9)
        log.info(
            f"{share:4.0%}  step {now.steps}  epoch {self.plan.epochs(now.steps):.2f}  {losses}  "
            f"lr {self.plan.learning_rate(now):.1e}  {speed:.1f} photos/s  "
            f"{now.seconds / 60:.1f} min, {now.seconds * (1 / share - 1) / 60:.1f} left"
        )
        self._logged = Progress(**asdict(now))
        self._losses.clear()

    def _validate(self) -> None:
        """Each photo's F1 and AUC, on the network's own output grid. `evaluate` gives the full-size figures."""
        draws = [(None, batch) for batch in self._val_batches[self.global_rank :: self.trainer.world_size]]
        sums = torch.zeros(3)
        self.task.eval()
        for loaded in self._loader(draws, self._val):
            batch = self.on_before_batch_transfer(loaded, 0)
            with torch.no_grad(), self.trainer.precision_plugin.forward_context():
                logits = self.task.logits(self.transfer_batch_to_device(batch, self.device, 0))
            for scores, truth in zip(logits.float().cpu().numpy(), batch["mask"].numpy() > 0.5, strict=True):
                if (area := auc(scores[truth], scores[~truth])) is not None:
                    sums += torch.tensor([overlap(scores > 0, truth)["f1"], area, 1.0])
        self.task.train()
        f1, area, count = self.trainer.strategy.reduce(sums.to(self.device), reduce_op="sum").tolist()
        if not count:
            return
        self.validation = {"pixel_f1": f1 / count, "pixel_auc": area / count, "step": self.progress.steps}
        best = f1 / count > self.progress.best_f1
        log.info(
            f"      step {self.progress.steps}  val pixel F1 {f1 / count:.3f}  AUC {area / count:.3f}  "
            f"on {count:.0f} forgeries{'  (best)' if best else ''}"
        )
        if best:
            self.progress.best_f1 = f1 / count
            self._save("last.pt", self.trainer.optimizers[0].state_dict()["state"])  # so that no best.pt stands alone
            self._save("best.pt", {})

    def _save(self, name: str, optimiser: dict[str, Any]) -> None:
        self._check_loss()
        if self.trainer.is_global_zero:
            Checkpoint(
                self.recipe.model_dump(mode="json"),
                self._data,
                asdict(self.progress),
                self.validation,
                trained_parts.state_of(self.task),
                optimiser,
                self.trainer.precision_plugin.state_dict(),
            ).save(self._out / name)

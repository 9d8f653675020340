"""The models that a server offers. They run in a worker process, which a crashing decoder may take down alone."""

import json
import statistics
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from tamperlens.analyzer import Analyzer
from tamperlens.detectors.easa.predict import cached_graph
from tamperlens.errors import UsageError, named_memory_errors
from tamperlens.parallel import Worker, cores
from tamperlens.runtime.card import Card, model_folder, shipped_models
from tamperlens.runtime.train_extra import require_train_extra

type Loader = Callable[[str], Analyzer]


class Offer(NamedTuple):
    name: str
    pixel_f1: dict[str, float]
    """By benchmark, from the folder's `strength.json`; empty if it has none."""
    obstacle: str | None
    """Why it cannot run here."""

    @property
    def mean_f1(self) -> float:
        return statistics.fmean(self.pixel_f1.values())


class Models:
    """Those given, loaded at once so that a wrong one stops the start, then the shipped ones, loaded on first use.

    A request picks one by name, so it can never make the server open a path.
    """

    def __init__(
        self,
        given: Sequence[str],
        false_alarm_rate: float | None,
        trust_list: Path | None = None,
        device: str = "cpu",
        archive: Path | None = None,
    ) -> None:
        self.trust_list = trust_list
        self._sources: dict[str, str] = {}
        for source in dict.fromkeys([*given, *shipped_models()]):
            name = Path(source).absolute().name
            self._sources.setdefault(source if name in self._sources else name, source)
        load = partial(
            Analyzer, false_alarm_rate=false_alarm_rate, trust_list=trust_list, device=device, archive=archive
        )
        self.worker = Worker(partial(_load_once, load, given), cores())
        self.worker.start()
        self._folders = {name: model_folder(source) for name, source in self._sources.items()}

    @property
    def names(self) -> list[str]:
        """The first is used when a request names none."""
        return list(self._sources)

    def offers(self) -> list[Offer]:
        return [Offer(name, _strength(folder), _obstacle(folder)) for name, folder in self._folders.items()]

    def load(self, name: str) -> dict[str, Any]:
        """Have a model ready, and give the keys that it sets in every row."""
        if name not in self._sources:
            raise UsageError(f"Unknown model {name!r}: this server has {', '.join(self.names)}.")
        return self.run(name, _row_keys)

    def run[Result](self, name: str, job: Callable[[Analyzer], Result], seconds: float | None = None) -> Result:
        """`job` must be picklable."""
        self.worker.start()
        return self.worker.call(_run, self._sources[name], job, seconds=seconds)


def _strength(folder: Path) -> dict[str, float]:
    with suppress(OSError, ValueError, TypeError, KeyError):
        return {
            name: float(f1)
            for name, f1 in dict(json.loads((folder / "strength.json").read_bytes())["pixel_f1"]).items()
        }
    return {}


def _obstacle(folder: Path) -> str | None:
    """Found without loading or building anything."""
    try:
        if (card := Card.load(folder)).architecture == "easa":
            try:
                require_train_extra(card.name)
            except UsageError:
                cached_graph(folder, card)  # it cannot be built, but may be there
    except UsageError as error:
        return str(error)
    return None


def _load_once(load: Loader, given: Sequence[str]) -> Loader:
    load = cache(load)
    for source in given:
        load(source)
    return load


@named_memory_errors()
def _run[Result](load: Loader, source: str, job: Callable[[Analyzer], Result]) -> Result:
    return job(load(source))


def _row_keys(analyzer: Analyzer) -> dict[str, Any]:
    return {"model": analyzer.model.card.name, "false_alarm_rate": analyzer.false_alarm_rate}

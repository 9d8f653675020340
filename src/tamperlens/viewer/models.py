"""The models that a server offers."""

from collections.abc import Sequence
from pathlib import Path

from tamperlens.analyzer import Analyzer
from tamperlens.errors import UsageError
from tamperlens.runtime.card import shipped_models


class Models:
    """Those given, loaded at once so that a wrong one stops the start, then the shipped ones, loaded on first use.

    A request picks one by name, so it can never make the server open a path.
    """

    def __init__(
        self, given: Sequence[str], false_alarm_rate: float | None, trust_list: Path | None = None, device: str = "cpu"
    ) -> None:
        self.trust_list = trust_list
        self._false_alarm_rate = false_alarm_rate
        self._device = device
        self._sources: dict[str, str] = {}
        self._loaded: dict[str, Analyzer] = {}
        for source in dict.fromkeys([*given, *shipped_models()]):
            name = Path(source).absolute().name
            self._sources.setdefault(source if name in self._sources else name, source)
        for name, source in self._sources.items():
            if source in given:
                self.get(name)

    @property
    def names(self) -> list[str]:
        """The first is used when a request names none."""
        return list(self._sources)

    def get(self, name: str) -> Analyzer:
        if name not in self._sources:
            raise UsageError(f"Unknown model {name!r}: this server has {', '.join(self.names)}.")
        if name not in self._loaded:
            self._loaded[name] = Analyzer(
                self._sources[name], self._false_alarm_rate, trust_list=self.trust_list, device=self._device
            )
        return self._loaded[name]

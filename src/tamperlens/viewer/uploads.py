"""What the server's worker process does with an upload: each method gives the JSON body of one route."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tamperlens.analyzer import Analyzer
from tamperlens.orientation import Box
from tamperlens.photo import PhotoFile, load_photo
from tamperlens.photo.containers import pictures_in
from tamperlens.photo.signatures import container_kind
from tamperlens.results import Analysis
from tamperlens.viewer.report import render_report, render_view


@dataclass(frozen=True)
class Upload:
    data: bytes
    name: str | None
    page: int | None
    part: int | None
    member: str | None
    trust_list: Path | None
    region: Box | None = None

    def record(self, analyzer: Analyzer) -> dict[str, Any]:
        return self._analyze(analyzer).to_dict()

    def report(self, analyzer: Analyzer, private: bool) -> dict[str, Any]:
        return {"html": render_report(self._analyze(analyzer), analyzer.model.card, self.trust_list, private)}

    def view(self, analyzer: Analyzer) -> dict[str, Any]:
        if not self.member and container_kind(self.data):
            return {"places": [{"member": member} for member in pictures_in(self.data)]}
        if self.page is None and len(places := PhotoFile(self.data, self.member).places()) > 1:
            return {"places": [{"page": place.page, "part": place.part, "member": self.member} for place in places]}
        return {"html": render_view(self._analyze(analyzer), analyzer.model.card, self.trust_list)}

    def _analyze(self, analyzer: Analyzer) -> Analysis:
        path = f"{self.name}!{self.member}" if self.member else self.name
        return analyzer.analyze(
            replace(load_photo(self.data, self.page, self.part, self.member), path=path), region=self.region
        )

"""Photo in, `Analysis` out."""

import os
from collections.abc import Sequence
from functools import cache

import numpy as np

from tamperlens.archive.reuse.search import Archive
from tamperlens.decision import decide, explain, region_finding, why_unjudgeable
from tamperlens.detectors.model import Model
from tamperlens.detectors.panels.placing import placed_region
from tamperlens.detectors.prediction import Prediction
from tamperlens.errors import named_memory_errors
from tamperlens.layout.areas import picked_area
from tamperlens.parallel import cores
from tamperlens.pdf_findings import with_pdf_findings
from tamperlens.photo import Photo, Source, load_photo
from tamperlens.provenance import examine, load_trust_list
from tamperlens.regions import find_regions
from tamperlens.results import Analysis, Region, Verdict
from tamperlens.runtime.blas import one_blas_thread
from tamperlens.runtime.calibration import chosen_rate, scope_notes, thresholds


class Analyzer:
    """Loads a model once, to analyse many photos. Several threads may share one.

    `model` is `default`, `fl-mobilevit`, `easa`, or a folder that `export` wrote. `false_alarm_rate` is the share of
    authentic photos that may be called tampered: by default 0.02, or the rate that the model was calibrated for if its
    sample is too small for that. `trust_list` is a PEM file of the Content Credentials signers to trust. `threads`
    defaults to all cores, and `device` is `cpu` or `cuda`. With `include_private`, findings quote the text that a PDF
    hides or held earlier. `archive` is a folder that `scan --out` wrote, to look for each photo in; it is not changed.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = "default",
        false_alarm_rate: float | None = None,
        *,
        trust_list: str | os.PathLike[str] | None = None,
        threads: int | None = None,
        device: str = "cpu",
        include_private: bool = False,
        archive: str | os.PathLike[str] | None = None,
    ) -> None:
        self._archive = Archive(archive) if archive else None
        self._include_private = include_private
        self.model = Model(model, threads or cores(), device)
        self.false_alarm_rate = chosen_rate(self.model.card, false_alarm_rate)
        self._thresholds = thresholds(self.model.card, self.false_alarm_rate)
        self._trust_anchors = load_trust_list(trust_list) if trust_list else None

    @named_memory_errors()
    def analyze(
        self, source: Source | Photo, page: int | None = None, *, region: Sequence[int] | None = None
    ) -> Analysis:
        """Analyse a path, a file's bytes, a PIL image or an RGB array. Bad input raises `TamperlensError`.

        Of a file with several pages, the first is taken unless `page`, counted from 1, picks another. A `region`
        (x, y, width, height, in upright pixels) is analysed by itself; boxes and maps stay the whole photo's.
        """
        photo = load_photo(source, page)
        area, box = (photo.uncovered, None) if region is None else picked_area(photo.uncovered, region)
        found = _no_opinion(area) if photo.rendered else self.model.predict(area)
        found = placed_region(found, box, photo) if box else found
        obstacle = why_unjudgeable(photo if photo.rendered else area)
        verdict = Verdict.INCONCLUSIVE if obstacle else decide(found.score, self._thresholds)
        regions: tuple[Region, ...] = ()
        if obstacle or verdict is Verdict.NO_EVIDENCE:
            mask = np.zeros(found.heatmap.shape, bool)
        else:
            mask, regions = find_regions(found, self._thresholds[0])
        provenance, declared = examine(photo, self._trust_anchors)
        analysis = Analysis(
            photo=photo,
            model=self.model.card.name,
            false_alarm_rate=self.false_alarm_rate,
            verdict=verdict,
            reason=obstacle or explain(verdict, regions),
            notes=photo.notes + found.notes + (() if photo.rendered else scope_notes(self.model.card, photo)),
            score=found.score,
            heatmap=self.model.heatmap(found),
            mask=mask,
            regions=regions,
            findings=(*map(region_finding, regions), *(() if obstacle else found.findings), *declared),
            layers=found.layers,
            provenance=provenance,
        )
        analysis = with_pdf_findings(analysis, self._include_private)
        with one_blas_thread():
            return self._archive.check(analysis) if self._archive else analysis


def _no_opinion(photo: Photo) -> Prediction:
    return Prediction(np.zeros((photo.height, photo.width), np.float32), np.full((1, 1), -np.inf))


def analyze(source: Source, page: int | None = None, *, region: Sequence[int] | None = None) -> Analysis:
    """`Analyzer.analyze` with the default model and settings. The model is loaded by the first call, and kept."""
    return _default_analyzer().analyze(source, page, region=region)


@cache
def _default_analyzer() -> Analyzer:
    return Analyzer()

"""One scan from start to end: plan it, run it here or on a cluster, and keep its rows."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from pathlib import Path

from tamperlens.archive.folder import Record
from tamperlens.archive.reuse.catalogue import Catalogue
from tamperlens.archive.store import Position, Store, open_store
from tamperlens.batch.cluster import scan_on_cluster
from tamperlens.batch.inputs import InputFile, gather
from tamperlens.batch.local import scan_in_process, scan_in_workers
from tamperlens.batch.resume import Plan, plan
from tamperlens.batch.reuse import Reuse, open_reuse
from tamperlens.batch.scanner import Row, failed
from tamperlens.batch.settings import Settings
from tamperlens.errors import TamperlensError
from tamperlens.photo import PhotoFile
from tamperlens.photo.containers import is_container, locate

_SMALL_FILE = 20_000_000

type Finished = tuple[str, list[Record]]
"""A file's location and all its rows."""


class Scan:
    """`inputs` are known at once; `resumed`, the files that needed no work, once `rows` has begun."""

    def __init__(
        self,
        paths: Iterable[str],
        settings: Settings,
        out: Path | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        archive: Path | None = None,
    ) -> None:
        self.inputs = gather(paths, out)
        self.resumed = 0
        self._settings, self._out, self._workers, self._scheduler = settings, out, workers, scheduler
        self._archive = None if archive and out and archive.resolve() == out.resolve() else archive

    def rows(
        self, watch: Callable[[Iterable[Finished], int], Iterable[Finished]] = lambda files, total: files
    ) -> Generator[Record]:
        """Every file's rows in input order, those of an earlier run included. They are stored as they finish.

        `watch(files, total)` may wrap the work in a progress bar.
        """
        with ExitStack() as stack:
            archive = stack.enter_context(closing(Catalogue(self._archive, writes=False))) if self._archive else None
            store = stack.enter_context(open_store(self._out)) if self._out else None
            reuse = stack.enter_context(open_reuse(store, archive))
            files = self.inputs.files
            plans = plan(store, files, self._key()) if store else list(map(Plan, files))
            if store:
                reuse.catch_up(store, {file.location for file in files})
            todo = {one.file.location: one for one in plans if not one.complete}
            self.resumed = len(plans) - len(todo)
            rows = stack.enter_context(closing(self._scan([one.file for one in todo.values()])))
            finishing = iter(watch(_collect(rows, todo, store, reuse), len(todo)))
            if isinstance(finishing, Generator):  # a progress bar must leave the screen before an error is printed
                stack.callback(finishing.close)
            early: dict[str, list[Record]] = {}
            for one in plans:
                if store and one.complete:
                    kept = sorted(one.kept, key=lambda row: [n or 0 for n in row.position])
                    early[one.file.location] = list(map(store.record, kept))
                while one.file.location not in early:
                    early.update([next(finishing)])
                yield from (reuse.settle(record, one.file.location) for record in early.pop(one.file.location))

    def _key(self) -> str:
        """Changes with anything that could change a row."""
        return self._settings.key + (f" {self._archive.resolve().as_uri()}" if self._archive else "")

    def _scan(self, todo: list[InputFile]) -> Generator[Row]:
        if self._scheduler:
            yield from scan_on_cluster(todo, self._settings, self._scheduler)
        elif len(todo) == 1 and (refusal := _refusal(todo[0])):
            yield failed(todo[0], refusal, self._settings)
        elif len(self.inputs.files) == 1 and _is_small(todo[0]) and self._settings.timeout is None:
            yield from scan_in_process(todo, self._settings, self._workers)
        else:
            yield from scan_in_workers(todo, self._settings, self._workers)


def _collect(rows: Iterable[Row], plans: dict[str, Plan], store: Store | None, reuse: Reuse) -> Generator[Finished]:
    """Store each row as it comes, so that a long file can be resumed; give each file once it has all its rows."""
    found: dict[str, dict[Position, Record]] = defaultdict(dict)
    for row in rows:
        _, origin, kept = plans[row.location]
        if store and row.location not in found:
            found[row.location] = {old.position: store.record(old) for old in kept}
        if row.fingerprint:
            reuse.hold(row.record, row.location, row.fingerprint)
        if store:
            origin = origin._replace(photos=len(row.positions), finished=row.finished)
            store.add(row.record, row.pictures, origin, row.positions)
        found[row.location][row.position] = row.record
        if row.last:
            records = found.pop(row.location)
            yield row.location, [records[position] for position in row.positions]


def _refusal(file: InputFile) -> TamperlensError | None:
    """Why a container or its member cannot be read. That is known long before a model has loaded."""
    try:
        if is_container(locate(file.location)[0]):
            PhotoFile(file.location)
    except TamperlensError as error:
        return error
    return None


def _is_small(file: InputFile) -> bool:
    try:
        return Path(locate(file.location)[0]).stat().st_size <= _SMALL_FILE
    except OSError:
        return True

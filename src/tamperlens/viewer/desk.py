"""The review desk's routes. A request names a row by its id, so it can never make the server open a path."""

import asyncio
import time
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, StringConstraints
from starlette.exceptions import HTTPException

from tamperlens.archive.decisions import State
from tamperlens.archive.folder import RESULTS, Record, picture_paths
from tamperlens.archive.queue import Queue
from tamperlens.archive.reuse.search import Archive
from tamperlens.archive.triage import Filter, Row, row_id
from tamperlens.errors import TamperlensError
from tamperlens.parallel import Worker, cores
from tamperlens.viewer import case
from tamperlens.viewer.listing import entry_fields, listed
from tamperlens.viewer.pages import PAGE, showable
from tamperlens.viewer.pictures import small_jpeg
from tamperlens.viewer.recorded import Recorded, open_archive

MAX_NOTE = 10_000
_OPEN_SECONDS = 120
_GROWING_SECONDS = 20

type Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]


class Decision(BaseModel):
    state: State
    note: Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_NOTE)] = ""
    reviewer: Annotated[Name, StringConstraints(min_length=1)]
    sha256: str | None
    seen: int


class CaseOrder(BaseModel):
    filter: Filter = Filter()
    ids: set[str] | None = None
    """Of the rows that pass the filter, only these."""
    title: Name = ""
    reviewer: Name = ""
    private: bool = False


class Desk:
    def __init__(self, folder: Path, archive: Path | None = None, reviewer: str = "") -> None:
        """`reviewer` is offered to a browser that has no name of its own."""
        self.worker = Worker(partial(open_archive, archive), cores())
        self.queue, self._reviewer = Queue(folder), reviewer
        self._turn = asyncio.Lock()

    def routes(self) -> APIRouter:
        router = APIRouter(prefix="/api", include_in_schema=False)
        router.get("/queue")(self.page)
        router.get("/queue.csv")(self.table)
        router.get("/rows/{row}/view")(self.view)
        router.get("/rows/{row}/picture")(self.picture)
        router.post("/rows/{row}/decision")(self.decide)
        router.post("/case")(self.case)
        return router

    def page(
        self,
        wanted: Annotated[Filter, Depends()],
        page: Annotated[int | None, Query(ge=0)] = None,
        current: str = "",
        known: str = "",
    ) -> dict[str, Any]:
        """By default, the page that has the `current` row. No rows are sent to one who has the `known` revision."""
        quiet = time.time() - (self.queue.folder / RESULTS).stat().st_mtime
        answer = {"revision": self.queue.revision(), "growing": quiet < _GROWING_SECONDS}
        if known == answer["revision"]:
            return answer
        rows, counts = self.queue.select(wanted, (page + 1) * PAGE if page is not None else None if current else PAGE)
        if page is None:
            page = next((number for number, row in enumerate(rows) if row.id == current), 0) // PAGE
        page = min(page, max(len(rows) - 1, 0) // PAGE)
        shown = self.queue.find(row.id for row in rows[page * PAGE : (page + 1) * PAGE])
        return answer | {
            "name": showable(self.queue.folder.absolute().name),
            "reviewer": self._reviewer,
            "damaged": len(self.queue.damaged),
            "all": self.queue.select(Filter(), 0).counts["decision"],
            "counts": counts,
            "total": counts["verdict"][wanted.verdict],
            "page": page,
            "rows": [_described(*found) for found in shown],
            "current": next((_described(*found) for found in self.queue.find([current])), None),
        }

    def table(self, wanted: Annotated[Filter, Depends()]) -> Response:
        rows = self.queue.select(wanted).rows
        return Response(case.queue_table(self.queue.each(rows)), media_type="text/csv")

    def picture(self, row: str, side: Annotated[int, Query(ge=16, le=1600)] = 128) -> Response:
        """The stored overlay; no content if there is none."""
        picture = small_jpeg(self.queue.folder / picture_paths(self.queue.get(row)[1])[1], side)
        return Response(picture, media_type="image/jpeg") if picture else Response(status_code=204)

    async def view(self, request: Request, row: str) -> dict[str, str]:
        _, record = await asyncio.to_thread(self.queue.get, row)
        if record["status"] != "ok":
            raise HTTPException(422, showable(record["error"]))
        others = [finding["other"] for finding in record["findings"] if finding["other"]]
        found = await asyncio.to_thread(
            self.queue.find, [row_id(one["path"], one["page"], one["part"]) for one in others]
        )
        recorded = Recorded(self.queue.folder, record, {other.path for other, _ in found})
        return {"html": await self._run(request, recorded.view)}

    def decide(self, row: str, decision: Decision) -> dict[str, Any]:
        self.queue.decide(row, **vars(decision))
        return _described(*self.queue.get(row))

    async def case(self, request: Request, order: CaseOrder) -> dict[str, str]:
        rows = await asyncio.to_thread(self._chosen, order)
        paths, entries = {row.path for row, _ in rows}, []
        for number, (row, record) in enumerate(rows, 1):
            job = Recorded(self.queue.folder, record, paths).case_entry
            job = partial(job, private=order.private, number=number, review=case.render_review(row))
            try:
                if record["status"] != "ok":
                    raise TamperlensError(record["error"])
                entries.append(await self._run(request, job))
            except TamperlensError as error:
                entries.append(case.render_unseen(row, record, number, str(error)))
        return {"html": await asyncio.to_thread(case.render_case, order.title, order.reviewer, rows, entries)}

    def _chosen(self, order: CaseOrder) -> Sequence[tuple[Row, Record]]:
        ids = [row.id for row in self.queue.select(order.filter).rows if order.ids is None or row.id in order.ids]
        if not 0 < len(ids) <= case.MAX_ROWS:
            raise HTTPException(400, f"A case report holds 1 to {case.MAX_ROWS} rows, and {len(ids):,} were chosen.")
        return self.queue.find(ids)

    async def _run(self, request: Request, job: Callable[[Archive | None], str]) -> str:
        async with self._turn:
            if await request.is_disconnected():  # the reviewer has moved on
                raise HTTPException(408, "The client stopped waiting.")
            await asyncio.to_thread(self.worker.start)
            return await asyncio.to_thread(self.worker.call, job, seconds=_OPEN_SECONDS)


def _described(row: Row, record: Record) -> dict[str, Any]:
    return listed(row, record) | {
        "id": row.id,
        "folder": showable(row.folder),
        "sha256": row.sha256,
        "version": zlib.crc32(ascii(record).encode()),
        "state": row.state,
        "standing": row.decision and row.entries.index(row.decision) + 1,
        "decision": row.decision and entry_fields(row.decision, row),
        "history": [entry_fields(entry, row) for entry in row.entries],
    }

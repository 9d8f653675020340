"""The viewer's page and the HTTP API."""

import asyncio
import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import Depends, FastAPI, File, Form, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from starlette.exceptions import HTTPException

from tamperlens import __version__
from tamperlens.analyzer import Analyzer
from tamperlens.errors import TamperlensError, UsageError
from tamperlens.photo import PhotoFile, load_photo
from tamperlens.results import Analysis, error_record
from tamperlens.viewer.guard import Guard, Limits, refusal
from tamperlens.viewer.models import Models
from tamperlens.viewer.pages import render
from tamperlens.viewer.report import render_report, render_view
from tamperlens.viewer.schema import RESPONSES


@dataclass
class Upload:
    request: Request
    file: Annotated[UploadFile, File(description="The photo.")]
    model: Annotated[str | None, Form(description="A name that /api/health lists; by default the first.")] = None
    page: Annotated[int | None, Form(ge=1, description="For a multi-page file; by default the first.")] = None
    part: Annotated[int | None, Form(ge=1, description="For a PDF page that holds several photos.")] = None

    def analyze(self, data: bytes, analyzer: Analyzer) -> Analysis:
        return analyzer.analyze(replace(load_photo(data, self.page, self.part), path=self.file.filename))


Job = Callable[[bytes, Analyzer], Response]


def create_app(models: Models, limits: Limits, token: str | None = None) -> FastAPI:
    app = FastAPI(
        title="Tamperlens",
        version=__version__,
        docs_url=None,  # both documentation pages load from a CDN
        redoc_url=None,
        telemetry={"auto_configure": False},  # else an environment variable can switch on an exporter
        exception_handlers={HTTPException: _refuse, RequestValidationError: _refuse_form},
    )
    app.add_middleware(Guard, limits=limits, token=token)
    # One photo at a time, on all cores, bounds the memory; and the event loop stays free for the health route.
    worker, turn = ThreadPoolExecutor(1), asyncio.Lock()

    async def answer(upload: Upload, job: Job) -> Response:
        async with turn:
            if await upload.request.is_disconnected():
                raise HTTPException(408, "The client stopped waiting.")
            return await asyncio.wrap_future(worker.submit(_run, job, upload, models))

    @app.get("/", include_in_schema=False)
    async def viewer() -> Response:
        page = render("viewer.html", models=models.names, limits=limits, remote=token is not None)
        return HTMLResponse(page, headers={"Content-Security-Policy": "frame-ancestors 'none'"})

    @app.get("/api/health")
    async def health() -> dict[str, str | list[str]]:
        """Answers at once, even while the queue is full."""
        return {"status": "ok", "version": __version__, "models": models.names}

    @app.post("/api/analyze", responses=RESPONSES)
    async def analyze(upload: Annotated[Upload, Depends()]) -> Response:
        """Analyse one photo. The upload is not kept."""
        return await answer(upload, lambda *given: JSONResponse(upload.analyze(*given).to_dict()))

    @app.post("/api/report", include_in_schema=False)
    async def report(upload: Annotated[Upload, Depends()], private: Annotated[bool, Form()] = False) -> Response:
        def job(data: bytes, analyzer: Analyzer) -> Response:
            page = render_report(upload.analyze(data, analyzer), analyzer.model.card, models.trust_list, private)
            return JSONResponse({"html": page})

        return await answer(upload, job)

    @app.post("/api/view", include_in_schema=False)
    async def view(upload: Annotated[Upload, Depends()]) -> Response:
        """For the viewer: the `html` of a photo, the `places` of a file's several photos, or an `error`."""

        def job(data: bytes, analyzer: Analyzer) -> Response:
            try:
                if upload.page is None and len(places := PhotoFile(data).places()) > 1:
                    return JSONResponse({"places": [{"page": place.page, "part": place.part} for place in places]})
                analysis = upload.analyze(data, analyzer)
            except TamperlensError as error:
                return JSONResponse({"error": str(error)})
            return JSONResponse({"html": render_view(analysis, analyzer.model.card, models.trust_list)})

        return await answer(upload, job)

    return app


def _run(job: Job, upload: Upload, models: Models) -> Response:
    try:
        analyzer = models.get(upload.model or models.names[0])
    except UsageError as error:
        raise HTTPException(400, str(error)) from error
    data = upload.file.file.read()
    try:
        return job(data, analyzer)
    except TamperlensError as error:
        model, sha256 = analyzer.model.card.name, hashlib.sha256(data).hexdigest()
        name, page, part = upload.file.filename, upload.page, upload.part
        known = {"model": model, "false_alarm_rate": analyzer.false_alarm_rate, "page": page, "part": part}
        return JSONResponse(error_record(name, str(error), sha256=sha256, **known), 422)


async def _refuse(_: Request, error: HTTPException) -> Response:
    return refusal(error)


async def _refuse_form(_: Request, error: RequestValidationError) -> Response:
    faults = "; ".join(f"`{fault['loc'][-1]}`: {fault['msg']}" for fault in error.errors())
    return refusal(HTTPException(400, f"Send a multipart form with the photo in `file`. {faults}."))

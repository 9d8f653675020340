"""The pages of the viewer and the review desk, and the HTTP API."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, FastAPI, File, Form, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from starlette.exceptions import HTTPException

from tamperlens import __version__
from tamperlens.analyzer import Analyzer
from tamperlens.archive.queue import NoSuchRow, Overtaken
from tamperlens.errors import TamperlensError, UsageError, named_memory_errors
from tamperlens.layout.areas import parse_region
from tamperlens.results import error_record
from tamperlens.viewer.case import MAX_ROWS
from tamperlens.viewer.desk import MAX_NOTE, Desk
from tamperlens.viewer.guard import UPLOADS, Guard, Limits, refusal
from tamperlens.viewer.models import Models
from tamperlens.viewer.pages import render, showable
from tamperlens.viewer.schema import RESPONSES
from tamperlens.viewer.uploads import Upload


@dataclass
class UploadForm:
    request: Request
    file: Annotated[UploadFile, File(description="The photo.")]
    model: Annotated[str | None, Form(description="A name that /api/health lists; by default the first.")] = None
    page: Annotated[int | None, Form(ge=1, description="For a multi-page file; by default the first.")] = None
    part: Annotated[int | None, Form(ge=1, description="For a PDF page that holds several photos.")] = None
    member: Annotated[str | None, Form(description="For a ZIP, a document or an e-mail; by default the first.")] = None
    region: Annotated[str | None, Form(description="X,Y,W,H: analyse only this area, in upright pixels.")] = None


type Job = Callable[[Upload, Analyzer], dict[str, Any]]


def create_app(models: Models, limits: Limits, token: str | None = None, desk: Desk | None = None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(models.worker), closing(desk.worker) if desk else nullcontext():
            yield

    app = FastAPI(
        lifespan=lifespan,
        title="Tamperlens",
        version=__version__,
        docs_url=None,  # both documentation pages load from a CDN
        redoc_url=None,
        telemetry={"auto_configure": False},  # else an environment variable can switch on an exporter
        exception_handlers={HTTPException: _refuse, RequestValidationError: _refuse_form, TamperlensError: _name_cause},
    )
    app.add_middleware(Guard, limits=limits, token=token)
    # One photo at a time, on all cores, bounds the memory; and the event loop stays free for the health route.
    turn = asyncio.Lock()

    async def answer(form: UploadForm, job: Job, error_status: int = 422) -> Response:
        if len((await form.request.form()).getlist("file")) > 1:
            raise HTTPException(400, "Send one photo in `file`: the form has several fields of that name.")
        async with turn:
            if await form.request.is_disconnected():
                raise HTTPException(408, "The client stopped waiting.")
            body = await asyncio.to_thread(_run, job, form, models, limits.analysis_seconds)
        return JSONResponse(body, error_status if body.get("error") else 200)

    @app.get("/upload", include_in_schema=False)
    def viewer() -> Response:
        return _page(
            "viewer.html", models=models.offers(), limits=limits, remote=token is not None, has_desk=bool(desk)
        )

    @app.get("/", include_in_schema=False)
    def home() -> Response:
        return _page("desk.html", max_note=MAX_NOTE, max_rows=MAX_ROWS) if desk else viewer()

    if desk:
        app.include_router(desk.routes())

    @app.get("/api/health")
    async def health() -> dict[str, str | list[str]]:
        """Answers at once, even while the queue is full."""
        return {"status": "ok", "version": __version__, "models": models.names}

    @app.post("/api/analyze", responses=RESPONSES)
    async def analyze(form: Annotated[UploadForm, Depends()]) -> Response:
        """Analyse one photo. The upload is not kept."""
        return await answer(form, Upload.record)

    @app.post("/api/report", include_in_schema=False)
    async def report(form: Annotated[UploadForm, Depends()], private: Annotated[bool, Form()] = False) -> Response:
        return await answer(form, partial(Upload.report, private=private))

    @app.post("/api/view", include_in_schema=False)
    async def view(form: Annotated[UploadForm, Depends()]) -> Response:
        """For the viewer: the `html` of a photo, the `places` of a file's several photos, or an `error`."""
        return await answer(form, Upload.view, error_status=200)

    return app


def _page(template: str, **context: Any) -> Response:
    return HTMLResponse(render(template, **context), headers={"Content-Security-Policy": "frame-ancestors 'none'"})


def _run(job: Job, form: UploadForm, models: Models, seconds: float) -> dict[str, Any]:
    """The job's answer, or an error row."""
    name = form.model or models.names[0]
    sha256 = hashlib.file_digest(form.file.file, "sha256").hexdigest()  # type: ignore[call-overload]
    form.file.file.seek(0)
    known = {"model": name, "page": form.page, "part": form.part, "sha256": sha256}
    try:
        with named_memory_errors():
            known |= models.load(name)
            region = parse_region(form.region)
            upload = Upload(
                form.file.file.read(), form.file.filename, form.page, form.part, form.member, models.trust_list, region
            )
            return models.run(name, partial(job, upload), seconds)
    except UsageError as error:
        raise HTTPException(400, str(error)) from error
    except TamperlensError as error:
        return error_record(form.file.filename, str(error), **known)


async def _refuse(_: Request, error: HTTPException) -> Response:
    return refusal(error)


async def _name_cause(_: Request, error: TamperlensError) -> Response:
    return refusal(HTTPException({NoSuchRow: 404, Overtaken: 409}.get(type(error), 500), showable(str(error))))


async def _refuse_form(request: Request, error: RequestValidationError) -> Response:
    faults = "; ".join(f"`{fault['loc'][-1]}`: {fault['msg']}" for fault in error.errors())
    advice = "Send a multipart form with the photo in `file`. " if request.url.path in UPLOADS else ""
    return refusal(HTTPException(400, showable(f"{advice}{faults}.")))

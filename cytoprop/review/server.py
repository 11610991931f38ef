"""The web server: the page's own files, and this study's figures."""

import secrets
import signal
import socket
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Any

import anyio
import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route

from cytoprop.errors import CytopropError, UsageError, failure_reason
from cytoprop.review.exports import export
from cytoprop.review.guards import Guard
from cytoprop.review.requests import ChangeRequest, ExportKind, Move, Tiles
from cytoprop.review.state import describe, live_figures
from cytoprop.review.study import Study
from cytoprop.review.tiles import tile

HOST = "127.0.0.1"
_POLL_SECONDS, _GATHERING_SECONDS, _LONGEST_WAIT_SECONDS = 0.015, 0.25, 10
# Not from the system's table, which on Windows may call scripts plain text.
_MEDIA_TYPES = {"js": "text/javascript", "css": "text/css", "html": "text/html"}

Endpoint = Callable[[Request], Awaitable[Response]]


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise UsageError(f"--port {port} cannot be used ({error.strerror}). Give another, or 0 for any.") from error


class Server(uvicorn.Server):
    """`address` is for the user, and `ticket_address` for starting a browser."""

    def __init__(self, study: Study, listener: socket.socket) -> None:
        token, ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        root = f"http://{HOST}:{listener.getsockname()[1]}"
        self.study, self.listener = study, listener
        self.address, self.ticket_address = f"{root}/{token}/", f"{root}/{ticket}"
        app = Guard(Starlette(routes=[Mount(f"/{token}", routes=self._routes())]), token, ticket)
        quiet: dict[str, Any] = {"log_config": None, "log_level": "critical", "access_log": False}
        super().__init__(uvicorn.Config(app, ws="none", lifespan="off", proxy_headers=False, **quiet))

    def serve_until_stopped(self, ready: Callable[[], None]) -> None:
        """Until Ctrl-C or SIGTERM, which are the ordinary ways to end."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(self, "should_exit", True))
        ready()
        self.run([self.listener])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.study.stop()
        await super().shutdown(sockets)

    def _routes(self) -> list[Route]:
        study = self.study

        def change(request: ChangeRequest) -> object:
            study.change(request.action, request.tab, request.seen)
            return describe(study, request.since)

        def count(move: Move) -> object:
            with study.attending():
                return live_figures(study, move)

        def tiles(views: Tiles) -> object:
            with study.attending():
                return [tile(study.board, view) for view in views]

        return [
            Route("/", _asset("review", "index.html")),
            *(
                Route(f"/{package}/assets/{each.name}", _asset(package, each.name))
                for package in ("review", "report")
                for each in (files(f"cytoprop.{package}") / "assets").iterdir()
                if each.name.endswith((".js", ".css"))
            ),
            Route("/api/state", self._state),
            _posted("change", ChangeRequest, change),
            _posted("count", Move, count),
            _posted("tiles", Tiles, tiles),
            _posted("watch", list[str], study.watch),
            _posted("export", ExportKind, lambda kind: export(study, kind)),
        ]

    async def _state(self, request: Request) -> Response:
        """Answers once there is news for a tab that has seen all up to `since`."""
        asked = request.query_params.get("since", "")[:18]
        since = int(asked) if asked.isdecimal() else -1
        with anyio.move_on_after(_LONGEST_WAIT_SECONDS * (since >= 0)):
            gathered = anyio.current_time() + _GATHERING_SECONDS
            while not (self.should_exit or self.has_news(since, anyio.current_time() < gathered)):
                await anyio.sleep(_POLL_SECONDS)
        return await _answer(lambda: describe(self.study, since))

    def has_news(self, since: int, gathering: bool) -> bool:
        """That of samples off the screen is gathered for a while, since the page draws itself again for each answer."""
        board, watched = self.study.board, self.study.watched
        if gathering and board.pending:
            return any(entry.tick > since and entry.file.name in watched for entry in board.entries)
        return board.tick != since


def _asset(package: str, name: str) -> Endpoint:
    async def send(request: Request) -> Response:
        content = (files(f"cytoprop.{package}") / "assets" / name).read_bytes()
        return Response(content, media_type=_MEDIA_TYPES[name.rpartition(".")[2]])

    return send


def _posted(name: str, kind: Any, work: Callable[[Any], object]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            asked = msgspec.json.decode(await request.body(), type=kind)
        except (msgspec.DecodeError, RecursionError, UnicodeError) as fault:
            return PlainTextResponse(f"That request cannot be used: {fault}.", 400)
        return await _answer(lambda: work(asked))

    return Route(f"/api/{name}", endpoint, methods=["POST"])


async def _answer(work: Callable[[], object]) -> Response:
    try:
        found = await anyio.to_thread.run_sync(work)
    except Exception as fault:
        reason = failure_reason(fault).encode(errors="replace")
        return PlainTextResponse(reason, 409 if isinstance(fault, CytopropError) else 500)
    if isinstance(found, bytes):
        return Response(found, media_type="application/octet-stream")
    return Response(msgspec.json.encode(found), media_type="application/json")

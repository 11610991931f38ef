"""Who may talk to the server: this computer's browser, with the token, from the server's own page."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_REQUEST_BYTES = 2**20

# Any port, since `ssh -L` may give the server another.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data: blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """The token begins every path: a cookie would go to every other server on this computer too.

    `ticket` leads to the token once. It is what the browser is started with, since other users can read commands.
    """

    def __init__(self, app: ASGIApp, token: str, ticket: str) -> None:
        self.app, self.token, self.ticket = app, token, ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self.answer(scope) or self.app)(scope, receive, with_headers)

    def answer(self, scope: Scope) -> Response | None:
        """None for a request that may pass."""
        headers, first = Headers(scope=scope), scope["path"].removeprefix("/").partition("/")[0].encode()
        host = headers.get("host", "")
        if not _OWN_HOST.fullmatch(host) or headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("This server answers only its own page, at 127.0.0.1.", 403)
        if self.ticket and secrets.compare_digest(first, self.ticket.encode()):
            self.ticket = ""
            return RedirectResponse(f"/{self.token}/")
        if not secrets.compare_digest(first, self.token.encode()):
            return PlainTextResponse("Open the whole address that cytoprop review printed when it last started.", 403)
        length = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not length.isdecimal() or int(length) > MOST_REQUEST_BYTES:
            return PlainTextResponse(f"A request must state its size, of at most {MOST_REQUEST_BYTES:,} bytes.", 413)
        return None

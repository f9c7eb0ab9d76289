"""Serves the app on loopback, to whoever has the address with its token."""

import asyncio
import logging
import secrets
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import panel as pn
from bokeh.events import ConnectionLost
from bokeh.models import CustomJS
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from panel.io.application import build_applications
from panel.io.server import ComponentResourceHandler
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPServerRequest, ParseBodyConfig, ParseMultipartConfig, set_parse_body_config
from tornado.ioloop import IOLoop
from tornado.netutil import bind_sockets
from tornado.web import OutputTransform
from tornado.websocket import WebSocketClosedError

from umbel.app import handlers, uploads
from umbel.app.benches import OpenWorkbenches, canvas_address
from umbel.app.canvas import Canvas
from umbel.app.project import Project
from umbel.core.errors import UmbelError
from umbel.core.moving import STOP_SIGNALS

MAX_UPLOADED = 1024**3
_ONLY_ITSELF = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'self'; form-action 'self'"
)


class _TokenApplication(BokehTornado):
    """The token is the first part of every path. A cookie would go to every other server on this host too."""

    hosts: list[str]

    def find_handler(self, request: HTTPServerRequest, **options: Any) -> Any:
        token, origin = request.path.split("/")[1:2], request.headers.get("Origin")
        has_token = secrets.compare_digest(f"/{''.join(token)}".encode(), self.prefix.encode())
        if has_token and request.headers.get("Host") in self.hosts and origin in (None, f"http://{request.host}"):
            request.connection.set_max_body_size(MAX_UPLOADED)  # type: ignore[union-attr]
            return super().find_handler(request, **options)
        return self.get_handler_delegate(request, handlers.StrangerHandler)


class _SecurityHeaders(OutputTransform):
    def transform_first_chunk(self, status_code: int, headers: Any, chunk: bytes, finishing: bool) -> Any:
        headers.setdefault("Content-Security-Policy", _ONLY_ITSELF)
        headers.update({"Referrer-Policy": "same-origin", "X-Content-Type-Options": "nosniff"})
        return status_code, headers, chunk


def _unless_a_page_closed(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    if not isinstance(context.get("exception"), WebSocketClosedError):
        loop.default_exception_handler(context)


def _page(benches: OpenWorkbenches) -> Any:
    query = {name: values[0].decode(errors="replace") for name, values in pn.state.session_args.items()}
    try:
        bench = benches.open(query.get("file", ""))
    except UmbelError as error:
        return pn.pane.Str(str(error))
    document = pn.state.curdoc
    assert document is not None
    document.config.notify_connection_status = False
    document.js_on_event(ConnectionLost, CustomJS(code="window.dispatchEvent(new Event('umbel-lost'))"))
    return Canvas(benches, bench, query.get("node")).shell


async def serve(project: Project, workflow: str | None, port: int, announce: Callable[[str], None]) -> None:
    """Until the process is told to end."""
    benches = OpenWorkbenches(project)
    first = canvas_address(benches.open(workflow).name) if workflow else ""
    try:
        sockets = bind_sockets(port, "127.0.0.1")
    except OSError as error:
        raise UmbelError(f"Cannot listen on port {port}. {error.strerror}.", "port") from None
    hosts = [f"{name}:{sockets[0].getsockname()[1]}" for name in ("127.0.0.1", "localhost")]
    logging.getLogger("tornado.access").disabled = True  # It would print the token.
    set_parse_body_config(ParseBodyConfig(ParseMultipartConfig(max_parts=uploads.MOST_FILES)))
    routes: Any = [
        ("/", handlers.StartHandler, {"benches": benches}),
        ("/jobs", handlers.JobsHandler, {"benches": benches}),
        ("/upload", handlers.UploadHandler, {"benches": benches}),
        ("/export/(python|dmsl)", handlers.ExportHandler, {"benches": benches}),
        ("/output/(.*)", handlers.OutputHandler, {"path": str(project.app_folder("outputs"))}),
        ("/components/(.*)", ComponentResourceHandler, {}),
    ]
    application = _TokenApplication(
        build_applications({"canvas": lambda: _page(benches)}, title="Umbel", location=False),
        prefix=f"/{secrets.token_urlsafe(24)}",
        extra_websocket_origins=hosts,
        extra_patterns=routes,
        use_index=False,
    )
    application.hosts = hosts
    application.add_transform(_SecurityHeaders)
    (listener := HTTPServer(application, max_body_size=1024**2, max_buffer_size=MAX_UPLOADED)).add_sockets(sockets)
    BaseServer(IOLoop.current(), application, listener).start()
    ended = asyncio.Event()
    asyncio.get_running_loop().set_exception_handler(_unless_a_page_closed)
    for number in STOP_SIGNALS:
        with suppress(NotImplementedError):  # On Windows, Ctrl-C cancels this task instead.
            if number.name != "SIGHUP" or signal.getsignal(number) is not signal.SIG_IGN:  # As it is under nohup.
                asyncio.get_running_loop().add_signal_handler(number, ended.set)
    try:
        announce(f"http://{hosts[0]}{application.prefix}/{first}")
        await ended.wait()
    finally:
        listener.stop()
        for bench in benches.values():
            bench.runs.close()
        project.close()

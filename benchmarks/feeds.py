"""Feeds of our own making, and a server for them on the loopback interface."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.sax.saxutils import escape


def rss(title, texts, link="https://site.example/"):
    items = "".join(
        f"<item><title>{escape(text[:30])}</title><link>{escape(link)}{place}</link>"
        f"<description>{escape(text)}</description></item>"
        for place, text in enumerate(texts)
    )
    head = f"<title>{escape(title)}</title><link>{escape(link)}</link>"
    return f'<?xml version="1.0" encoding="UTF-8"?><rss version="2.0"><channel>{head}{items}</channel></rss>'.encode()


@contextmanager
def serving(answer):
    """`answer` takes the request, and gives the status, the headers and the body or its pieces."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self)
            with suppress(OSError):  # The client may have given up.
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.writelines([body] if isinstance(body, bytes) else body)

        def log_message(self, *words):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()

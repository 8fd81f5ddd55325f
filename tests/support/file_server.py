"""An HTTP server on loopback that has files, and goes wrong when a test says so."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGE = b"<html><body>Please log in to use this network.</body></html>"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.content = self.server.files.get(self.path)
        self.server.requests.append((self.path, self.start))
        answer = self.server.answers.pop(0) if self.server.answers else properly
        with suppress(ConnectionError):
            answer(self)

    def send(self, status, body, headers=()):
        self.send_response(status)
        self.send_header("Connection", "close")
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """The requests are in `server.requests`."""


def properly(request, stop=None):
    content, start = request.content, request.start
    if content is None:
        request.send(404, PAGE)
    elif start >= len(content):
        request.send(416, b"")
    else:
        headers = {"Content-Length": len(content) - start}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        request.send(206 if start else 200, content[start:stop], headers)


def cut_at(stop):
    return lambda request: properly(request, stop)


def paused_at(stop, go_on):
    def answer(request):
        properly(request, stop)
        go_on.wait(120)
        request.wfile.write(request.content[stop:])

    return answer


def ignoring_range(request):
    request.send(200, request.content)


def reply(status, body=PAGE, headers=()):
    return lambda request: request.send(status, body, headers)


@contextmanager
def serving():
    """Fill its `files` by path. Each of its `answers` serves one request, and then it behaves."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.answers, server.requests = {}, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

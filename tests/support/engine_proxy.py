"""Stands between a task and the tests' Docker engine, and cuts every log stream."""

import os
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        address = os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://")
        is_log = False
        with socket.socket(socket.AF_UNIX) as engine, suppress(ConnectionError):
            engine.connect(address)
            while True:
                source = select.select([self.request, engine], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                is_log = is_log or (source is self.request and b"/logs?" in data)
                (self.request if source is engine else engine).sendall(data)
                if is_log and source is engine:
                    self.request.sendall(b"40\r\nhalf a chunk")
                    self.server.cut.set()
                    return


@contextmanager
def cutting_logs(path):
    with socketserver.ThreadingUnixStreamServer(str(path), _Relay) as server:
        server.daemon_threads, server.block_on_close = True, False
        server.cut, server.address = threading.Event(), f"unix://{path}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

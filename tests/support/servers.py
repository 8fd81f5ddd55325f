"""A broker, an S3 server and a wrong server of the tests' own, on loopback."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import boto3
import httpx
import pytest

from airflow_provider_cuzk.deploy.standalone import free_port
from tests.support import material
from tests.support.waiting import until


def program(name):
    found = shutil.which(name) or shutil.which(name, path=material.CACHE / "tools" / "bin")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


@contextmanager
def _serving(command, port, directory, environment=None):
    def listens():
        assert process.poll() is None, (directory / "log").read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with (directory / "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=directory, env=environment, stdout=log, stderr=log)
    try:
        until(listens)
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def broker(directory):
    """Yields its URL."""
    port, password = free_port(), secrets.token_hex(12)
    (directory / "conf").write_text(f'bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave ""')
    with _serving([program("redis-server"), "conf"], port, directory):
        yield f"redis://:{password}@127.0.0.1:{port}/0"


@contextmanager
def answering(status, body):
    """Yields the URL of a server that gives every request the same answer."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class S3:
    def __init__(self, process, port, secret):
        self._process, self.url, self.secret = process, f"http://127.0.0.1:{port}", secret
        self.client = boto3.client(
            "s3",
            endpoint_url=self.url,
            aws_access_key_id="cuzk",
            aws_secret_access_key=secret,
            region_name="us-east-1",
        )

    def connection(self, **changes):
        """As Airflow reads one from a variable."""
        fields = {"conn_type": "aws", "login": "cuzk", "password": self.secret}
        return json.dumps(fields | {"extra": {"endpoint_url": self.url}} | changes)

    @contextmanager
    def frozen(self):
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def new_bucket(self):
        name = f"proofs-{secrets.token_hex(4)}"
        self.client.create_bucket(Bucket=name)
        return name

    def keys(self, bucket):
        return {e["Key"] for e in self.client.list_objects_v2(Bucket=bucket).get("Contents", ())}


@contextmanager
def s3(directory):
    port, secret = free_port(), secrets.token_hex(16)
    options = {"ROOT_USER": "cuzk", "ROOT_PASSWORD": secret, "BROWSER": "off", "UPDATE": "off"}
    environment = {"HOME": str(directory)} | {f"MINIO_{k}": v for k, v in options.items()}
    command = [program("minio"), "server", "--quiet", f"--address=127.0.0.1:{port}", "data"]
    with _serving(command, port, directory, environment) as process:
        server = S3(process, port, secret)
        until(lambda: httpx.get(f"{server.url}/minio/health/cluster", trust_env=False).is_success)
        yield server

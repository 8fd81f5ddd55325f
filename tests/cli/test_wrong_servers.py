"""An api_url that points at something other than Airflow."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


@pytest.mark.parametrize(
    ("status", "cause"), [(200, "is not Airflow's API"), (301, "(301)"), (404, "POST pools (404)")]
)
def test_pools_sync_does_not_claim_success(cuzk, options, status, cause):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(b"<html>")

        def do_POST(self):
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        options.update(api_url=f"http://127.0.0.1:{server.server_port}", api_token="token")
        try:
            assert cause in cuzk.refusal("pools", "sync")
        finally:
            server.shutdown()


def test_a_malformed_address(cuzk, options):
    options["api_url"] = "http://127.0.0.1:80a"
    assert "api_url" in cuzk.refusal("pools", "sync")

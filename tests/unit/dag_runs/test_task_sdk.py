"""How a stopped task tells a lost API server from a user's cancel."""

import http.server
import threading

import pytest

from airflow_provider_cuzk.deploy.standalone import free_port


@pytest.mark.parametrize(
    ("status", "is_up"), [(200, True), (404, True), (502, False), (None, False)]
)
def test_a_proxy_that_answers_for_a_dead_server_does_not_count(monkeypatch, status, is_up):
    from airflow_provider_cuzk.dag_runs.task_sdk import api_server_is_up

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        port = server.server_port if status else free_port()
        monkeypatch.setenv("AIRFLOW__CORE__EXECUTION_API_SERVER_URL", f"http://127.0.0.1:{port}/x/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert api_server_is_up() == is_up
        server.shutdown()

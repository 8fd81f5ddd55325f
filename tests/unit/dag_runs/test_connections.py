import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from airflow_provider_cuzk.dag_runs.rest import AirflowClient
from airflow_provider_cuzk.settings import Settings


class DropsUsedConnections(BaseHTTPRequestHandler):
    """Answers once, and hangs up just as the next request on that connection arrives."""

    protocol_version = "HTTP/1.1"
    has_answered = False

    def do_GET(self):
        if self.has_answered:
            self.close_connection = True
            return
        self.has_answered, body = True, b'{"slots": 1}'
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def test_a_connection_that_the_server_drops_is_no_outage():
    with ThreadingHTTPServer(("127.0.0.1", 0), DropsUsedConnections) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        client = AirflowClient(Settings.of(api_url=f"http://127.0.0.1:{server.server_port}"))
        client._token = "logged in"
        try:
            replies = [client.call("GET", "pools/a") for _ in range(20)]
        finally:
            server.shutdown()
    assert replies == [{"slots": 1}] * 20

import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from airflow_provider_cuzk.client import AirflowClient


def test_writes_that_come_together_do_not_lock_the_api_server(airflow):
    def write(name):
        client = AirflowClient(airflow.settings)
        for _ in range(5):
            client.call("POST", "variables", json={"key": name, "value": name})
            stored = client.call("GET", f"variables/{name}")["value"]
            client.call("DELETE", f"variables/{name}")
        return stored

    names = [f"writer-{number}" for number in range(8)]
    with ThreadPoolExecutor(len(names)) as pool:
        assert list(pool.map(write, names)) == names


def test_a_client_that_stalls_in_a_write_holds_up_no_other(airflow):
    with socket.create_connection(("127.0.0.1", urlsplit(airflow.url).port)) as stalled:
        stalled.sendall(b"POST /api/v2/variables HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{")
        for name in "first", "second":
            reply = airflow.client.call("POST", "variables", json={"key": name, "value": "1"})
            assert reply["key"] == name

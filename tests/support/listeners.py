"""What receives Airflow's metrics and the deadline alerts in tests."""

import json
import socket
import threading
from contextlib import suppress
from pathlib import Path


class Statsd:
    def __init__(self):
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self.port, self.values = self._socket.getsockname()[1], {}
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        with suppress(OSError):
            while True:
                name, _, value = self._socket.recv(65536).decode().partition(":")
                if name.startswith("airflow.cuzk."):
                    self.values[name.removeprefix("airflow.")] = float(value.partition("|")[0])


def write_alert(alert):
    Path(alert["conf"]["input"] + ".alert").write_text(json.dumps(alert))

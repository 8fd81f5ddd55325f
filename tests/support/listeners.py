"""What receives Airflow's metrics and the deadline alerts in tests."""

import json
import os
import socket
import threading
from contextlib import suppress
from pathlib import Path

from airflow_provider_cuzk.dag_runs.base import Run
from tests.support.waiting import until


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
    with Path(os.environ["AIRFLOW_HOME"], "alerts").open("a") as file:
        file.write(json.dumps(alert) + "\n")


def alert_of(airflow, run):
    """Waits for the run's alert. It must be the only one."""

    def found():
        path = airflow.directory / "alerts"
        alerts = map(json.loads, path.read_text().splitlines() if path.exists() else ())
        return [each for each in alerts if Run(each["dag_id"], each["run_id"]) == run]

    (alert,) = until(found, interval=0.5)
    return alert

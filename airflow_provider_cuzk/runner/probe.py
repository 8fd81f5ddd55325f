"""Tries, from inside a worker, the files that proving would read and the places it would write."""

import tempfile

from airflow_provider_cuzk.errors import explain
from airflow_provider_cuzk.runner.protocol import ProbeOrder


def probe(order: ProbeOrder) -> int:
    """Prints the first fault, and returns the exit status."""
    try:
        for path in order.files:
            path.open("rb").close()
        for directory in order.directories:
            tempfile.NamedTemporaryFile(dir=directory, prefix=".probe.", suffix=".tmp").close()
    except OSError as error:
        print(explain(error).message)
        return 1
    return 0

"""Tries, from inside a runner, the files that proving would read and the places it would write."""

import tempfile

from airflow_provider_cuzk.errors import explain
from airflow_provider_cuzk.runner.protocol import ProbeSpec


def probe(spec: ProbeSpec) -> int:
    """Prints the first fault, and returns the exit status."""
    try:
        for path in spec.files:
            path.open("rb").close()
        for directory in spec.directories:
            tempfile.NamedTemporaryFile(dir=directory, prefix=".probe.", suffix=".tmp").close()
    except OSError as error:
        print(explain(error).message)
        return 1
    return 0

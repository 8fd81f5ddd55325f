"""A gateway whose Airflow is down."""

import socket

import pytest

from tests.support import material


@pytest.fixture(autouse=True)
def _without_airflow(options, engine):
    for kind in "winning-post", "window-post":
        material.parameters(kind)
    # Bound and not listening, so that nothing else can answer there.
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        options["api_url"] = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        yield
    engine()  # Its fixture then removes the provers that the gateway kept warm.

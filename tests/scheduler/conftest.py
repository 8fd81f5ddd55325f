"""One real Airflow, with Docker, for the tests in this directory."""

import pytest

from airflow_provider_cuzk.demo.embedded import EmbeddedAirflow
from tests.support import material
from tests.support.command import Command


@pytest.fixture(scope="session")
def airflow(image, tmp_path_factory):
    home = tmp_path_factory.mktemp("cluster")
    options = {
        "home": home,
        "parameter_cache": material.PARAMETERS,
        "allow_dev_parameters": True,
        "launcher": "docker",
        "image": image,
        "backend": "cpu",
    }
    with EmbeddedAirflow(home / "airflow", options, dags_folder=material.ROOT / "examples") as up:
        yield up


@pytest.fixture
def cuzk(airflow, tmp_path):
    """The command, with that Airflow's settings."""
    return Command({}, tmp_path, {"AIRFLOW_HOME": str(airflow.directory)})

import json

import pytest
from docker import ContextAPI

from airflow_provider_cuzk.deploy.compose import Stack
from airflow_provider_cuzk.errors import ConfigurationError
from airflow_provider_cuzk.resources.cards import Device
from airflow_provider_cuzk.settings import Settings
from tests.support import material


@pytest.mark.parametrize("variables", [None, "CUZK_PORT=8080\n"], ids=["never", "failed"])
def test_down_says_that_no_stack_came_up(cuzk, options, variables):
    if variables:
        (options["home"] / "compose").mkdir(parents=True)
        (options["home"] / "compose" / ".env").write_text(variables)
    assert "has no stack" in cuzk.refusal("compose", "down")


@pytest.fixture
def stack(options):
    material.parameters("window-post")
    made = Stack(options["home"])
    made.configure({}, Settings.of(**options), 8080)
    return made


def test_the_stack_uses_the_engine_of_dockers_context(stack, tmp_path, monkeypatch):
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    (tmp_path / "config.json").write_text("{}")
    (socket := tmp_path / "rootless.sock").touch()
    ContextAPI.create_context("rootless", host=f"unix://{socket}")
    ContextAPI.create_context("far", host="ssh://prover.invalid")
    ContextAPI.set_current_context("rootless")
    stack.write({}, [])
    assert stack.variables["DOCKER_SOCKET"] == str(socket)
    monkeypatch.setenv("DOCKER_CONTEXT", "far")
    with pytest.raises(ConfigurationError, match="an engine on this host"):
        stack.write({}, [])


def test_the_worker_and_the_gateway_name_their_cards_nodes(docker, stack):
    stack.write({}, [Device(f"gpu{n}", "cuda", minor=minor) for n, minor in enumerate((3, 1))])
    services = json.loads((stack.directory / "compose.host.yaml").read_text())["services"]
    nodes = [f"/dev/nvidia{name}:/dev/nvidia{name}" for name in (1, 3, "ctl")]
    named = {name: each["devices"] for name, each in services.items() if "devices" in each}
    assert named == {"worker": nodes, "gateway": nodes}

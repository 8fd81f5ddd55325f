"""Hosts as providers have them: linked and private files, squashed root, other engines' habits."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from airflow_provider_cuzk.launchers.base import LaunchOptions, MemoryLimit
from airflow_provider_cuzk.launchers.docker import CODE_LABEL, DockerLauncher
from airflow_provider_cuzk.runner.protocol import ProbeSpec
from airflow_provider_cuzk.utils.units import GiB
from tests.support import material
from tests.support.command import PROGRAM
from tests.support.containers import containers_of

as_root = pytest.mark.skipif(os.getuid() != 0, reason="only root's containers change the user")


@pytest.fixture
def source(tmp_path):
    return material.job_file(tmp_path, "window-post")


@pytest.fixture
def copies(options, tmp_path):
    """The WindowPoSt files, in a directory of their own."""
    original = material.parameters("window-post")
    (directory := tmp_path / "large disk").mkdir()
    options["parameter_cache"] = directory
    return [Path(shutil.copy(path, directory)) for path in (original.params_path, original.vk_path)]


def findings(output):
    return {each["check"]: each for each in json.loads(output)["checks"]}


def test_linked_and_private_parameters_just_work(
    in_docker, copies, options, cuzk, source, tmp_path
):
    (links := tmp_path / "links").mkdir()
    (links / copies[0].name).symlink_to(copies[0])
    (tmp_path / "hop").symlink_to(copies[1])
    (links / copies[1].name).symlink_to("../hop")
    copies[0].chmod(0o600)
    options["parameter_cache"] = links
    assert findings(cuzk("doctor", "--json").stdout)["access"]["status"] == "ok"
    assert cuzk.json("prove", source, "--out", "proof")["verified"]


@as_root
def test_a_store_that_refuses_chown_just_works(in_docker, cuzk, source, tmp_path):
    squashed = ["setpriv", "--bounding-set", "-chown", "--inh-caps", "-chown", PROGRAM]
    command = [*squashed, "prove", source, "--out", tmp_path / "proof"]
    subprocess.run(command, env=cuzk.environment, check=True)
    assert (tmp_path / "proof").stat().st_size == 192


def test_a_probe_names_the_file_that_a_worker_cannot_use(image, tmp_path):
    spec = ProbeSpec(files=[], directories=[tmp_path]).model_dump_json()
    launch = LaunchOptions(
        tmp_path.name, "probe", spec, MemoryLimit(GiB), (), read_only=(tmp_path,)
    )
    tmp_path.chmod(0o777)
    runner = DockerLauncher(image, tmp_path).start(launch)
    lines, ended = list(runner.log()), runner.wait()
    runner.remove()
    assert (ended.status, str(tmp_path) in lines[-1], "Read-only" in lines[-1]) == (1, True, True)


def test_a_device_node_outlasts_a_change_of_the_limit(
    in_docker, engine, docker, source, monkeypatch
):
    """/dev/kmsg stands in for a card: like one, it is closed to a container unless named."""
    monkeypatch.setattr("airflow_provider_cuzk.resources.cards.Device.nodes", (Path("/dev/kmsg"),))
    engine().finish(engine().plan_input(source, {}))
    (prover,) = containers_of(docker, engine().settings.home)
    prover.update(mem_limit=2 * GiB, memswap_limit=2 * GiB)
    assert prover.exec_run(["python3", "-c", "open('/dev/kmsg', 'w')"], user="0").exit_code == 0
    assert prover.attrs["HostConfig"]["CgroupnsMode"] == "host"


@pytest.mark.parametrize(
    ("feature", "expected"),
    [("name=userns", {"userns_mode": "host"}), ("name=rootless", {"user": "0:0"})],
)
def test_the_user_suits_an_engine_with_user_namespaces(image, tmp_path, feature, expected):
    launcher = DockerLauncher(image, tmp_path)
    launcher._info = {"SecurityOptions": ["name=seccomp,profile=builtin", feature]}
    identity = launcher._identity(LaunchOptions("a", "probe", "", MemoryLimit(GiB), ()))
    assert identity.items() >= expected.items()


def test_under_selinux_a_container_is_not_labelled(in_docker, engine, docker, source):
    launcher = engine().host.launcher
    launcher._info = launcher._info | {"SecurityOptions": ["name=selinux"]}
    engine().finish(engine().plan_input(source, {}))
    (prover,) = containers_of(docker, engine().settings.home)
    assert prover.attrs["HostConfig"]["SecurityOpt"] == ["no-new-privileges", "label=disable"]


def test_an_image_with_other_code_under_this_version_is_refused(
    docker, image, options, cuzk, source
):
    container = docker.containers.create(image, labels={CODE_LABEL: "of another commit"})
    stale = container.commit()
    container.remove()
    options.update(launcher="auto", image=stale.id)
    try:
        assert "built from other code" in cuzk.refusal("prove", source, "--out", "proof")
    finally:
        stale.remove()


def test_a_plain_process_gets_none_of_its_tasks_secrets(engine, source, monkeypatch):
    monkeypatch.setenv("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", "postgresql://a:secret@b/c")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
    engine().finish(engine().plan_input(source, {}))
    (prover,) = engine().host.launcher.runners()
    environment = psutil.Process(int(prover.description.split()[1])).environ()
    assert "PATH" in environment
    assert "secret@" not in str(environment)
    assert "AWS_SECRET_ACCESS_KEY" not in environment


def test_without_pydantic_the_package_falls_back_to_its_bare_commands():
    script = (
        "import runpy, sys; sys.modules['pydantic'] = None; sys.argv[1:] = ['--help'];"
        "runpy.run_module('airflow_provider_cuzk', run_name='__main__')"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert ("selftest" in done.stdout, "gateway" in done.stdout) == (True, False)

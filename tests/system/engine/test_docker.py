"""What the Docker engine was really asked for, and what the image holds."""

import os
from pathlib import Path

import pytest

from airflow_provider_cuzk import __version__
from airflow_provider_cuzk.errors import ConfigurationError, LaunchError
from airflow_provider_cuzk.launchers.base import LaunchOptions, MemoryLimit
from airflow_provider_cuzk.launchers.docker import (
    ROLE_LABEL,
    VERSION_LABEL,
    ContainerHandle,
    DockerLauncher,
)
from airflow_provider_cuzk.launchers.mounts import PathMap
from airflow_provider_cuzk.utils.units import GiB
from tests.support import material
from tests.support.containers import containers_of


@pytest.fixture
def source(tmp_path):
    return material.job_file(tmp_path, "window-post", sectors=3)


@pytest.fixture
def strict_umask():
    """That of Airflow's daemons."""
    before = os.umask(0o077)
    yield
    os.umask(before)


def test_containers_can_follow_plain_processes(options, image, cuzk, tmp_path):
    source = material.job_file(tmp_path, "window-post")
    cuzk("prove", source, "--out", "proof")
    options.update(launcher="docker", image=image)
    assert cuzk.json("prove", source, "--out", "proof", "--force")["verified"]


def test_every_container_is_confined(
    in_docker, source, strict_umask, engine, docker, log, tmp_path, monkeypatch
):
    monkeypatch.setattr(ContainerHandle, "remove", lambda self: None)
    engine().finish(engine().plan_input(source, {}))
    monkeypatch.undo()
    containers = containers_of(docker, engine().settings.home)
    roles = sorted(container.labels[ROLE_LABEL] for container in containers)
    assert roles == ["prover", "synthesize", "synthesize"]
    for container in containers:
        host = container.attrs["HostConfig"]
        assert 0 < host["Memory"] == host["MemorySwap"] < 2 << 30
        assert (host["NetworkMode"], host["ReadonlyRootfs"]) == ("none", True)
        assert int(container.attrs["Config"]["User"].split(":")[0]) != 0
    (prover,) = (each for each in containers if each.labels[ROLE_LABEL] == "prover")
    writable = {mount["Source"]: mount["RW"] for mount in prover.attrs["Mounts"]}
    assert writable[str(material.PARAMETERS.resolve())] is False
    assert sum(line.startswith("Wrote a witness") for line in log) == 2
    assert sum(line.startswith("msm_h") for line in log) == 2


def test_the_image_has_no_airflow(docker, image):
    probe = (
        "import importlib.util as u; print(*(bool(u.find_spec(n)) for n in ('numpy', 'airflow')))"
    )
    output = docker.containers.run(
        image, ["-c", probe], entrypoint="python3", network_mode="none", remove=True
    )
    assert output.split() == [b"True", b"False"]


def test_a_missing_image_says_how_to_get_it(docker, options, engine, tmp_path):
    options.update(launcher="docker", image="airflow-cuzk-worker:absent")
    with pytest.raises(ConfigurationError, match="airflow-cuzk image build"):
        engine().plan_input(material.job_file(tmp_path, "window-post"), {})


@pytest.mark.parametrize("launcher", ["auto", "docker"])
def test_an_image_of_another_version_is_refused(docker, image, options, cuzk, source, launcher):
    container = docker.containers.create(image, labels={VERSION_LABEL: "0.0.9"})
    old = container.commit()
    container.remove()
    options.update(launcher=launcher, image=old.id)
    try:
        refusal = cuzk.refusal("prove", source, "--out", "proof")
    finally:
        old.remove()
    assert f"is of version 0.0.9, and the provider is of version {__version__}" in refusal
    assert "image build" in refusal


def test_an_image_that_an_upgrade_left_behind_is_refused(docker, image, options, cuzk, source):
    container = docker.containers.create(image, labels={VERSION_LABEL: "0.0.9"})
    old = container.commit("airflow-cuzk-upgraded", "0.0.9")
    container.remove()
    options.update(launcher="auto", image=f"airflow-cuzk-upgraded:{__version__}")
    try:
        refusal = cuzk.refusal("prove", source, "--out", "proof")
    finally:
        old.remove()
    assert f"is of version 0.0.9, and the provider is of version {__version__}" in refusal


def test_the_innermost_mount_maps_a_path():
    mounts = (Path("/data"), "/srv/a"), (Path("/data/store"), "/mnt/b"), (Path("/data/run"), "")
    paths = PathMap("worker", mounts)
    assert paths.on_docker_host(Path("/data/store/jobs")) == Path("/mnt/b/jobs")
    assert paths.on_docker_host(Path("/data/store-2")) == Path("/srv/a/store-2")
    for private in "/data/run/x", "/database":
        with pytest.raises(ConfigurationError, match="only inside the container worker"):
            paths.on_docker_host(Path(private))


def test_without_an_engine_auto_uses_processes_and_says_so(options, cuzk, tmp_path):
    options["launcher"] = "auto"
    cuzk.extra_environment["DOCKER_HOST"] = f"unix://{tmp_path}/absent.socket"
    source = material.job_file(tmp_path, "window-post")
    assert "Using plain processes" in cuzk("prove", source, "--out", "proof").stderr
    options["launcher"] = "docker"
    assert "Start Docker" in cuzk("prove", source, "--out", "proof", "--force", status=1).stderr


def test_a_container_asks_for_its_own_gpu_and_cores(docker, image, tmp_path, monkeypatch):
    """No host has this GPU, so the request is read off the container that failed to start."""
    launcher = DockerLauncher(image, tmp_path)
    spec = LaunchOptions(
        tmp_path.name, "prover", "", MemoryLimit(GiB), (), cores=(0,), gpu_uuid="GPU-x"
    )
    monkeypatch.setattr(ContainerHandle, "remove", lambda self: None)
    with pytest.raises(LaunchError, match="NVIDIA Container Toolkit"):
        launcher.start(spec)
    monkeypatch.undo()
    (container,) = containers_of(docker, tmp_path)
    container.remove()
    config = container.attrs["HostConfig"]
    assert [request["DeviceIDs"] for request in config["DeviceRequests"]] == [["GPU-x"]]
    assert config["CpusetCpus"] == "0"

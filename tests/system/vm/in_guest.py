"""What differs on a host with cgroup v2 and systemd. These change that host: only for the guest."""

import json
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pytest
from docker.errors import APIError

from airflow_provider_cuzk.deploy.images.build import _python_version
from airflow_provider_cuzk.engine.prover_client import ResidentProver
from airflow_provider_cuzk.resources import estimates
from airflow_provider_cuzk.utils.units import GiB, MiB
from tests.support import material
from tests.support.command import PROGRAM
from tests.support.containers import containers_of
from tests.support.waiting import until
from tests.system.vm.guest import DOCKER_CONFIG, EXCHANGE

assert (EXCHANGE / "script").exists(), "run `make test-vm`"

LIMIT = (
    "from airflow_provider_cuzk.resources import cgroups as c; print(c.effective_memory().bytes)"
)


@pytest.fixture
def source(tmp_path):
    return material.job_file(tmp_path, "window-post")


def findings(output):
    return [
        (each["check"], each["status"], each["detail"]) for each in json.loads(output)["checks"]
    ]


@contextmanager
def limited(unit, size):
    setting = "systemctl", "set-property", "--runtime", unit
    subprocess.run([*setting, f"MemoryMax={size}"], check=True)
    try:
        yield
    finally:
        subprocess.run([*setting, "MemoryMax=infinity"], check=True)


def test_the_guest_is_what_users_have(docker):
    info = docker.info()
    assert (info["CgroupVersion"], info["CgroupDriver"]) == ("2", "systemd")
    assert int(info["ServerVersion"].split(".")[0]) >= 26


def test_doctor_passes_and_a_proof_is_made(either_launcher, engine, cuzk, source):
    engine()
    cuzk("doctor")
    result = cuzk.json("prove", source, "--out", "proof")
    assert result["verified"]
    assert all(0 < each["peak_bytes"] <= each["estimate_bytes"] for each in result["reports"])
    assert cuzk.json("verify", source, "proof")["verified"]


def test_a_build_reads_its_base_under_the_local_log_driver(docker, image):
    assert docker.info()["LoggingDriver"] == "local"
    assert _python_version(docker, image).startswith("3.")


def test_a_prover_sees_the_limit_of_its_slice(in_docker, engine, docker, source):
    engine().finish(engine().plan_input(source, {}))
    (prover,) = containers_of(docker, engine().settings.home)
    prover.update(mem_limit=GiB, memswap_limit=GiB)
    with limited(DOCKER_CONFIG["cgroup-parent"], 700 * MiB):
        assert int(prover.exec_run(["python3", "-c", LIMIT]).output) == 700 * MiB


def test_the_budget_heeds_a_parent_slice_and_doctor_says_when_it_is_hidden(cuzk):
    scope = "systemd-run", "--quiet", "--scope", "--slice=provers.slice"
    remount = 'umount /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && exec "$@"'
    namespace = "unshare", "--cgroup", "--mount", "sh", "-c", remount, "sh"

    def output(*command):
        return subprocess.run(command, env=cuzk.environment, stdout=subprocess.PIPE).stdout

    def warnings(*prefix):
        found = findings(output(*prefix, PROGRAM, "doctor", "--json"))
        return [detail for *verdict, detail in found if verdict == ["cgroups", "warn"]]

    with limited("provers.slice", 2 * GiB):
        assert json.loads(output(*scope, PROGRAM, "budget", "--json"))["limit_bytes"] == 2 * GiB
        assert warnings(*scope) == []
        assert int(output(*scope, *namespace, sys.executable, "-c", LIMIT)) > 2 * GiB
        (warning,) = warnings(*scope, *namespace)
    assert "namespace hides" in warning


def test_a_provers_limit_never_falls_below_what_it_uses(in_docker, engine, source, monkeypatch):
    engine().finish(engine().plan_input(source, {}))
    (runner,) = engine().host.launcher.runners()
    prover = ResidentProver(engine().host, engine().host.devices["cpu"])
    monkeypatch.setattr(estimates, "idle_prover_bytes", lambda _: 6 * MiB)
    before = runner.memory_limit()
    runner.set_memory_limit(replace(prover._memory_limit(), cache_bytes=0))
    assert (runner.memory_limit() < before, runner.is_running()) == (True, True)

    # What the estimate alone would have done.
    with suppress(APIError):
        runner._container.update(mem_limit=6 * MiB, memswap_limit=6 * MiB)
    until(lambda: not runner.is_running())


def test_a_proof_is_made_under_userns_remap(in_docker, docker, engine, cuzk, source):
    """The last, since the engine then has other images."""
    subprocess.run(["useradd", "--user-group", "remapped"], check=True)
    config = DOCKER_CONFIG | {"userns-remap": "remapped"}
    Path("/etc/docker/daemon.json").write_text(json.dumps(config))
    subprocess.run(["systemctl", "restart", "docker"], check=True)
    subprocess.run(["docker", "load", "--input", EXCHANGE / "image.tar"], check=True)
    assert "name=userns" in docker.info()["SecurityOptions"]
    engine()
    assert ("access", "ok") in [each[:2] for each in findings(cuzk("doctor", "--json").stdout)]
    assert cuzk.json("prove", source, "--out", "proof")["verified"]

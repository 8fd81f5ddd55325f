"""Kills, hangs and cancels under the process launcher. The Airflow tests use Docker."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from filelock import FileLock

from airflow_provider_cuzk.backends.base import Group, to_scalars
from airflow_provider_cuzk.backends.cpu import CpuBackend
from airflow_provider_cuzk.engine.engine import Engine
from airflow_provider_cuzk.errors import CancelledError, DamagedFileError, HungError
from airflow_provider_cuzk.filecoin.circuits import circuit_path
from airflow_provider_cuzk.launchers.base import lines_of
from airflow_provider_cuzk.runner.preemption import Preemption
from tests.support import material, vectors
from tests.support.faults import Subject, assert_nothing_is_left
from tests.support.waiting import until

STEPS = ["synthesize", "prove"]


@pytest.fixture
def job(options, engine, tmp_path):
    options["hang_timeout"] = "5s"
    return Subject(engine().settings, tmp_path)


@pytest.mark.parametrize("step", STEPS)
def test_a_second_command_takes_over_from_one_that_was_killed(request, cuzk, step):
    if step == "synthesize":  # So small a one gets a runner only if that is a container.
        request.getfixturevalue("in_docker")
    job = request.getfixturevalue("job")
    with job.stalled(step):
        first = cuzk.start("prove", job.source, "--out", "proof")
        job.runner(step)
        second = cuzk.start("prove", job.source, "--out", "proof", "--verbose")
        assert any("Waiting for another task" in line for line in second.stderr)
        first.kill()
        assert any("Re-attached" in line for line in second.stderr)
        assert len(job.reservations(step)) == 1
    first.communicate(), second.communicate()
    assert second.returncode == 0
    job.assert_proved_cleanly()


def test_two_that_are_cancelled_together_stop_the_work(job, engine, log):
    engines = [engine(), Engine(engine().settings)]
    with job.stalled("synthesize"), ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(each.synthesize, job.files.id, 0) for each in engines]
        job.runner("synthesize")
        for each in engines:
            each.cancellation.request()
        assert [type(each.exception()) for each in futures] == [CancelledError] * 2
        assert_nothing_is_left(job.host)


def test_a_synthesis_in_the_callers_process_can_be_cancelled_while_it_waits(job, engine):
    with ThreadPoolExecutor(1) as pool, job.stalled("synthesize"):
        future = pool.submit(engine().finish, job.files.read_plan())
        until(lambda: job.reservations("synthesize"))
        engine().cancellation.request()
        assert isinstance(future.exception(timeout=60), CancelledError)
        assert not engine().host.launcher.runners()


def test_a_hung_prover_is_killed_and_replaced(job, engine):
    with job.stalled("prove"), ThreadPoolExecutor(1) as pool:
        engine().synthesize(job.files.id, 0)
        future = pool.submit(engine().prove, job.files.id, 0)
        runner = job.runner("prove")
        os.kill(int(runner.description.split()[1]), signal.SIGSTOP)
        assert isinstance(future.exception(), HungError)
    engine().finish(job.files.read_plan())
    job.assert_proved_cleanly()
    device_state = job.host.health.state_of("cpu")
    assert (device_state.failures, device_state.status) == (1, "in use")


def test_the_heartbeat_stops_when_no_kernel_gets_further():
    preemption, backend = Preemption(), CpuBackend()
    assert all(preemption.is_advancing() for _ in range(2))
    with preemption.computing(backend, 0):
        assert [preemption.is_advancing() for _ in range(2)] == [True, False]
        backend.msm(vectors.multiples(Group.G1, [2, 3]), to_scalars([5, 7]))
        assert [preemption.is_advancing() for _ in range(2)] == [True, False]


@pytest.mark.slow
def test_a_cancel_stops_a_porep_in_the_middle_of_its_kernels(in_docker, engine, log, tmp_path):
    job = engine().plan_input(material.job_file(tmp_path, "porep"), {}).job_id
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(engine().prove, job, 0)
        until(lambda: any(line.startswith("quotient") for line in log))
        asked = time.monotonic()
        engine().cancellation.request()
        assert isinstance(future.exception(), CancelledError)
    print(f"stopped after {time.monotonic() - asked:.2f} s")
    assert log[-1] == "The work is stopped"
    assert not engine().files(job).partition(0).proof.exists()
    assert_nothing_is_left(engine().host)


def test_the_command_drops_expired_work(cuzk, tmp_path):
    arguments = "prove", material.job_file(tmp_path, "window-post"), "--out", "proof", "--deadline"
    assert "2020-01-01 00:00:00 UTC has passed" in cuzk(*arguments, "2020-01-01", status=1).stderr
    assert "is not a deadline" in cuzk.refusal(*arguments, "soon")
    assert not (tmp_path / "proof").exists()


def test_lines_are_text_of_bounded_length_whatever_the_bytes():
    lines = list(lines_of([b"a\xff\nb", *[b"x" * 3000] * 1000, b"\nend"]))
    assert (lines[0], lines[-1]) == ("a\ufffd", "end")
    assert max(map(len, lines)) <= 4096


@pytest.mark.parametrize("piece", ["witness", "circuit"])
def test_damage_after_the_check_is_not_blamed_on_the_input_or_the_device(job, engine, piece):
    """The prover checks both files, and then waits for the lock on loading the parameters."""
    settings, parameters = engine().settings, material.parameters("window-post")
    engine().synthesize(job.files.id, 0)
    circuit = circuit_path(parameters.proof_type, settings.circuits)
    path = job.files.partition(0).witness if piece == "witness" else circuit
    settings.run.mkdir(exist_ok=True)
    with ThreadPoolExecutor(1) as pool:
        with FileLock(settings.run / f"{parameters.params_path.stem}.load"):
            future = pool.submit(engine().prove, job.files.id, 0)
            pid = int(job.runner("prove").description.split()[1])
            until(lambda: str(circuit) in Path(f"/proc/{pid}/maps").read_text())
            time.sleep(1)  # For the checksums.
            with path.open("r+b") as file:
                file.write(bytes(3200))
        assert type(future.exception()) is (DamagedFileError if piece == "circuit" else type(None))
    assert engine().finish(job.files.read_plan()).verified
    assert job.host.health.state_of("cpu").failures == 0

"""Draining, faulty devices, and urgent work on a busy one."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from airflow_provider_cuzk.backends.base import Group, to_scalars
from airflow_provider_cuzk.backends.cpu import CpuBackend
from airflow_provider_cuzk.engine.prover_client import ResidentProver
from airflow_provider_cuzk.errors import (
    InvalidProofError,
    ParametersError,
    UnusableDeviceError,
)
from airflow_provider_cuzk.resources import device_health
from airflow_provider_cuzk.runner.preemption import Preemption
from tests.support import material, vectors
from tests.support.waiting import until


@pytest.fixture
def own_parameters(options, tmp_path):
    original, options["parameter_cache"] = material.parameters("window-post"), tmp_path / "copy"
    options["parameter_cache"].mkdir()
    shutil.copy(original.vk_path, tmp_path / "copy")
    shutil.copy(original.params_path, tmp_path / "copy")
    return tmp_path / "copy" / original.params_path.name


def first_h_point():
    return len(material.parameters("window-post").verifying_key().encode()) + 4


def test_work_avoids_a_drained_device_and_waits_for_the_last(options, engine, cuzk, log, tmp_path):
    options["gpus"] = "cpu0,cpu1"
    plan = engine().plan_input(material.job_file(tmp_path, "window-post", sectors=3), {})
    cuzk("devices", "drain", "cpu0")
    assert engine().finish(plan).device == "cpu1"
    cuzk("devices", "drain", "cpu1")
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(engine().finish, plan, redo_before=time.time())
        until(lambda: any("cpu0 is drained, cpu1 is drained" in line for line in log))
        assert "drained" in cuzk.json("budget")["entries"][-1]["waits_for"]
        cuzk("devices", "restore", "cpu0")
        assert result.result().device == "cpu0"


def test_only_several_jobs_make_a_device_faulty_and_a_post_still_tries_it(
    engine, cuzk, log, own_parameters, tmp_path
):
    """Two swapped points are both valid, so to the prover the device seems to be at fault."""
    whole, at = own_parameters.read_bytes(), first_h_point()
    first, second = whole[at : at + 96], whole[at + 96 : at + 192]
    own_parameters.write_bytes(whole[:at] + second + first + whole[at + 192 :])
    sources = [material.job_file(tmp_path, "window-post", variant=number) for number in range(3)]
    one, two, three = (engine().plan_input(source, {}).job_id for source in sources)
    for job in one, one, one, two, three:
        assert engine().host.health.state_of("cpu").status == "in use"
        with pytest.raises(InvalidProofError, match="cpu gave a proof"):
            engine().prove(job, 0)
    assert "cpu has failed several different jobs, and is out of use" in log
    assert not engine().files(one).partition(0).proof.exists()
    assert cuzk.json("devices", status=1)["devices"][0]["status"] == "faulty"
    assert "cpu is out of use" in cuzk("doctor", status=1).stdout

    own_parameters.write_bytes(whole)
    assert engine().prove(one, 0).device == "cpu"
    assert engine().host.health.state_of("cpu").status == "in use"


def test_a_faulty_device_is_tried_again_by_itself_unless_it_is_drained(tmp_path, monkeypatch):
    devices = device_health.DeviceHealth(tmp_path)
    for name in "gpu0", "gpu1":
        devices.mark_faulty(name, "it fails the known-answer test")
    devices.drain("gpu1")
    assert devices.out_of_use() == {"gpu0": "faulty", "gpu1": "drained"}
    later = time.time() + device_health.RETEST_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    assert devices.out_of_use() == {"gpu1": "drained"}
    assert devices.note_bad_proof("gpu0", "a job", "a bad proof").status == "faulty"


def test_work_moves_off_a_device_that_cannot_be_opened(options, engine, tmp_path, monkeypatch):
    options["gpus"], ask = "cpu0,cpu1", ResidentProver.ask

    def fail_on_the_first(prover, *arguments):
        if "cpu0" in prover.name:
            raise UnusableDeviceError("CUDA finds no usable GPU")
        return ask(prover, *arguments)

    monkeypatch.setattr(ResidentProver, "ask", fail_on_the_first)
    plan = engine().plan_input(material.job_file(tmp_path, "window-post"), {})
    assert engine().finish(plan).device == "cpu1"
    assert engine().host.health.out_of_use() == {"cpu0": "faulty"}


@pytest.mark.parametrize(("offset", "bit"), [(500, 1), (0, 0x40)], ids=["coordinate", "flag"])
def test_damaged_parameters_are_named_and_the_device_is_not_blamed(
    engine, own_parameters, tmp_path, offset, bit
):
    damaged = bytearray(own_parameters.read_bytes())
    damaged[first_h_point() + offset] ^= bit
    own_parameters.write_bytes(damaged)
    job = engine().plan_input(material.job_file(tmp_path, "window-post"), {}).job_id
    with pytest.raises(ParametersError, match=f"{own_parameters.name} is damaged"):
        engine().prove(job, 0)
    assert engine().host.health.state_of("cpu").failures == 0


def test_sealing_pauses_while_a_post_computes():
    precedence, sealing, post = Preemption(), CpuBackend(), CpuBackend()
    operands, done = (vectors.multiples(Group.G1, [2, 3]), to_scalars([5, 7])), threading.Event()
    with precedence.computing(sealing, 0), ThreadPoolExecutor(1) as pool:
        with precedence.computing(post, 1):
            paused = pool.submit(sealing.msm, *operands)
            paused.add_done_callback(lambda _: done.set())
            assert post.msm(*operands) == vectors.point(Group.G1, 31)
            assert not done.wait(0.3)
        assert paused.result() == vectors.point(Group.G1, 31)


def test_a_prover_with_other_settings_makes_way(options, engine, cuzk, tmp_path):
    source = material.job_file(tmp_path, "window-post")
    engine().finish(engine().plan_input(source, {}))
    options["store"] = tmp_path / "another store"
    assert "prover with other settings" in cuzk("prove", source, "--out", "proof").stderr

"""Draining, faulty devices, and urgent work on a busy one."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from airflow_provider_cuzk.backends.base import Group, to_scalars
from airflow_provider_cuzk.backends.cpu import CpuBackend
from airflow_provider_cuzk.errors import CuzkError, InvalidProofError, ParametersError
from airflow_provider_cuzk.runner.precedence import Precedence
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
    plan = engine().plan(material.job_file(tmp_path, "window-post", sectors=3), {})
    cuzk("devices", "drain", "cpu0")
    assert engine().finish(plan).device == "cpu1"
    cuzk("devices", "drain", "cpu1")
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(engine().finish, plan, redo_before=time.time())
        until(lambda: any("cpu0 is drained, cpu1 is drained" in line for line in log))
        assert "drained" in cuzk.json("budget")["entries"][-1]["waits_for"]
        cuzk("devices", "restore", "cpu0")
        assert result.result().device == "cpu0"


def test_repeated_bad_proofs_take_a_device_out_of_use(engine, cuzk, log, own_parameters, tmp_path):
    """Two swapped points are both valid, so to the prover the device seems to be at fault."""
    whole, at = own_parameters.read_bytes(), first_h_point()
    first, second = whole[at : at + 96], whole[at + 96 : at + 192]
    own_parameters.write_bytes(whole[:at] + second + first + whole[at + 192 :])
    job = engine().plan(material.job_file(tmp_path, "window-post"), {}).job_id
    for _ in range(3):
        with pytest.raises(InvalidProofError, match="cpu gave a proof"):
            engine().prove(job, 0)
    assert "cpu gave repeated bad proofs, and is now out of use" in log
    assert not engine().files(job).partition(0).proof.exists()
    with pytest.raises(CuzkError, match="no device is left"):
        engine().prove(job, 0)
    assert cuzk.json("devices")["devices"][0]["status"] == "faulty"
    assert "cpu is out of use" in cuzk("doctor", status=1).stdout

    own_parameters.write_bytes(whole)
    cuzk("devices", "restore", "cpu")
    assert engine().prove(job, 0).device == "cpu"


def test_damaged_parameters_are_named_and_the_device_is_not_blamed(
    engine, own_parameters, tmp_path
):
    own_parameters.write_bytes(material.flipped(own_parameters.read_bytes(), first_h_point() + 500))
    job = engine().plan(material.job_file(tmp_path, "window-post"), {}).job_id
    with pytest.raises(ParametersError, match=f"{own_parameters.name} is damaged"):
        engine().prove(job, 0)
    assert engine().host.roster.standing("cpu").failures == 0


def test_sealing_pauses_while_a_post_computes():
    precedence, sealing, post = Precedence(), CpuBackend(), CpuBackend()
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
    engine().finish(engine().plan(source, {}))
    options["store"] = tmp_path / "another store"
    assert "prover with other settings" in cuzk("prove", source, "--out", "proof").stderr

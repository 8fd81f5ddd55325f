"""The four steps through both launchers, with no scheduler."""

import shutil
import time

import pytest

from airflow_provider_cuzk.errors import BadInputError, ParametersError
from airflow_provider_cuzk.filecoin import stock
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.parameters import development
from airflow_provider_cuzk.filecoin.parameters.aggregation_key import AggregationKey
from airflow_provider_cuzk.filecoin.proof_types import find_type
from airflow_provider_cuzk.jobs.job import sample_job
from tests.support import material


@pytest.fixture
def source(tmp_path):
    return material.job_file(tmp_path, "window-post", sectors=3)


def partition_proofs(files):
    return [files.partition(index).proof.read_bytes() for index in range(2)]


def test_stored_proofs_are_reused_unless_forced(either_launcher, engine, source):
    plan = engine().plan_input(source, {})
    files = engine().files(plan.job_id)
    result = engine().finish(plan)
    first = partition_proofs(files)
    assert (result.verified, result.parameters, result.device) == (True, "development", "cpu")
    assert files.proof.read_bytes() == b"".join(first)
    assert not list(files.directory.rglob("witness"))

    engine().finish(engine().plan_input(source, {}))
    assert partition_proofs(files) == first
    engine().finish(plan, redo_before=time.time())
    assert not set(partition_proofs(files)) & set(first)


def test_only_a_damaged_partition_is_proved_again(engine, source, log):
    plan = engine().plan_input(source, {})
    files = engine().files(plan.job_id)
    engine().finish(plan)
    good, bad = partition_proofs(files)
    files.partition(1).proof.write_bytes(material.flipped(bad, 9))
    assert engine().assemble(plan.job_id).verified
    assert "Proving again, because the proof of partition 1 is missing or damaged" in log
    assert partition_proofs(files)[0] == good


def test_prove_rebuilds_a_missing_or_damaged_witness(engine, source, log):
    job = engine().plan_input(source, {}).job_id
    engine().synthesize(job, 1)
    witness = engine().files(job).partition(1).witness
    witness.write_bytes(material.flipped(witness.read_bytes(), 5000))
    engine().prove(job, 0)
    engine().prove(job, 1)
    assert sum("Synthesizing again" in line for line in log) == 2
    assert engine().assemble(job).verified


def test_other_parameters_make_another_job(engine, options, source, cuzk, tmp_path):
    first = engine().plan_input(source, {}).job_id
    options["parameter_cache"] = tmp_path / "other"
    cuzk("params", "generate", "window-post", "--size", "2KiB")
    assert cuzk.json("prove", source, "--out", "proof")["job_id"] != first


def test_parameters_that_change_after_the_plan_are_refused(engine, options, source, tmp_path):
    options["parameter_cache"] = tmp_path / "copy"
    options["parameter_cache"].mkdir()
    original = material.parameters("window-post")
    shutil.copy(original.params_path, tmp_path / "copy")
    vk = tmp_path / "copy" / original.vk_path.name
    vk.write_bytes(original.vk_path.read_bytes())
    job = engine().plan_input(source, {}).job_id
    vk.write_bytes(material.flipped(vk.read_bytes(), 50))
    with pytest.raises(ParametersError, match="not the key that job"):
        engine().prove(job, 0)


@pytest.mark.parametrize(
    ("job", "cause"), [("../../etc", "not a job's id"), (None, "no partition")]
)
def test_steps_refuse_what_the_plan_did_not_make(engine, source, job, cause):
    planned = engine().plan_input(source, {}).job_id
    with pytest.raises(BadInputError, match=cause):
        engine().synthesize(job or planned, 2)


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_snap_deals_with_two_partitions(in_docker, engine, tmp_path):
    plan = engine().plan_input(material.job_file(tmp_path, "snap-deals", "16KiB"), {})
    result = engine().finish(plan)
    assert (result.verified, result.partitions) == (True, 2)
    swapped = b"".join(partition_proofs(engine().files(plan.job_id))[::-1])
    assert not stock.verify(plan.statement, swapped, material.PARAMETERS)


@pytest.mark.slow
@pytest.mark.timeout(2400)
def test_both_outputs_of_non_interactive_porep(engine, log, tmp_path):
    """They are two jobs. The second gets the first one's partition proofs, less one."""
    development.generate_aggregation_key(AggregationKey(material.parameters("porep").directory))
    (tmp_path / "job").write_text(sample_job(find_type(15, (Kind.POREP,))).encode())
    plain = engine().plan_input(tmp_path / "job", {"circuit_proofs": True})
    assert engine().finish(plain).partitions == 13
    proofs = engine().files(plain.job_id).read_proof()
    assert stock.verify(plain.statement, proofs, material.PARAMETERS)
    assert not stock.verify(plain.statement, proofs[192:] + proofs[:192], material.PARAMETERS)

    folded = engine().plan_input(tmp_path / "job", {})
    files, damaged = engine().files(folded.job_id), material.flipped(proofs, 5 * 192 + 9)
    for index in range(13):
        files.partition(index).proof.write_bytes(damaged[192 * index :][:192])
    assert engine().assemble(folded.job_id).verified
    assert "Proving again, because the proof of partition 5 is missing or damaged" in log
    assert len(files.read_proof()) == 14_164
    assert stock.verify(folded.statement, files.read_proof(), material.PARAMETERS)

"""Samples from sparse trees."""

import pytest

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.proof_types import default_type, find_type
from airflow_provider_cuzk.groth16 import diagnosis
from airflow_provider_cuzk.jobs.job import Job, sample_job
from tests.support import material, proving


@pytest.mark.parametrize("size", ["2KiB", "32GiB", pytest.param("64GiB", marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", Kind)
def test_the_stock_checks_accept_them_and_refuse_damage(kind, size):
    proof_type = default_type(kind, size)
    job = sample_job(proof_type, sectors=3 if kind is Kind.WINDOW_POST else 1, sparse=True)
    job.check()
    damaged = [material.flipped(job.vanilla[0], -40), *job.vanilla[1:]]
    with pytest.raises(BadInputError):
        Job.build(proof_type, job.statement.model_dump(mode="json"), damaged).check()


@pytest.mark.parametrize("kind", Kind)
def test_they_satisfy_the_circuit(kind, tmp_path):
    job = sample_job(default_type(kind, "2KiB"), sparse=True)
    assert diagnosis.satisfies(material.circuit(kind), proving.witness(job, 0, tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Kind.POREP, Kind.SNAP_DEALS, Kind.WINNING_POST])
def test_a_last_partition_of_mainnet_size_satisfies_its_circuit(kind, tmp_path):
    """Only this size has eleven layers, and SnapDeals' longer paths and choice of regions."""
    job = sample_job(default_type(kind, "32GiB"))
    witness = proving.witness(job, job.statement.partitions - 1, tmp_path)
    assert diagnosis.satisfies(material.circuit(kind, "32GiB"), witness)


@pytest.mark.parametrize("number", [13, 18])
def test_a_type_whose_challenges_follow_from_the_replica_has_none(number):
    with pytest.raises(BadInputError, match="needs a sealed sector"):
        sample_job(find_type(number, (Kind.POREP,)))

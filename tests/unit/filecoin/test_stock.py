"""Both directions with Filecoin's own crates."""

import pytest

from airflow_provider_cuzk.filecoin import stock
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.parameters.files import ParameterSet
from airflow_provider_cuzk.filecoin.proof_types import find_type
from airflow_provider_cuzk.groth16.verifier import verify
from airflow_provider_cuzk.jobs.job import sample_job
from tests.support import material, proving
from tests.support.material import PARAMETERS


@pytest.fixture(scope="module")
def proved(tmp_path_factory):
    job = material.job("window-post", sectors=5)
    parameters = material.parameters("window-post")
    return job.statement, proving.prove(job, parameters, tmp_path_factory.mktemp("proved"))


def test_our_prover_on_parameters_that_bellperson_made(tmp_path):
    job = material.job("window-post", sectors=5)
    stock.generate_parameters(job.statement.proof_type, tmp_path)
    proofs = proving.prove(job, ParameterSet(tmp_path, job.statement.proof_type), tmp_path)
    assert stock.verify(job.statement, b"".join(proofs), tmp_path)
    material.parameters("window-post")
    assert not stock.verify(job.statement, b"".join(proofs), PARAMETERS)


@pytest.mark.parametrize(
    "kind",
    [
        "window-post",
        "winning-post",
        pytest.param("porep", marks=pytest.mark.slow),
        pytest.param("snap-deals", marks=pytest.mark.slow),
    ],
)
def test_the_stock_prover_on_our_parameters(kind):
    job, vk = material.job(kind), material.parameters(kind).verifying_key()
    proof = stock.prove(job.statement, job.vanilla, PARAMETERS)
    assert stock.verify(job.statement, proof, PARAMETERS)
    assert verify(vk, job.statement.public_inputs(0), proof)


def test_the_older_window_post_whose_challenges_depend_on_the_partition(tmp_path):
    job = sample_job(find_type(5, (Kind.WINDOW_POST,)), sectors=3)
    job.check()
    proofs = proving.prove(job, material.parameters("window-post"), tmp_path)
    assert stock.verify(job.statement, b"".join(proofs), PARAMETERS)


def test_our_proof_is_accepted(proved):
    statement, proofs = proved
    assert stock.verify(statement, b"".join(proofs), PARAMETERS)


@pytest.mark.parametrize("position", [0, 47, 100, 191, 192 + 150, 575])
def test_a_flipped_bit_is_rejected(proved, position):
    statement, proofs = proved
    assert not stock.verify(statement, material.flipped(b"".join(proofs), position), PARAMETERS)


def test_a_negated_point_is_rejected(proved):
    """It is still a point, so only the pairing can refuse it."""
    statement, proofs = proved
    proof = b"".join(proofs)
    assert not stock.verify(statement, bytes([proof[0] ^ 0x20]) + proof[1:], PARAMETERS)


@pytest.mark.parametrize("order", [(1, 0, 2), (0, 1, 1), (0, 1), (0, 1, 2, 2), ()])
def test_swapped_missing_or_extra_partitions_are_rejected(proved, order):
    statement, proofs = proved
    assert not stock.verify(statement, b"".join(proofs[index] for index in order), PARAMETERS)


@pytest.mark.parametrize("field", ["randomness", "sectors"])
def test_other_public_inputs_are_rejected(proved, field):
    statement, proofs = proved
    other = getattr(material.job("window-post", sectors=5, variant=1).statement, field)
    changed = type(statement).model_validate(statement.model_dump() | {field: other})
    assert not stock.verify(changed, b"".join(proofs), PARAMETERS)

"""The prover, on Filecoin's smallest circuit."""

from dataclasses import replace

import pytest

from airflow_provider_cuzk.backends.cpu import CpuBackend
from airflow_provider_cuzk.backends.reference import ReferenceBackend
from airflow_provider_cuzk.errors import ParametersError
from airflow_provider_cuzk.groth16 import diagnosis, prover
from airflow_provider_cuzk.groth16.timing import Timings
from airflow_provider_cuzk.groth16.verifier import verify
from tests.support import material, proving


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    job = material.job("window-post", sectors=5)
    witness = proving.witness(job, 0, tmp_path_factory.mktemp("witness"))
    key = material.parameters("window-post").proving_key()
    return material.circuit("window-post"), key, witness, job.statement


def test_proofs_verify_and_are_blinded(case):
    circuit, key, witness, statement = case
    first, second = (prover.prove(CpuBackend(), circuit, key, witness, Timings()) for _ in "12")
    assert verify(key.vk, statement.public_inputs(0), first)
    assert verify(key.vk, statement.public_inputs(0), second)
    for point in slice(48), slice(48, 144), slice(144, 192):
        assert first[point] != second[point]


def test_the_verifier_rejects_damage_and_other_inputs(case):
    circuit, key, witness, statement = case
    proof = prover.prove(CpuBackend(), circuit, key, witness, Timings())
    inputs = statement.public_inputs(0)
    assert not verify(key.vk, statement.public_inputs(1), proof)
    assert not verify(key.vk, inputs[1:], proof)
    assert not verify(key.vk, inputs, proof[:-1])
    assert not any(verify(key.vk, inputs, material.flipped(proof, at)) for at in range(0, 192, 7))


def test_a_wrong_witness_gives_no_valid_proof(case):
    circuit, key, witness, statement = case
    values = witness.values.copy()
    values[len(values) // 2, 0] ^= 1
    wrong = replace(witness, values=values)
    assert diagnosis.satisfies(circuit, witness)
    assert not diagnosis.satisfies(circuit, wrong)
    proof = prover.prove(CpuBackend(), circuit, key, wrong, Timings())
    assert not verify(key.vk, statement.public_inputs(0), proof)


def test_the_quotient_matches_the_reference(case):
    circuit, _, witness, _ = case
    reference = ReferenceBackend()
    expected = reference.download(prover.quotient(reference, circuit, witness))
    assert (prover.quotient(CpuBackend(), circuit, witness) == expected).all()
    assert not expected[-1].any(), "h has degree n - 2 at most"


def test_another_circuits_key_is_refused(case):
    circuit, _, witness, _ = case
    key = material.parameters("winning-post").proving_key()
    with pytest.raises(ParametersError, match="not for this circuit"):
        prover.prove(CpuBackend(), circuit, key, witness, Timings())

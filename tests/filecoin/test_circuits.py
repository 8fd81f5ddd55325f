import hashlib

import numpy as np
import pytest

from airflow_provider_cuzk.backends.cpu import CpuBackend
from airflow_provider_cuzk.filecoin.circuits import circuit_path, load_circuit
from airflow_provider_cuzk.filecoin.proof_types import default_type
from airflow_provider_cuzk.groth16 import diagnosis
from airflow_provider_cuzk.kinds import Kind
from tests.support import material, proving

# The counts that Filecoin's own tests assert.
CONSTRAINTS = {
    ("porep", "2KiB"): 2_687_921,
    ("snap-deals", "2KiB"): 1_705_039,
    ("window-post", "2KiB"): 21_866,
    ("winning-post", "2KiB"): 90_750,
    ("winning-post", "32GiB"): 370_590,
}


def bit_reversal(size):
    order = np.zeros(1, np.int64)
    while len(order) < size:
        order = np.concatenate([2 * order, 2 * order + 1])
    return order


@pytest.mark.parametrize(("kind", "size"), CONSTRAINTS)
def test_constraint_counts(kind, size, tmp_path):
    circuit = load_circuit(default_type(Kind(kind), size), tmp_path)
    assert circuit.constraints == CONSTRAINTS[kind, size]


@pytest.mark.parametrize(
    ("kind", "size", "sectors", "partition"),
    [
        ("porep", "2KiB", 1, 0),
        ("snap-deals", "2KiB", 1, 0),
        ("winning-post", "2KiB", 1, 0),
        ("window-post", "2KiB", 5, 0),
        ("window-post", "2KiB", 5, 2),
        # The trees of 32GiB and of 64GiB sectors.
        ("window-post", "16KiB", 1, 0),
        ("window-post", "32KiB", 1, 0),
        pytest.param("porep", "32KiB", 1, 0, marks=pytest.mark.slow),
        pytest.param("snap-deals", "16KiB", 1, 1, marks=pytest.mark.slow),
    ],
)
def test_the_compiled_circuit_equals_ordinary_synthesis(kind, size, sectors, partition, tmp_path):
    job, circuit = material.job(kind, size, sectors), material.circuit(kind, size)
    statement, ordinary = job.statement, [hashlib.sha256() for _ in "abc"]

    def absorb(data):
        rows = np.frombuffer(data, np.uint8).reshape(-1, 3, 32)
        for side, hasher in enumerate(ordinary):
            hasher.update(rows[:, side].tobytes())

    statement.proof_type.scheme.ordinary_rows(statement.claim, job.vanilla, partition, absorb)
    witness, order = proving.witness(job, partition, tmp_path), bit_reversal(circuit.domain_size)
    for matrix, expected in zip((circuit.a, circuit.b, circuit.c), ordinary, strict=True):
        rows = CpuBackend().rows(matrix, witness, circuit.domain_size)[order]
        assert hashlib.sha256(rows[: circuit.rows]).digest() == expected.digest()
        assert not rows[circuit.rows :].any()
    assert diagnosis.satisfies(circuit, witness)


def test_a_damaged_compiled_circuit_is_rebuilt(tmp_path):
    proof_type = default_type(Kind.WINDOW_POST, "2KiB")
    load_circuit(proof_type, tmp_path)
    path, log = circuit_path(proof_type, tmp_path), []
    whole = path.read_bytes()
    path.write_bytes(material.flipped(whole, 100))
    load_circuit(proof_type, tmp_path, log.append)
    assert "damaged" in log[0]
    assert path.read_bytes() == whole

from pathlib import Path

import pytest

from airflow_provider_cuzk.backends.base import population
from airflow_provider_cuzk.errors import TooLargeError
from airflow_provider_cuzk.filecoin.circuits import load_circuit
from airflow_provider_cuzk.filecoin.dimensions import CircuitDimensions, dimensions_of
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.proof_types import PROOF_TYPES, default_type
from airflow_provider_cuzk.jobs.job import sample_job
from airflow_provider_cuzk.resources.budget import STREAMING_BYTES, ResourceRequest, fit
from airflow_provider_cuzk.utils.units import GiB
from tests.support import material, proving

SRS, PCE = Path("srs"), Path("pce")


def measured_shape(kind, circuit):
    used = population(circuit.a_used), population(circuit.b_used)
    return CircuitDimensions(
        kind, circuit.inputs, circuit.aux, circuit.rows, *used, circuit.file_bytes
    )


@pytest.mark.parametrize("kind", Kind)
@pytest.mark.parametrize("size", ["2KiB", pytest.param("32KiB", marks=pytest.mark.slow)])
def test_the_table_of_shapes_matches_the_circuits(kind, size, tmp_path):
    proof_type = default_type(kind, size)
    circuit = load_circuit(proof_type, tmp_path)
    assert dimensions_of(proof_type) == measured_shape(kind, circuit)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Kind.POREP, Kind.SNAP_DEALS, Kind.WINNING_POST])
def test_so_it_does_at_mainnet_size(kind):
    dimensions = measured_shape(kind, material.circuit(kind, "32GiB"))
    assert dimensions_of(default_type(kind, "32GiB")) == dimensions
    assert dimensions.circuit_bytes <= 400 * 10**6


@pytest.mark.parametrize("kind", [Kind.POREP, Kind.SNAP_DEALS])
@pytest.mark.parametrize("size", ["2KiB", "512MiB", "32GiB"])
def test_a_witness_is_within_its_estimate(kind, size, tmp_path):
    proof_type = default_type(kind, size)
    witness = proving.witness(sample_job(proof_type, sparse=True), 0, tmp_path)
    (file,), dimensions = tmp_path.glob("witness-*"), dimensions_of(proof_type)
    assert len(witness.values) <= dimensions.whole_values
    assert file.stat().st_size <= dimensions.witness_bytes <= 150 * 10**6


def test_every_type_has_a_shape():
    assert all(dimensions_of(each).rows <= 1 << 27 for each in PROOF_TYPES)


@pytest.mark.parametrize(
    ("ceiling", "streamed", "cache"),
    [(64 * GiB, [], 0), (16 * GiB, [SRS], STREAMING_BYTES), (9 * GiB, [SRS, PCE], 0)],
)
def test_what_does_not_fit_streams_largest_first(ceiling, streamed, cache):
    fitted = fit(
        ResourceRequest("prove", "", 9 * GiB, files={SRS: 41 * GiB, PCE: GiB}), ceiling, ""
    )
    assert (fitted.streamed, fitted.cache_bytes) == (streamed, cache)


def test_a_wish_for_more_is_cut_to_the_budget_and_a_need_is_not():
    assert (
        fit(ResourceRequest("prove", "", 9 * GiB, retry_bytes=18 * GiB), 12 * GiB, "").private_bytes
        == 12 * GiB
    )
    with pytest.raises(TooLargeError, match=r"needs 9GiB .* at most 8GiB"):
        fit(ResourceRequest("prove", "", 9 * GiB), 8 * GiB, "")

from pathlib import Path

import pytest

from airflow_provider_cuzk.backends.base import population
from airflow_provider_cuzk.errors import TooLargeError
from airflow_provider_cuzk.filecoin.circuits import load_circuit
from airflow_provider_cuzk.filecoin.proof_types import PROOF_TYPES, default_type
from airflow_provider_cuzk.kinds import Kind
from airflow_provider_cuzk.resources.needs import STREAMING_BYTES, Need, fit
from airflow_provider_cuzk.resources.shapes import Shape, shape_of
from airflow_provider_cuzk.units import GiB

SRS, PCE = Path("srs"), Path("pce")


@pytest.mark.parametrize("kind", Kind)
@pytest.mark.parametrize("size", ["2KiB", pytest.param("32KiB", marks=pytest.mark.slow)])
def test_the_table_of_shapes_matches_the_circuits(kind, size, tmp_path):
    proof_type = default_type(kind, size)
    circuit = load_circuit(proof_type, tmp_path)
    used = population(circuit.a_used), population(circuit.b_used)
    dimensions = circuit.inputs, circuit.aux, circuit.rows, *used, circuit.file_bytes
    assert shape_of(proof_type) == Shape(kind, *dimensions)


def test_every_type_has_a_shape():
    assert all(shape_of(each).rows <= 1 << 27 for each in PROOF_TYPES)


@pytest.mark.parametrize(
    ("ceiling", "streamed", "cache"),
    [(64 * GiB, [], 0), (16 * GiB, [SRS], STREAMING_BYTES), (9 * GiB, [SRS, PCE], 0)],
)
def test_what_does_not_fit_streams_largest_first(ceiling, streamed, cache):
    fitted = fit(Need("prove", "", 9 * GiB, files={SRS: 41 * GiB, PCE: GiB}), ceiling, "")
    assert (fitted.streamed, fitted.cache_bytes) == (streamed, cache)


def test_a_wish_for_more_is_cut_to_the_budget_and_a_need_is_not():
    assert (
        fit(Need("prove", "", 9 * GiB, wish_bytes=18 * GiB), 12 * GiB, "").private_bytes == 12 * GiB
    )
    with pytest.raises(TooLargeError, match=r"needs 9GiB .* at most 8GiB"):
        fit(Need("prove", "", 9 * GiB), 8 * GiB, "")

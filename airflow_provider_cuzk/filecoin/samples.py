"""Samples: from really sealed sectors of random data or, for large ones, from sparse trees."""

import secrets
import tempfile
from pathlib import Path
from typing import Any

from airflow_provider_cuzk import _native
from airflow_provider_cuzk.errors import BadInputError, CuzkError
from airflow_provider_cuzk.filecoin import isolated
from airflow_provider_cuzk.filecoin.encoding import prover_id, to_field
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.proof_types import ProofType
from airflow_provider_cuzk.utils.units import MiB

LARGEST_SEALED = 512 * MiB
"""Sealing anything larger takes hours."""


def make_sample(
    proof_type: ProofType, miner: int, first_sector: int, sectors: int, *, sparse: bool
) -> tuple[dict[str, object], list[bytes]]:
    """The statement's fields, with those of other kinds zero, and the vanilla proofs."""
    if sectors != 1 and proof_type.kind is not Kind.WINDOW_POST:
        raise BadInputError(f"a {proof_type.kind} proof covers one sector, not {sectors}")
    statement = {
        "prover_id": prover_id(miner),
        "sector": first_sector,
        "ticket": secrets.token_bytes(32),
        "seed": secrets.token_bytes(32),
        "randomness": to_field(secrets.token_bytes(32)),
        "sectors": [(first_sector + index, bytes(32)) for index in range(sectors)],
    }
    make = _sparse if sparse or proof_type.sector_size > LARGEST_SEALED else _sealed
    fields, vanilla = make(proof_type, statement)
    return fields | {"miner": miner}, vanilla


def _sparse(proof_type: ProofType, statement: dict[str, Any]) -> tuple[dict[str, Any], list[bytes]]:
    try:
        return proof_type.scheme.sparse_sample(statement)
    except _native.NativeError as error:
        raise BadInputError(
            f"there is no sparse sample of {proof_type.name}: {error}",
            "Use the interactive type, or a sealed sample of up to 512MiB.",
        ) from None


def _sealed(proof_type: ProofType, statement: dict[str, Any]) -> tuple[dict[str, Any], list[bytes]]:
    with tempfile.TemporaryDirectory(prefix="cuzk-sample-") as scratch:
        try:
            fields, vanilla = isolated.call(
                proof_type.scheme_arguments,
                "sample",
                statement,
                Path(scratch, "sectors"),
                parameter_cache=Path(scratch),
                environment={"FIL_PROOFS_PARENT_CACHE": scratch},
            )
        except _native.NativeError as error:
            raise CuzkError(f"sealing under {scratch} failed: {error}") from None
    return fields, vanilla

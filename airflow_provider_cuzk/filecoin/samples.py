"""Samples from really sealed sectors of random data."""

import secrets
import tempfile
from pathlib import Path

from airflow_provider_cuzk import _native
from airflow_provider_cuzk.errors import BadInputError, CuzkError
from airflow_provider_cuzk.filecoin import isolated
from airflow_provider_cuzk.filecoin.proof_types import ProofType
from airflow_provider_cuzk.filecoin.statement import prover_id, to_field
from airflow_provider_cuzk.kinds import Kind
from airflow_provider_cuzk.units import MiB

_LARGEST_SECTOR = 512 * MiB


def seal_sample(
    proof_type: ProofType, miner: int, first_sector: int, sectors: int
) -> tuple[dict[str, object], list[bytes]]:
    """The statement's fields, with those of other kinds zero, and the vanilla proofs."""
    if sectors != 1 and proof_type.kind is not Kind.WINDOW_POST:
        raise BadInputError(f"a {proof_type.kind} proof covers one sector, not {sectors}")
    if proof_type.sector_size > _LARGEST_SECTOR:
        raise BadInputError(
            f"sealing a sector of {proof_type.size} takes hours", "Samples go up to 512MiB."
        )
    claim = {
        "prover_id": prover_id(miner),
        "sector": first_sector,
        "ticket": secrets.token_bytes(32),
        "seed": secrets.token_bytes(32),
        "randomness": to_field(secrets.token_bytes(32)),
        "sectors": [(first_sector + index, bytes(32)) for index in range(sectors)],
    }
    with tempfile.TemporaryDirectory(prefix="cuzk-sample-") as scratch:
        try:
            fields, vanilla = isolated.call(
                proof_type.scheme_arguments,
                "sample",
                claim,
                Path(scratch, "sectors"),
                parameter_cache=Path(scratch),
                environment={"FIL_PROOFS_PARENT_CACHE": scratch},
            )
        except _native.NativeError as error:
            raise CuzkError(f"sealing under {scratch} failed: {error}") from None
    return fields | {"miner": miner}, vanilla

"""The prove step."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from airflow_provider_cuzk.backends.base import Backend
from airflow_provider_cuzk.errors import (
    BadInputError,
    DamagedFileError,
    InvalidProofError,
    MissingWitnessError,
)
from airflow_provider_cuzk.filecoin.circuits import load_circuit
from airflow_provider_cuzk.filecoin.parameters import ParameterSet
from airflow_provider_cuzk.files import publish, stamp
from airflow_provider_cuzk.groth16 import prover, verifier
from airflow_provider_cuzk.groth16.circuit import Circuit
from airflow_provider_cuzk.groth16.keys import ProvingKey
from airflow_provider_cuzk.groth16.witness import read_witness
from airflow_provider_cuzk.jobs.records import StepReport
from airflow_provider_cuzk.jobs.store import PartitionFiles
from airflow_provider_cuzk.runner.partition import (
    Log,
    planned_parameters,
    reporting,
    stored_report,
    verified_proof,
)


@dataclass
class Prover:
    """Proves partitions on one device, and keeps keys and circuits mapped between them."""

    parameter_cache: Path
    circuits: Path
    host: str
    device: str
    _mapped: dict[Path, tuple[str, ProvingKey, Circuit]] = field(default_factory=dict)

    def prove(
        self, files: PartitionFiles, backend: Backend[Any], *, force: bool, log: Log
    ) -> StepReport:
        plan = files.job.read_plan()
        parameters = planned_parameters(plan, self.parameter_cache)
        with FileLock(files.lock("prove")):
            if not force and verified_proof(files, plan, parameters):
                log("Another run has just proved this partition")
                return stored_report(files, "prove", reused=True)
            with reporting(files, "prove", self.host, self.device, log) as timings:
                with timings.stage("load"):
                    try:
                        witness = read_witness(files.witness, files.name)
                    except DamagedFileError as error:
                        raise MissingWitnessError(error.message) from None
                    key, circuit = self._load(parameters, log)
                proof = prover.prove(backend, circuit, key, witness, timings)
                with timings.stage("verify"):
                    inputs = plan.statement.public_inputs(files.index)
                    valid = verifier.verify(key.vk, inputs, proof)
                if not valid:
                    # The next try reads both files afresh, with their checksums.
                    self._mapped.pop(key.path, None)
                    raise _diagnosis(files, key, prover.satisfies(backend, circuit, witness))
                publish(files.proof, proof)
            files.witness.unlink(missing_ok=True)
            return stored_report(files, "prove", reused=False)

    def _load(self, parameters: ParameterSet, log: Log) -> tuple[ProvingKey, Circuit]:
        key = parameters.proving_key()
        current = stamp(key.path)
        mapped = self._mapped.get(key.path)
        if mapped is None or mapped[0] != current:
            mapped = current, key, load_circuit(parameters.proof_type, self.circuits, log)
            self._mapped[key.path] = mapped
        return mapped[1:]


def _diagnosis(files: PartitionFiles, key: ProvingKey, witness_holds: bool) -> Exception:
    if not witness_holds:
        return BadInputError(
            f"the vanilla proof of partition {files.index} breaks the circuit's constraints",
            "Generate the vanilla proof again.",
        )
    return InvalidProofError(
        f"the proof of partition {files.index} does not verify, though its witness is right",
        f"If that happens again, {key.path} is damaged or the hardware is faulty.",
    )

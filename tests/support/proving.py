"""The prover's parts without a launcher or a store."""

from airflow_provider_cuzk.backends.cpu import CpuBackend
from airflow_provider_cuzk.filecoin.circuits import synthesize
from airflow_provider_cuzk.groth16 import prover
from airflow_provider_cuzk.groth16.timing import Timings
from airflow_provider_cuzk.groth16.witness import read_witness
from tests.support import material


def witness(job, partition, directory):
    path = directory / f"witness-{partition}"
    synthesize(job.statement, job.vanilla, partition, path, "test")
    return read_witness(path, "test")


def prove(job, parameters, directory):
    """The partition proofs."""
    circuit = material.circuit(job.statement.kind, job.statement.proof_type.size)
    key = parameters.proving_key()
    return [
        prover.prove(
            CpuBackend(), circuit, key, witness(job, partition, directory), Timings()
        ).encode()
        for partition in range(job.statement.partitions)
    ]

"""A complete job for sectors that are made up on the spot."""

from airflow_provider_cuzk.filecoin.proof_types import ProofType
from airflow_provider_cuzk.filecoin.samples import make_sample
from airflow_provider_cuzk.filecoin.statement import Statement
from airflow_provider_cuzk.jobs.job import Job
from airflow_provider_cuzk.kinds import Kind


def sample_job(
    proof_type: ProofType,
    *,
    miner: int = 1000,
    first_sector: int = 1,
    sectors: int = 1,
    sparse: bool = False,
) -> Job:
    fields, vanilla = make_sample(proof_type, miner, first_sector, sectors, sparse=sparse)
    if proof_type.kind is Kind.POREP:
        named = fields | {"kind": Kind.POREP, "registered_proof": proof_type.name}
        fields["replica_id"] = Statement.model_validate(named).expected_replica_id()
    return Job.build(proof_type, fields, vanilla)

"""A complete job from freshly sealed sectors."""

from airflow_provider_cuzk.filecoin.proof_types import ProofType
from airflow_provider_cuzk.filecoin.samples import seal_sample
from airflow_provider_cuzk.filecoin.statement import Statement
from airflow_provider_cuzk.jobs.job import Job
from airflow_provider_cuzk.kinds import Kind


def sample_job(
    proof_type: ProofType, *, miner: int = 1000, first_sector: int = 1, sectors: int = 1
) -> Job:
    fields, vanilla = seal_sample(proof_type, miner, first_sector, sectors)
    if proof_type.kind is Kind.POREP:
        named = fields | {"kind": Kind.POREP, "registered_proof": proof_type.name}
        fields["replica_id"] = Statement.model_validate(named).expected_replica_id()
    return Job.build(proof_type, fields, vanilla)

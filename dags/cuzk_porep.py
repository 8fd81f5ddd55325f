"""PoRep: proves the seal commit (C2) of one sector."""

from airflow.sdk import DAG

from airflow_provider_cuzk import (
    ProofTaskGroup,
    arguments_from_params,
    deadline_alert,
    proof_params,
)

with DAG(
    "cuzk_porep",
    description=__doc__,
    params=proof_params("porep"),
    deadline=deadline_alert(),
    is_paused_upon_creation=False,
    tags={"cuzk"},
) as dag:
    ProofTaskGroup(kind="porep", **arguments_from_params(dag))

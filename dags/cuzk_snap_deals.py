"""SnapDeals: proves the update of one sector."""

from airflow.sdk import DAG

from airflow_provider_cuzk import (
    ProofTaskGroup,
    arguments_from_params,
    deadline_alert,
    proof_params,
)

with DAG(
    "cuzk_snap_deals",
    description=__doc__,
    params=proof_params("snap-deals"),
    deadline=deadline_alert(),
    is_paused_upon_creation=False,
    tags={"cuzk"},
) as dag:
    ProofTaskGroup(kind="snap-deals", **arguments_from_params(dag))

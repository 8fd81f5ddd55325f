"""WindowPoSt: proves the sectors of one deadline."""

from airflow.sdk import DAG

from airflow_provider_cuzk import (
    ProofTaskGroup,
    arguments_from_params,
    deadline_alert,
    proof_params,
)

with DAG(
    "cuzk_window_post",
    description=__doc__,
    params=proof_params("window-post"),
    deadline=deadline_alert(),
    is_paused_upon_creation=False,
    tags={"cuzk"},
) as dag:
    ProofTaskGroup(kind="window-post", **arguments_from_params(dag))

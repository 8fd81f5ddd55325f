"""WinningPoSt: proves one sector for a block, in one task, because it has only seconds."""

from airflow.sdk import DAG

from airflow_provider_cuzk import (
    ProveJobOperator,
    arguments_from_params,
    deadline_alert,
    proof_params,
    task_defaults,
)

with DAG(
    "cuzk_winning_post",
    description=__doc__,
    params=proof_params("winning-post"),
    deadline=deadline_alert(),
    is_paused_upon_creation=False,
    tags={"cuzk"},
) as dag:
    ProveJobOperator(
        task_id="prove",
        kind="winning-post",
        **task_defaults("winning-post", "prove"),
        **arguments_from_params(dag),
    )

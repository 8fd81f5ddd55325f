"""WinningPoSt: proves one sector for a block, in one task, because it has only seconds."""

from airflow.sdk import DAG

from airflow_provider_cuzk import (
    ProveJobOperator,
    arguments_from_params,
    deadline_alert,
    proof_params,
    task_defaults,
)
from airflow_provider_cuzk.dag_docs import STARTING

DOC = f"""\
Proves the WinningPoSt for a block, from one sector's vanilla proof. It goes before all else.

{STARTING}
The one task, `prove`, does every step, because a block leaves only seconds.

The run's *Proving* tab has the proof, or the cause of a failure.
"""

with DAG(
    "cuzk_winning_post",
    description=__doc__,
    doc_md=DOC,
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

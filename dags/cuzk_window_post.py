"""WindowPoSt: proves the sectors of one deadline."""

from airflow.sdk import DAG

from airflow_provider_cuzk import (
    ProofTaskGroup,
    arguments_from_params,
    deadline_alert,
    proof_params,
)
from airflow_provider_cuzk.dag_docs import STARTING, describe_tasks

DOC = f"""\
Proves the WindowPoSt of one deadline, from its sectors' vanilla proofs. It goes ahead of sealing.

{STARTING}
{describe_tasks()}
"""

with DAG(
    "cuzk_window_post",
    description=__doc__,
    doc_md=DOC,
    params=proof_params("window-post"),
    deadline=deadline_alert(),
    is_paused_upon_creation=False,
    tags={"cuzk"},
) as dag:
    ProofTaskGroup(kind="window-post", **arguments_from_params(dag))

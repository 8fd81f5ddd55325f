"""SnapDeals: proves the update of one sector."""

from airflow.sdk import DAG

from airflow_provider_cuzk import (
    ProofTaskGroup,
    arguments_from_params,
    deadline_alert,
    proof_params,
)
from airflow_provider_cuzk.dag_docs import STARTING, describe_tasks

DOC = f"""\
Proves the update of one sector, from its vanilla proofs.

{STARTING}
{describe_tasks()}
"""

with DAG(
    "cuzk_snap_deals",
    description=__doc__,
    doc_md=DOC,
    params=proof_params("snap-deals"),
    deadline=deadline_alert(),
    is_paused_upon_creation=False,
    tags={"cuzk"},
) as dag:
    ProofTaskGroup(kind="snap-deals", **arguments_from_params(dag))

"""PoRep: proves the seal commit (C2) of one sector."""

from airflow.sdk import DAG

from airflow_provider_cuzk import (
    ProofTaskGroup,
    arguments_from_params,
    deadline_alert,
    proof_params,
)
from airflow_provider_cuzk.dag_docs import STARTING, describe_tasks

DOC = f"""\
Proves the seal commit (C2) of one sector, from its commit-1 output.

{STARTING}
{describe_tasks()}
"""

with DAG(
    "cuzk_porep",
    description=__doc__,
    doc_md=DOC,
    params=proof_params("porep"),
    deadline=deadline_alert(),
    is_paused_upon_creation=False,
    tags={"cuzk"},
) as dag:
    ProofTaskGroup(kind="porep", **arguments_from_params(dag))

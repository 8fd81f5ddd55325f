"""WindowPoSt from sectors on disk: proves those that can be read, and names the others."""

from airflow.sdk import DAG

from airflow_provider_cuzk import (
    ProofTaskGroup,
    VanillaProofOperator,
    deadline_alert,
    flow_params,
    sector_arguments_from_params,
)
from airflow_provider_cuzk.dag_docs import describe_tasks

DOC = f"""\
Proves a WindowPoSt from sectors on disk. A sector that is missing, damaged or slow is left out, and
the result lists it under `skipped`.

Trigger it with `miner`, `sectors` and `randomness`, and with `storage` unless the setting
`sector_storage` names the directories. Give absolute paths, as the workers see them.

{describe_tasks(vanilla="Reads the sectors, and makes their vanilla proofs.")}
"""

with DAG(
    "cuzk_window_post_flow",
    description=__doc__,
    doc_md=DOC,
    params=flow_params("window-post"),
    deadline=deadline_alert(),
    is_paused_upon_creation=False,
    tags={"cuzk"},
) as dag:
    vanilla = VanillaProofOperator(
        task_id="vanilla", kind="window-post", **sector_arguments_from_params(dag)
    )
    ProofTaskGroup(
        kind="window-post",
        input=vanilla.output,
        force=dag.param("force"),
        deadline=dag.param("deadline"),
    )

"""A user's DAGs, whose runs bring settings of their own in `conf["environment"]`."""

import os
import resource
from datetime import timedelta

from airflow.sdk import DAG, Param

from airflow_provider_cuzk import (
    ProofTaskGroup,
    SubmitProofOperator,
    arguments_from_params,
    proof_params,
)


def adjust(context):
    os.environ.update(context["dag_run"].conf.get("environment", {}))


def note_memory(context):
    context["ti"].xcom_push("peak_kib", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def proof_dag(dag_id, **default_args):
    callbacks = {"on_execute_callback": adjust, "on_success_callback": note_memory}
    with DAG(
        dag_id,
        params=proof_params("window-post"),
        default_args=callbacks | default_args,
        is_paused_upon_creation=False,
    ) as dag:
        ProofTaskGroup(kind="window-post", **arguments_from_params(dag))
    return dag


def submit_dag(dag_id, **arguments):
    with DAG(dag_id, params={"input": Param(type="string")}, is_paused_upon_creation=False) as dag:
        SubmitProofOperator(
            task_id="submit", input=dag.param("input"), poll_interval=1, **arguments
        )
    return dag


soon, patience = timedelta(seconds=1), timedelta(seconds=15)
retried = proof_dag("retried", retry_delay=soon)
tried_once = proof_dag("tried_once", retries=0)
impatient = proof_dag("impatient", retries=0, execution_timeout=patience)
deferring = submit_dag("deferring")
deferring_impatiently = submit_dag("deferring_impatiently", execution_timeout=2 * patience)
blocking = submit_dag("blocking", deferrable=False, retries=1, retry_delay=soon)

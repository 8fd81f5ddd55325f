"""The cluster policy that makes older jobs finish first.

Airflow breaks ties by logical date and then by map index. Triggered runs often have no logical
date, so their partitions would interleave, and all would finish late together. Airflow may
skip the hook for tasks that are not mapped; those are brief, and go first anyway.
"""

from typing import Any

from airflow.policies import hookimpl

from airflow_provider_cuzk.pools import aged_weight


@hookimpl
def task_instance_mutation_hook(task_instance: Any, dag_run: Any) -> None:
    """Runs in the scheduler for every DAG, so it must not raise or touch the database."""
    weight = task_instance.priority_weight
    if dag_run is not None and isinstance(dag_run.id, int) and isinstance(weight, int):
        task_instance.priority_weight = aged_weight(weight, dag_run.id)

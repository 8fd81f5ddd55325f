"""The cluster policy that makes older jobs finish first.

Airflow breaks ties by logical date and then by map index. Triggered runs often have no logical
date, so their partitions would interleave, and all would finish late together. Airflow may
skip the hook for tasks that are not mapped; those are brief, and go first anyway.
"""

from typing import Any

from airflow.policies import hookimpl


@hookimpl
def task_instance_mutation_hook(task_instance: Any, dag_run: Any) -> None:
    """Runs in the scheduler for every DAG, so it must not raise or touch the database."""
    # Airflow loads policies while it is itself being imported.
    from airflow_provider_cuzk.scheduling.priorities import ProofPriority

    task, number = getattr(task_instance, "task", None), getattr(dag_run, "id", None)
    rule = getattr(task, "weight_rule", None)
    if task and isinstance(rule, ProofPriority) and isinstance(number, int):
        task_instance.priority_weight = rule.weight_in_run(task.priority_weight, number)

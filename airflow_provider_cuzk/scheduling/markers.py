"""The marks by which the scheduler recognises our tasks, whether mapped or subclassed.

Each is the name of a template field. A serialised DAG keeps those names for every task, and
keeps nothing else that a subclass inherits.
"""

from typing import Any

PLANS = "cuzk_plans_proof"
RETURNS_PROOF = "cuzk_returns_proof"
STARTS_RUNS = "cuzk_starts_runs"
MAY_IDLE = "cuzk_may_idle"
ALL = PLANS, RETURNS_PROOF, STARTS_RUNS, MAY_IDLE
"""An operator takes one by having a true class attribute of that name."""


def marked(dag: Any, marker: str) -> set[str]:
    """The ids of the DAG's tasks that have this mark."""
    return {task.task_id for task in dag.tasks if marker in task.template_fields}

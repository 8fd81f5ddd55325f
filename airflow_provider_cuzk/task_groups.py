"""The whole proof as a task group: the front door for DAG authors."""

from datetime import timedelta
from typing import Any

from airflow.sdk import TaskGroup, XComArg, task_group

from airflow_provider_cuzk.hooks.cuzk import airflow_queues
from airflow_provider_cuzk.kinds import JOB_OPTIONS, Kind
from airflow_provider_cuzk.operators import (
    AssembleProofOperator,
    PlanProofOperator,
    ProveOperator,
    SynthesizeOperator,
)
from airflow_provider_cuzk.pools import UNPOOLED_TASKS, base_weight, pool_for


def task_defaults(kind: str, step: str) -> dict[str, Any]:
    """The queue, pool, priority and retries of a step, as operator arguments."""
    kind = Kind.parse(kind)
    defaults = {
        "queue": airflow_queues().of(kind, step),
        # A WinningPoSt is worthless by the time a retry would start.
        "retries": 0 if kind is Kind.WINNING_POST else 2,
        "retry_delay": timedelta(seconds=5),
        "weight_rule": "absolute",
        "priority_weight": base_weight(kind, step),
    }
    if step == "assemble":
        # Cancelling a run skips its waiting tasks. After a retry of the others, a skipped
        # assemble would make it green with no proof; one that runs proves what is missing.
        defaults["trigger_rule"] = "none_failed_min_one_success"
    if pool := pool_for(kind, step):
        return defaults | {"pool": pool}
    return defaults | {"max_active_tis_per_dag": UNPOOLED_TASKS[step]}


class ProofTaskGroup(TaskGroup):
    """`plan`, then `partition.synthesize` and `partition.prove` for each partition, `assemble`.

    :param kind: The kind of proof. It picks pools and priority, so it is not templated.
    :param input: As for `PlanProofOperator`, and so are `force`, `deadline` and the others.

    Other arguments go to `TaskGroup`. Its `default_args`, and the DAG's, override our defaults.
    """

    def __init__(self, group_id: str = "proof", *, kind: str, input: Any, **kwargs: Any) -> None:
        proof_kind = Kind.parse(kind)
        flags = {name: kwargs.pop(name) for name in JOB_OPTIONS if name in kwargs}
        super().__init__(group_id=group_id, **kwargs)
        overridden = {*self.dag.default_args, *self.default_args}

        def arguments(step: str) -> dict[str, Any]:
            defaults = task_defaults(proof_kind, step)
            return {"task_id": step} | {k: v for k, v in defaults.items() if k not in overridden}

        @task_group(group_id="partition")
        def partition(entry: Any) -> Any:
            witness = SynthesizeOperator(partition=entry, **arguments("synthesize"))
            return ProveOperator(partition=witness.output, **arguments("prove")).output

        with self:
            plan = PlanProofOperator(
                input=input, kind=proof_kind.value, **flags, **arguments("plan")
            )
            proofs = partition.expand(entry=plan.output)
            self._assemble = AssembleProofOperator(partitions=proofs, **arguments("assemble"))

    @property
    def output(self) -> XComArg:
        """The result, for downstream tasks."""
        return self._assemble.output

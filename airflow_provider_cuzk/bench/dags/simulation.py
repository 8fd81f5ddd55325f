"""The steps of a proof, with a wait in place of each partition's proving. It makes no proof."""

from typing import Any

from airflow.sdk import DAG, Context, Param, task_group

from airflow_provider_cuzk import (
    PlanProofOperator,
    ProveOperator,
    SynthesizeOperator,
    task_defaults,
)
from airflow_provider_cuzk.dag_runs.xcoms import PartitionEntry


class SimulateOperator(ProveOperator):
    def run_step(self, context: Context) -> PartitionEntry:
        from airflow_provider_cuzk.bench.simulation import simulate

        simulate(self.hook.engine, context["params"]["seconds"])
        return super().run_step(context)


def step(name: str) -> dict[str, Any]:
    """In sealing's pools whatever the kind: those are what keep a GPU fed."""
    return {"task_id": name, **task_defaults("porep", name)}


with DAG(
    "cuzk_simulation",
    params={"input": Param(type="string"), "seconds": Param(type="number")},
    is_paused_upon_creation=False,
) as dag:

    @task_group(group_id="partition")
    def partition(entry: Any) -> None:
        witness = SynthesizeOperator(partition=entry, **step("synthesize"))
        SimulateOperator(partition=witness.output, **step("prove"))

    partition.expand(entry=PlanProofOperator(input=dag.param("input"), **step("plan")).output)

"""The operators that follow the plan."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from airflow.sdk import Context

from airflow_provider_cuzk.deadlines import parse_deadline
from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.operators.base import CuzkOperator
from airflow_provider_cuzk.operators.links import ProvingLink


class StepOperator(CuzkOperator):
    operator_extra_links = (ProvingLink(),)

    def adopt(self, entry: object, context: Context) -> dict[str, Any]:
        """Takes on the kind and the deadline of one of the plan's entries."""
        if not isinstance(entry, Mapping) or not {"job", "partition"} <= entry.keys():
            raise BadInputError(f"{entry!r} is not an entry of what PlanProofOperator returns")
        self.proof_kind = entry.get("kind", self.proof_kind)
        started = context["dag_run"].run_after
        self.hook.cancellation.deadline = parse_deadline(entry.get("deadline"), started)
        return dict(entry)


class PartitionOperator(StepOperator):
    """
    :param partition: One entry of what `PlanProofOperator` returns, or what the step before
        returned: that is the same entry, with a `report`.
    """

    template_fields: Sequence[str] = ("partition",)
    label = "partition {{ task.partition['partition'] }}"

    def __init__(self, *, partition: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.partition = partition

    def run_step(self, context: Context) -> dict[str, Any]:
        entry, engine = self.adopt(self.partition, context), self.hook.engine
        redo_before = entry.get("planned_at", time.time()) if entry.get("force") else 0
        run = engine.synthesize if self.step == "synthesize" else engine.prove
        report = run(entry["job"], entry["partition"], redo_before=redo_before)
        self.record(report)
        return entry | {"report": report.summary()}


class SynthesizeOperator(PartitionOperator):
    """Computes one partition's witness, in a container of its own."""

    step = "synthesize"


class ProveOperator(PartitionOperator):
    """Has the device's resident prover prove one partition. Rebuilds a missing witness."""

    step = "prove"


class AssembleProofOperator(StepOperator):
    """Joins the partition proofs, and succeeds only if Filecoin's verifier accepts the whole.

    :param partitions: What the `ProveOperator` tasks of one job returned.
    """

    template_fields: Sequence[str] = ("partitions",)
    step = "assemble"
    emits_proof = True

    def __init__(self, *, partitions: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.partitions = partitions

    def run_step(self, context: Context) -> dict[str, Any]:
        entries = [self.partitions] if isinstance(self.partitions, Mapping) else self.partitions
        jobs = {self.adopt(entry, context)["job"] for entry in entries or () if entry}
        if len(jobs) != 1:
            raise BadInputError(f"the partitions belong to {len(jobs)} jobs, and must to one")
        result = self.hook.engine.assemble(jobs.pop())
        self.record(result.reports[-1])
        return self.deliver(result, context)

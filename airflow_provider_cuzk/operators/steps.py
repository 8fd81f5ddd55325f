"""The operators that follow the plan."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.operators.base import CuzkOperator

if TYPE_CHECKING:
    from airflow_provider_cuzk.launch.engine import Engine


def _entry(value: object) -> tuple[str, int, bool]:
    if not isinstance(value, Mapping) or not {"job", "partition"} <= value.keys():
        raise BadInputError(f"{value!r} is not an entry of what PlanProofOperator returns")
    return value["job"], value["partition"], bool(value.get("force"))


class PartitionOperator(CuzkOperator):
    """
    :param partition: One entry of what `PlanProofOperator` returns, or what the step before
        returned: that is the same entry, with a `report`.
    """

    template_fields: Sequence[str] = ("partition",)
    step: str

    def __init__(self, *, partition: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.partition = partition

    def run_step(self, engine: "Engine", context: Context) -> dict[str, Any]:
        job, index, force = _entry(self.partition)
        run = engine.synthesize if self.step == "synthesize" else engine.prove
        report = run(job, index, force=force).summary()
        return {"job": job, "partition": index, "force": force, "report": report}


class SynthesizeOperator(PartitionOperator):
    """Computes one partition's witness, in a container of its own."""

    step = "synthesize"


class ProveOperator(PartitionOperator):
    """Has the device's resident prover prove one partition. Rebuilds a missing witness."""

    step = "prove"


class AssembleProofOperator(CuzkOperator):
    """Joins the partition proofs, and succeeds only if Filecoin's verifier accepts the whole.

    :param partitions: What the `ProveOperator` tasks of one job returned.
    """

    template_fields: Sequence[str] = ("partitions",)

    def __init__(self, *, partitions: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.partitions = partitions

    def run_step(self, engine: "Engine", context: Context) -> dict[str, Any]:
        entries = [self.partitions] if isinstance(self.partitions, Mapping) else self.partitions
        jobs = {_entry(entry)[0] for entry in entries or ()}
        if len(jobs) != 1:
            raise BadInputError(f"the partitions belong to {len(jobs)} jobs, and must to one")
        return engine.assemble(jobs.pop()).summary()

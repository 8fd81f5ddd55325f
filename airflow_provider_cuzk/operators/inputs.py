"""The operators that take a user's input."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.kinds import FLAG_HELP
from airflow_provider_cuzk.operators.base import CuzkOperator

if TYPE_CHECKING:
    from airflow_provider_cuzk.jobs.records import Plan
    from airflow_provider_cuzk.launch.engine import Engine


def _switch(name: str, value: object) -> bool:
    """Templates render booleans as text, and the text "False" is true."""
    text = str(value).strip().lower()
    if text not in ("true", "false", "none", ""):
        raise BadInputError(f"{name} must be true or false, not {value!r}")
    return text == "true"


class InputOperator(CuzkOperator):
    """
    :param input: The path or `file:` URI of the input, as the worker sees it.
    :param kind: Refuses inputs of any other kind, and tells what a bare array of proofs is.
    :param force: Proves again, even if the store has partition proofs that verify.

    The other arguments give what the file does not carry, like the command's flags.
    All are templated.
    """

    template_fields: Sequence[str] = ("input", "kind", "force", *FLAG_HELP)

    def __init__(
        self,
        *,
        input: Any,
        kind: Any = None,
        force: Any = False,
        miner: Any = None,
        sector: Any = None,
        registered_proof: Any = None,
        randomness: Any = None,
        comm_r_old: Any = None,
        comm_r_new: Any = None,
        comm_d_new: Any = None,
        circuit_proofs: Any = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.input = input
        self.kind = kind
        self.force = force
        self.miner = miner
        self.sector = sector
        self.registered_proof = registered_proof
        self.randomness = randomness
        self.comm_r_old = comm_r_old
        self.comm_r_new = comm_r_new
        self.comm_d_new = comm_d_new
        self.circuit_proofs = circuit_proofs

    def plan(self, engine: "Engine") -> "Plan":
        given = {name: getattr(self, name) for name in ("kind", *FLAG_HELP)}
        # A template renders a Param that was left empty as "None".
        flags = {name: value for name, value in given.items() if value != "None"}
        flags["circuit_proofs"] = _switch("circuit_proofs", self.circuit_proofs)
        return engine.plan(self.input, flags)


class PlanProofOperator(InputOperator):
    """Checks and stores a job. Returns an entry for each partition, to map the next steps over."""

    def run_step(self, engine: "Engine", context: Context) -> list[dict[str, object]]:
        force, plan = _switch("force", self.force), self.plan(engine)
        job = engine.files(plan.job_id).directory.as_uri()
        return [{"job": job, "partition": k, "force": force} for k in range(plan.partitions)]


class ProveJobOperator(InputOperator):
    """Runs all four steps in one task, for work that cannot wait for the scheduler in between."""

    def run_step(self, engine: "Engine", context: Context) -> dict[str, Any]:
        force = _switch("force", self.force)
        return engine.finish(self.plan(engine), force=force).summary()

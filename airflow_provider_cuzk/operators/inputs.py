"""The operators that take a user's input."""

import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from airflow_provider_cuzk import xcoms
from airflow_provider_cuzk.deadlines import parse_deadline
from airflow_provider_cuzk.errors import BadInputError, printable
from airflow_provider_cuzk.kinds import FLAG_HELP, JOB_OPTIONS, Kind
from airflow_provider_cuzk.operators.base import CuzkOperator
from airflow_provider_cuzk.operators.links import ProvingLink

if TYPE_CHECKING:
    from airflow_provider_cuzk.jobs.records import Plan

_NAME_LENGTH = 200


def _switch(name: str, value: object) -> bool:
    """Templates render booleans as text, and the text "False" is true."""
    text = str(value).strip().lower()
    if text not in ("true", "false", "none", ""):
        raise BadInputError(f"{name} must be true or false, not {value!r}")
    return text == "true"


class InputOperator(CuzkOperator):
    """
    :param input: The path or `file:` URI of the input, as the worker sees it. If the store is a
        bucket, an `s3://` URL will do too.
    :param kind: Refuses inputs of any other kind, and tells what a bare array of proofs is.
    :param force: Proves again, even if the store has partition proofs that verify.
    :param deadline: A time, or a duration from the run's start, after which work is dropped.
    :param job_name: What the Proving page calls the job. Default: the name of its file.

    The other arguments give what the file does not carry, like the command's flags.
    All are templated.
    """

    template_fields: Sequence[str] = ("input", "kind", *JOB_OPTIONS)
    operator_extra_links = (ProvingLink(),)
    label = "{{ task.shown_name }}"

    def __init__(
        self,
        *,
        input: Any,
        kind: Any = None,
        force: Any = False,
        deadline: Any = None,
        job_name: Any = None,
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
        self.deadline = deadline
        self.job_name = job_name
        self.miner = miner
        self.sector = sector
        self.registered_proof = registered_proof
        self.randomness = randomness
        self.comm_r_old = comm_r_old
        self.comm_r_new = comm_r_new
        self.comm_d_new = comm_d_new
        self.circuit_proofs = circuit_proofs

    @property
    def shown_name(self) -> str:
        unnamed = self.job_name in (None, "", "None")
        name = PurePath(str(self.input)).name if unnamed else str(self.job_name)
        return printable(name)[:_NAME_LENGTH]

    @property
    def is_forced(self) -> bool:
        return _switch("force", self.force)

    def flags(self) -> dict[str, object]:
        given = {name: getattr(self, name) for name in ("kind", *FLAG_HELP)}
        # A template renders a Param that was left empty as "None".
        flags = {name: value for name, value in given.items() if value != "None"}
        if flags.get("kind"):
            self.proof_kind = Kind.parse(flags["kind"])
        return flags | {"circuit_proofs": _switch("circuit_proofs", self.circuit_proofs)}

    def due(self, context: Context) -> datetime | None:
        return parse_deadline(self.deadline, context["dag_run"].run_after)

    def plan(self, context: Context) -> "Plan":
        flags, deadline = self.flags(), self.due(context)
        self.hook.cancellation.deadline = deadline
        plan = self.hook.engine.plan(self.input, flags)
        statement, sectors = plan.statement, plan.statement.sector_numbers
        self.proof_kind = statement.kind
        facts = {
            "job_id": plan.job_id,
            "name": self.shown_name,
            "kind": statement.kind.value,
            "miner": None if statement.miner is None else f"f0{statement.miner}",
            # The list itself can have tens of thousands, and is in the store.
            "sectors": len(sectors),
            "first_sector": min(sectors, default=None),
            "last_sector": max(sectors, default=None),
            "deadline": deadline and deadline.isoformat(),
        }
        context["ti"].xcom_push(xcoms.JOB, facts)
        return plan


class PlanProofOperator(InputOperator):
    """Checks and stores a job. Returns an entry for each partition, to map the next steps over."""

    step = "plan"

    def run_step(self, context: Context) -> list[dict[str, object]]:
        force, plan = self.is_forced, self.plan(context)
        files, deadline = self.hook.engine.files(plan.job_id), self.hook.cancellation.deadline
        self.record(files.read_report("plan"))
        common = {
            "job": self.hook.store.uri(files.directory),
            "kind": plan.statement.kind.value,
            "force": force,
            "planned_at": plan.planned_at.timestamp(),
            "deadline": deadline and deadline.isoformat(),
        }
        return [common | {"partition": index} for index in range(plan.partitions)]


class ProveJobOperator(InputOperator):
    """Runs all four steps in one task, for work that cannot wait for the scheduler in between."""

    step = "prove"
    emits_proof = True

    def run_step(self, context: Context) -> dict[str, Any]:
        started = time.time()
        # From the run's start, so that a retry keeps what an earlier try has proved.
        redo_before = min(started, context["dag_run"].run_after.timestamp()) * self.is_forced
        result = self.hook.engine.finish(self.plan(context), redo_before=redo_before)
        for report in result.reports:
            report.reused = report.started_at.timestamp() < started
        self.record(*result.reports)
        return self.deliver(result, context)

"""What our operators share: the hook, cancelling, metrics, and how a failure is told."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException

from airflow_provider_cuzk import metrics, xcoms
from airflow_provider_cuzk.assets import PROOFS
from airflow_provider_cuzk.errors import CuzkError, explain
from airflow_provider_cuzk.hooks.cuzk import CuzkHook
from airflow_provider_cuzk.task_api import api_server_is_up

if TYPE_CHECKING:
    from airflow_provider_cuzk.jobs.records import Result, StepReport

_RETRY = "If no try is left, mend the cause and clear this task with its downstream tasks."
_CORRECT = "Correct that, then clear this task with its downstream tasks or submit the job again."


class CuzkOperator(BaseOperator):
    ui_color = "#d6ecff"

    step: str
    label: str | None = None
    """What the UI shows for a mapped task, as a template."""
    emits_proof = False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.proof_kind = "unknown"
        """For the metrics, as soon as it is known."""
        self.map_index_template = self.map_index_template or self.own_label
        if self.emits_proof and PROOFS not in self.outlets:
            self.outlets = [*self.outlets, PROOFS]

    @property
    def own_label(self) -> str | None:
        return self.label and f"{{% if ti.map_index >= 0 %}}{self.label}{{% endif %}}"

    @cached_property
    def hook(self) -> CuzkHook:
        return CuzkHook()

    def run_step(self, context: Context) -> Any:
        raise NotImplementedError

    def execute(self, context: Context) -> Any:
        with self.reporting(context):
            result = self.run_step(context)
            self.hook.cancellation.check()  # Airflow would call a task that returns a success.
            return result

    def on_kill(self) -> None:
        # With the server down, the signal is from a supervisor that has lost it, not from a user.
        self.hook.cancellation.request(spare_work=not api_server_is_up())

    @contextmanager
    def reporting(self, context: Context) -> Iterator[None]:
        """Makes the cause and the remedy the last thing in a failed task's log."""
        # After `expand`, the context has the template of the mapped operator, which has none.
        context["map_index_template"] = self.map_index_template
        try:
            yield
            return
        except Exception as cause:
            if not isinstance(cause, CuzkError | OSError):
                self.log.exception("This failure was not expected")
            error = explain(cause)
        error.remedy = error.remedy or (_CORRECT if error.permanent else _RETRY)
        for line in error.message, error.remedy:
            self.log.error("%s", line)
        metrics.step_failed(self.proof_kind, self.step, error)
        context["ti"].xcom_push(xcoms.FAILURE, error.to_data())
        raise (AirflowFailException if error.permanent else AirflowException)(str(error)) from None

    def record(self, *reports: "StepReport | None") -> None:
        for report in filter(None, reports):
            metrics.step_done(self.proof_kind, report)
        if state := self.hook.engine.host.ledger.peek():
            metrics.host_memory(state)

    def deliver(self, result: "Result", context: Context) -> dict[str, Any]:
        context["outlet_events"][PROOFS].extra = result.summary()
        return result.summary()

"""The alert that fires as a job's deadline nears, even while all its tasks are queued."""

import asyncio
import inspect
import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import DAG, Context

from airflow_provider_cuzk import internals, metrics
from airflow_provider_cuzk.errors import CuzkError
from airflow_provider_cuzk.hooks.cuzk import airflow_option
from airflow_provider_cuzk.utils.deadlines import ALERT_DEADLINE, deadline_text, parse_deadline

if TYPE_CHECKING:  # Airflow's stub of `airflow.sdk` leaves these out.
    from airflow.sdk.definitions.callback import AsyncCallback
    from airflow.sdk.definitions.deadline import BaseDeadlineReference, DeadlineAlert
else:
    from airflow.sdk import AsyncCallback, BaseDeadlineReference, DeadlineAlert

log = logging.getLogger(__name__)

# The scheduler runs no Jinja, so it can follow only a template that just names a value.
_PLAIN_TEMPLATE = re.compile(
    r"""\s*{{-?\s*(?P<source>params|dag_run\.conf)
    (?:\.get\(\s*['"](?P<got>[^'"]+)['"]\s*(?:,\s*(?:['"](?P<default>[^'"]*)['"]|[Nn]one)\s*)?\)
      |\[\s*['"](?P<item>[^'"]+)['"]\s*]
      |\.(?P<attribute>\w+))
    \s*-?}}\s*""",
    re.VERBOSE,
)


def deadline_alert() -> DeadlineAlert:
    """For a DAG's `deadline` argument. It follows the `deadline` in each run's conf.

    Our operators add the alert for their own `deadline`, so few DAGs need this.
    """
    return _alert(DeadlineWarningTime())


@dataclass(frozen=True, eq=False)
class DeadlineWarningTime(BaseDeadlineReference):
    """When to warn of the deadline that a run's conf has under `key`, or else of `default`."""

    required_kwargs: ClassVar[set[str]] = {"dag_id", "run_id"}

    key: str | None = "deadline"
    default: str | None = None

    def deadline(self, conf: Mapping[str, Any] | None, start: datetime) -> datetime | None:
        conf = conf or {}
        given = conf.get(self.key, self.default) if self.key else self.default
        return parse_deadline(given or conf.get(ALERT_DEADLINE), start)

    def serialize_reference(self) -> dict[str, Any]:
        return super().serialize_reference() | asdict(self)

    @classmethod
    def deserialize_reference(cls, reference_data: dict[str, Any]) -> "DeadlineWarningTime":
        return cls(**{k: v for k, v in reference_data.items() if k in ("key", "default")})

    def _evaluate_with(self, *, session: Any, dag_id: str, run_id: str) -> datetime | None:
        """Runs where the run is created, which is often the scheduler, so it must not raise."""
        try:
            (run,) = internals.DagRun.find(dag_id=dag_id, run_id=run_id, session=session)
            if (deadline := self.deadline(run.conf, run.run_after)) is None:
                return None
            lead = max(0, (deadline.timestamp() - run.run_after.timestamp()) / 2)
            with suppress(CuzkError):  # A wrong setting must not cost the alert.
                lead = min(lead, airflow_option("deadline_warning"))
            return deadline - timedelta(seconds=lead)
        except CuzkError as error:
            log.warning("The run %s of %s gets no deadline alert: %s", run_id, dag_id, error)
            return None


def arm(dag: DAG, deadline: object, params: Mapping[str, Any] | None, *, is_constant: bool) -> None:
    """Gives the DAG an alert for an operator's `deadline`, if a new run will know its value."""
    if is_constant:
        text = deadline_text(deadline)
        reference = DeadlineWarningTime(None, text) if text else None
    else:
        reference = _reference_to(deadline, params or dag.params)
    if reference and reference not in _references(dag):
        bare = DeadlineWarningTime(reference.key)  # It would fire a second time.
        others = [alert for alert in _alerts(dag) if alert.reference != bare]
        dag.deadline = [*others, _alert(reference)]


def is_armed(context: Context, deadline: datetime) -> bool:
    """Whether the task's run has an alert for this very deadline."""
    run = context["dag_run"]
    for reference in _references(context["dag"]):
        with suppress(CuzkError):
            if reference.deadline(run.conf, run.run_after) == deadline:
                return True
    return False


async def announce(context: dict[str, Any], **source: str | None) -> None:
    """The alert's callback. `source` has the fields of its `DeadlineWarningTime`."""
    run = context["dag_run"]
    if run["state"] == "success":
        return
    start = datetime.fromisoformat(run["run_after"])
    deadline = DeadlineWarningTime.deserialize_reference(source).deadline(run["conf"], start)
    assert deadline
    alert = {
        "dag_id": run["dag_id"],
        "run_id": run["dag_run_id"],
        "state": run["state"],
        "deadline": deadline.isoformat(),
        "conf": run["conf"] or {},
    }
    log.warning("%(dag_id)s %(run_id)s is %(state)s, and its deadline is %(deadline)s", alert)
    metrics.deadline_nears()
    if name := airflow_option("deadline_callback"):
        # In a thread, since a plain function would hold up every other trigger.
        result = await asyncio.to_thread(lambda: resolve_name(name)(alert))
        if inspect.isawaitable(result):
            await result


def _alert(reference: DeadlineWarningTime) -> DeadlineAlert:
    callback = AsyncCallback(announce, asdict(reference))
    return DeadlineAlert(reference, timedelta(0), callback, name="The job's deadline nears")


def _alerts(dag: DAG) -> list[DeadlineAlert]:
    return [dag.deadline] if isinstance(dag.deadline, DeadlineAlert) else list(dag.deadline or ())


def _references(dag: DAG) -> list[DeadlineWarningTime]:
    references = (alert.reference for alert in _alerts(dag))
    return [each for each in references if isinstance(each, DeadlineWarningTime)]


def _reference_to(argument: object, params: Mapping[str, Any]) -> DeadlineWarningTime | None:
    """None unless the argument just names a Param, or a key of the run's conf."""
    key, default, is_param = internals.param_name(argument), None, True
    if isinstance(argument, str) and (match := _PLAIN_TEMPLATE.fullmatch(argument)):
        key = match["got"] or match["item"] or match["attribute"]
        default, is_param = match["default"], match["source"] == "params"
    if not key:
        return None
    if is_param and key in params:
        with suppress(ValueError):  # A Param that each run must give has no default.
            default = deadline_text(params[key])
    return DeadlineWarningTime(key, default)

"""What we send to Airflow's metrics. Kind and step are in the names: plain StatsD has no tags."""

import re
import socket
from datetime import timedelta
from typing import TYPE_CHECKING

from airflow_provider_cuzk import internals
from airflow_provider_cuzk.errors import CuzkError

if TYPE_CHECKING:
    from airflow_provider_cuzk.jobs.records import StepReport
    from airflow_provider_cuzk.resources.ledger_state import State


def _name(*parts: object) -> str:
    return ".".join(re.sub(r"[^A-Za-z0-9]", "_", str(part)) for part in ("cuzk", *parts))


def step_done(kind: str, report: "StepReport") -> None:
    if report.reused:
        internals.incr(_name(kind, report.step, "reused"))
        return
    internals.timing(_name(kind, report.step, "duration"), timedelta(seconds=report.seconds))
    internals.timing(_name(kind, report.step, "wait"), timedelta(seconds=report.waited_seconds))
    for stage, seconds in report.stages.items():
        internals.timing(_name(kind, report.step, "stage", stage), timedelta(seconds=seconds))
    internals.gauge(_name(kind, report.step, "peak_bytes"), report.peak_bytes)


def step_failed(kind: str, step: str, error: CuzkError) -> None:
    internals.incr(_name(kind, step, "failures", type(error).__name__))


def host_memory(state: "State") -> None:
    figures = {
        "reserved_bytes": state.reserved_bytes,
        "cached_bytes": state.cached_bytes,
        "waiters": len(state.waiting),
    }
    for name, value in figures.items():
        internals.gauge(_name("host", socket.gethostname(), name), value)


def deadline_nears() -> None:
    internals.incr(_name("deadline_alerts"))

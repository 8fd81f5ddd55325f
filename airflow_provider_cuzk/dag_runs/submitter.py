"""Stops a submitted run once the `SubmitProofOperator` that started it no longer waits for it.

A task may start a run, but stopping one takes a login. So the run's conf names its submitter, and
the run's own tasks look after that task's state.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from airflow.sdk import Context

from airflow_provider_cuzk import internals
from airflow_provider_cuzk.dag_runs import xcoms
from airflow_provider_cuzk.engine.cancellation import Cancellation
from airflow_provider_cuzk.errors import WithdrawnError

_KEY = "submitter"
_FIELDS = "dag_id", "run_id", "task_id", "map_index"
_ENDED = "success", "failed", "skipped", "upstream_failed", "removed"
_POLL_SECONDS = 3


def submitted_by(task_instance: Any) -> dict[str, object]:
    """The entry that a submitted run has in its conf."""
    return {_KEY: {name: getattr(task_instance, name) for name in _FIELDS}}


@contextmanager
def following_the_submitter(context: Context, cancellation: Cancellation) -> Iterator[None]:
    """Cancels the task's work if its run has a submitter, and that one stops waiting."""
    run, done = context["dag_run"], threading.Event()
    submitter: Any = (run.conf or {}).get(_KEY)

    def is_abandoned() -> bool:
        with suppress(Exception):  # With the API server down, the work must go on.
            return not _waits(submitter, context["ti"])
        return False

    def withdraw() -> None:
        cancellation.withdraw(
            WithdrawnError(
                "the task {task_id} of {dag_id}, which submitted this job, "
                "no longer waits for it".format_map(submitter),
                "Clear that task, or this run, to prove the job after all.",
            )
        )

    def follow() -> None:
        while not done.wait(_POLL_SECONDS):
            if is_abandoned():
                withdraw()
                return

    if isinstance(submitter, dict) and submitter.keys() == set(_FIELDS):
        if not is_abandoned():
            threading.Thread(target=follow, daemon=True).start()
        elif not run.clear_number:  # Whoever cleared the run wants its proof.
            withdraw()
    try:
        yield
    finally:
        done.set()


def _waits(submitter: dict[str, Any], task_instance: Any) -> bool:
    dag_id, run_id, task_id, map_index = (submitter[name] for name in _FIELDS)
    found = internals.RuntimeTaskInstance.get_task_states(
        dag_id, map_index=map_index, task_ids=[task_id], run_ids=[run_id]
    )
    if all(state in _ENDED for state in found.get(run_id, {}).values()):
        return False
    # After a clear it waits for another run. Between two tries it names none.
    awaited = task_instance.xcom_pull(
        task_id, dag_id, xcoms.SUBMITTED_RUN, map_indexes=map_index, run_id=run_id
    )
    return not awaited or bool(awaited["run_id"] == task_instance.run_id)

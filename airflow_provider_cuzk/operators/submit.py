"""The operator that has a job proved by a run of the provider's own DAG."""

import hashlib
import time
from typing import Any

from airflow.sdk import Context

from airflow_provider_cuzk import xcoms
from airflow_provider_cuzk.client import UNFINISHED, Run
from airflow_provider_cuzk.errors import CuzkError
from airflow_provider_cuzk.operators.inputs import InputOperator
from airflow_provider_cuzk.task_api import TaskApi, show_label
from airflow_provider_cuzk.triggers import ProofRunTrigger, withdraw


class SubmitProofOperator(InputOperator):
    """Starts the run that proves an input, waits for it, and returns its result.

    Map it over many inputs: Airflow cannot map a `ProofTaskGroup`, which is mapped itself.
    It takes the arguments of `PlanProofOperator`, and:

    :param deferrable: Waits in the triggerer. If false, it holds an executor slot meanwhile.
    :param poll_interval: Seconds between two looks at the run.
    """

    step = "submit"

    def __init__(
        self, *, input: Any, deferrable: bool = True, poll_interval: float = 5, **kwargs: Any
    ) -> None:
        super().__init__(input=input, **kwargs)
        self.deferrable = deferrable
        self.poll_interval = poll_interval

    def run_step(self, context: Context) -> dict[str, Any]:
        started, api = time.time(), TaskApi(context["ti"])
        if context["ti"].map_index not in (None, -1) and self.map_index_template == self.own_label:
            show_label(self.shown_name)
        run = self._start(api, context)
        try:
            while not self.deferrable and api.state(run) in UNFINISHED:
                self._sleep()
            self.hook.cancellation.check()
        except BaseException as error:
            # What is no `Exception` is the execution timeout.
            if self.hook.cancellation.ends_work or not isinstance(error, Exception):
                withdraw(run, self._warn)
            raise
        if api.state(run) in UNFINISHED:
            timeout = self.execution_timeout
            give_up_at = started + timeout.total_seconds() if timeout else None
            self.defer(
                trigger=ProofRunTrigger(run.dag_id, run.run_id, self.poll_interval, give_up_at),
                method_name="execute_complete",
            )
        return api.result(run)

    def execute_complete(self, context: Context, event: dict[str, Any]) -> dict[str, Any]:
        run = Run(event["dag_id"], event["run_id"])
        self.proof_kind = run.dag_id.removeprefix("cuzk_")
        with self.reporting(context):
            if event["timed_out"]:
                withdraw(run, self._warn)
                raise CuzkError(f"the run {run.run_id} did not end within execution_timeout")
            return TaskApi(context["ti"]).result(run)

    def _start(self, api: TaskApi, context: Context) -> Run:
        from airflow_provider_cuzk.jobs.inputs import read_job
        from airflow_provider_cuzk.submission import stage

        force, deadline, ti = self.is_forced, self.due(context), context["ti"]
        store = self.hook.store
        with store.input(self.input) as readable:
            job = read_job(readable, self.flags())
        self.proof_kind = job.statement.kind
        conf = stage(store, job, force=force, deadline=deadline, job_name=self.shown_name)
        # A retry finds its run again. A clear raises `max_tries`, and so gets a run of its own:
        # the cleared try's is about to be cancelled.
        origin = ti.dag_id, ti.run_id, ti.task_id, ti.map_index, ti.max_tries, job.digest
        stem = f"submit__{hashlib.sha256(repr(origin).encode()).hexdigest()[:16]}"
        self.hook.cancellation.check()
        run = api.start(job.statement.kind.dag_id, stem, conf)
        ti.xcom_push(xcoms.SUBMITTED_RUN, vars(run) | {"name": self.shown_name})
        self.log.info("Waiting for the run %s of %s", run.run_id, run.dag_id)
        return run

    def _sleep(self) -> None:
        until = time.monotonic() + self.poll_interval
        while time.monotonic() < until:
            self.hook.cancellation.check()
            time.sleep(0.1)

    def _warn(self, line: str) -> None:
        self.log.warning("%s", line)

"""The operators of `cuzk_inbox` and `cuzk_maintenance`."""

from dataclasses import asdict
from typing import Any

from airflow.sdk import Context

from airflow_provider_cuzk.operators.base import CuzkOperator
from airflow_provider_cuzk.task_api import TaskApi


class InboxOperator(CuzkOperator):
    """Submits the inbox's new files, and puts what has ended in the outbox. Returns the counts."""

    cuzk_starts_runs = True
    step = "inbox"

    def run_step(self, context: Context) -> dict[str, int]:
        from airflow_provider_cuzk.inbox.sweep import sweep
        from airflow_provider_cuzk.launch.cancellation import Caller

        def log(line: str) -> None:
            self.log.info("%s", line)

        caller = Caller(log, log, self.hook.cancellation)
        return sweep(self.hook.settings, self.hook.store, TaskApi(context), caller)


class MaintenanceOperator(CuzkOperator):
    """Removes this host's orphaned workers, and the store's old intermediates."""

    step = "maintenance"

    def run_step(self, context: Context) -> dict[str, Any]:
        from airflow_provider_cuzk.launch.tidying import tidy

        removed = tidy(self.hook.engine.host, lambda line: self.log.info("%s", line))
        return asdict(removed)

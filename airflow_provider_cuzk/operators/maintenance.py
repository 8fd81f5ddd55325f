"""The operators of `cuzk_inbox` and `cuzk_maintenance`."""

import time
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from airflow.sdk import Context

from airflow_provider_cuzk.dag_runs.task_sdk import HAS_TRIGGERER, TaskApi
from airflow_provider_cuzk.inbox.watching import LONGEST_IDLE_SECONDS, InboxTrigger, signature
from airflow_provider_cuzk.operators.base import CuzkOperator


class InboxOperator(CuzkOperator):
    """Submits the inbox's new files, and puts what has ended in the outbox. Returns the counts."""

    cuzk_starts_runs = cuzk_may_idle = True
    step = "inbox"

    def run_step(self, context: Context) -> dict[str, int]:
        from airflow_provider_cuzk.engine.cancellation import StepContext
        from airflow_provider_cuzk.inbox.sweep import sweep

        step_context = StepContext(self.hook.cancellation)
        settings = self.hook.settings
        seen = settings.inbox and signature(settings.inbox, settings.parameter_cache)
        swept, run = (
            sweep(settings, self.hook.store, TaskApi(context), step_context),
            context["dag_run"],
        )
        may_idle = run.run_type == "scheduled" and (run.conf or {}).get(HAS_TRIGGERER)
        if seen and may_idle and not swept.counts:
            # No other run starts while this one waits, and the next is due as soon as it ends.
            trigger = InboxTrigger(
                str(settings.inbox),
                str(settings.parameter_cache),
                seen,
                [[each.dag_id, each.run_id] for each in swept.failed_runs],
                settings.inbox_interval,
                time.time() + LONGEST_IDLE_SECONDS,
            )
            timeout = timedelta(seconds=LONGEST_IDLE_SECONDS + 2 * settings.inbox_interval + 60)
            self.defer(trigger=trigger, method_name="execute_complete", timeout=timeout)
        return swept.counts

    def execute_complete(self, context: Context, event: object) -> dict[str, int]:
        return {}


class MaintenanceOperator(CuzkOperator):
    """Removes this host's orphaned runners, and the store's old intermediates."""

    step = "maintenance"

    def run_step(self, context: Context) -> dict[str, Any]:
        from airflow_provider_cuzk.engine.tidy import tidy_host

        removed = tidy_host(self.hook.engine.host)
        return asdict(removed)

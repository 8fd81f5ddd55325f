"""Removes the old runs and logs of our two housekeeping DAGs, in an Airflow that we started."""

import shutil
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from airflow_provider_cuzk.dag_runs.base import Run
from airflow_provider_cuzk.dag_runs.rest import AirflowClient
from airflow_provider_cuzk.settings import Settings

HOUSEKEEPING_DAGS = "cuzk_inbox", "cuzk_maintenance"

PRUNE_SECONDS = 3600
"""How often the stacks that we start do it."""

_LEAST_SECONDS = 3600
"""Whatever `retention` says, so that the latest failure can still be read."""


def prune_history(client: AirflowClient, settings: Settings, environment: Mapping[str, str]) -> int:
    """Returns the number of runs that it removed. `environment` is that of the Airflow."""
    usual = Path(environment.get("AIRFLOW_HOME", "~/airflow"), "logs")
    logs = Path(settings.lookup("logging", "base_log_folder") or usual).expanduser()
    oldest, count = time.time() - max(settings.retention, _LEAST_SECONDS), 0
    query = {
        "end_date_lte": datetime.fromtimestamp(max(0, oldest), UTC).isoformat(),
        "state": ["success", "failed"],
    }
    for dag_id in HOUSEKEEPING_DAGS:
        path = f"dags/{dag_id}/dagRuns"
        while runs := (client.call("GET", path, params=query) or {}).get("dag_runs"):
            for run_id in (run["dag_run_id"] for run in runs):
                # The logs first, since nothing would lead to them afterwards.
                directory = logs / f"dag_id={dag_id}" / f"run_id={run_id}"
                if directory.parent.name == f"dag_id={dag_id}":  # A run's id may be any text.
                    shutil.rmtree(directory, ignore_errors=True)
                client.call("DELETE", Run(dag_id, run_id).path)
                count += 1
    return count

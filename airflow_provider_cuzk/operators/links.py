"""The button that leads from a task to its run's Proving tab."""

from typing import Any

from airflow.sdk import BaseOperatorLink, conf

from airflow_provider_cuzk.dag_runs.base import Run

RUN_TAB = "proving-run"


class ProvingLink(BaseOperatorLink):
    @property
    def name(self) -> str:
        return "Proving"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        base = (conf.get("api", "base_url", fallback=None) or "").rstrip("/")
        return f"{base}/{Run(ti_key.dag_id, ti_key.run_id).page}/plugin/{RUN_TAB}"

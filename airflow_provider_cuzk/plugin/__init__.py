"""The Airflow plugin: the Proving page, and what the scheduler must know of our tasks."""

from functools import cached_property
from importlib import import_module
from typing import Any
from urllib.parse import quote, urlsplit

from airflow.plugins_manager import AirflowPlugin
from airflow.sdk import conf

from airflow_provider_cuzk.alerts import DeadlineWarningTime
from airflow_provider_cuzk.operators.links import RUN_TAB
from airflow_provider_cuzk.plugin import outcomes, readiness
from airflow_provider_cuzk.plugin.sqlite import OneWriteAtATime
from airflow_provider_cuzk.scheduling.priorities import RULES

PREFIX = "/cuzk"


def airflow_root() -> str:
    """The path under which Airflow is served, without a last slash."""
    return urlsplit(conf.get("api", "base_url", fallback=None) or "").path.rstrip("/")


class LazyApp:
    """Imports the `app` of a module at its first request.

    Every task loads the plugins, and must not pay for importing a web framework.
    """

    def __init__(self, module: str) -> None:
        self._module = module

    @cached_property
    def _app(self) -> Any:
        return import_module(self._module).app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        await self._app(scope, receive, send)


def _icon(colour: str) -> str:
    return "data:image/svg+xml," + quote(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" '
        f'stroke="{colour}" stroke-width="2" stroke-linecap="round" stroke-linejoin="round">'
        '<path d="M12 2 21 7v10l-9 5-9-5V7z"/><path d="m8 12 3 3 5-6"/></svg>'
    )


_VIEW = {"name": "Proving", "icon": _icon("#6b8cba"), "icon_dark_mode": _icon("#e4e4e7")}


class CuzkPlugin(AirflowPlugin):
    """Registers the page, the listeners, the weight rules and the deadline reference."""

    name = "cuzk"

    def __init__(self) -> None:
        base = airflow_root() + PREFIX
        self.deadline_references = [DeadlineWarningTime]
        self.priority_weight_strategies = list(RULES.values())
        self.listeners = [outcomes, readiness]
        app = LazyApp(f"{__name__}.routes")
        self.fastapi_apps = [{"name": "Proving", "app": app, "url_prefix": PREFIX}]
        database = conf.get("database", "sql_alchemy_conn", fallback=None) or ""
        if database.startswith("sqlite"):
            self.fastapi_root_middlewares = [{"name": "SQLite", "middleware": OneWriteAtATime}]
        self.external_views = [
            _VIEW | {"href": f"{base}/", "url_route": "proving", "nav_top_level": True},
            _VIEW
            | {
                "href": f"{base}/run?dag_id={{DAG_ID}}&run_id={{RUN_ID}}",
                "url_route": RUN_TAB,
                "destination": "dag_run",
            },
        ]

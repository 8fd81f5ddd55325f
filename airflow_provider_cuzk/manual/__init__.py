"""The plugin that serves the manual in Airflow, so that it always fits the installed version."""

from airflow.plugins_manager import AirflowPlugin

from airflow_provider_cuzk.plugin import LazyApp, airflow_root

PREFIX = "/cuzk-manual"


class ManualPlugin(AirflowPlugin):
    """Registers the manual's pages, and its entry in the Docs menu."""

    name = "cuzk_manual"

    def __init__(self) -> None:
        title = "Proving manual"
        app = LazyApp(f"{__name__}.routes")
        self.fastapi_apps = [{"name": title, "app": app, "url_prefix": PREFIX}]
        href = f"{airflow_root()}{PREFIX}/"
        self.external_views = [{"name": title, "href": href, "category": "docs"}]

"""Picks the launcher that the settings ask for."""

from airflow_provider_cuzk.errors import CuzkError, MismatchError
from airflow_provider_cuzk.launchers.base import Launcher
from airflow_provider_cuzk.launchers.process import ProcessLauncher
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.utils.logs import Log


def choose_launcher(settings: Settings, warn: Log) -> Launcher:
    if settings.launcher != "process":
        from airflow_provider_cuzk.launchers.docker import DockerLauncher  # Slow to import.

        try:
            return DockerLauncher(settings.image, settings.home)
        except CuzkError as error:
            if settings.launcher == "docker" or isinstance(error, MismatchError):
                raise
            warn(f"Using plain processes, not containers: {error}")
    return ProcessLauncher(settings.home)

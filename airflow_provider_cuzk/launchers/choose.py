"""Picks the launcher that the settings ask for."""

import logging

from airflow_provider_cuzk.errors import CuzkError, MismatchError
from airflow_provider_cuzk.launchers.base import Launcher
from airflow_provider_cuzk.launchers.process import ProcessLauncher
from airflow_provider_cuzk.settings import Settings

log = logging.getLogger(__name__)


def choose_launcher(settings: Settings) -> Launcher:
    if settings.launcher != "process":
        from airflow_provider_cuzk.launchers.docker import DockerLauncher  # Slow to import.

        try:
            return DockerLauncher(settings.image, settings.home)
        except CuzkError as error:
            if settings.launcher == "docker" or isinstance(error, MismatchError):
                raise
            log.warning("Using plain processes, not containers: %s", error)
    return ProcessLauncher(settings.home)

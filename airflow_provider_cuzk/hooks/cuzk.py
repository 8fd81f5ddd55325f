"""The hook through which tasks reach the prover."""

from functools import cached_property
from typing import TYPE_CHECKING

from airflow.sdk import BaseHook, conf

from airflow_provider_cuzk.launch.cancellation import Cancellation
from airflow_provider_cuzk.settings import Settings

if TYPE_CHECKING:
    from airflow_provider_cuzk.launch.engine import Engine


def airflow_settings() -> Settings:
    return Settings.read(lambda section, key: conf.get(section, key, fallback=None))


class CuzkHook(BaseHook):
    """Reads the `[cuzk]` settings and gives the engine that runs the steps on this worker.

    It needs no connection. Making one contacts nothing and loads no numerical code.
    """

    hook_name = "cuzk"

    @cached_property
    def settings(self) -> Settings:
        return airflow_settings()

    @cached_property
    def cancellation(self) -> Cancellation:
        """Apart from the engine, which a signal handler must not have to import."""
        return Cancellation()

    @cached_property
    def engine(self) -> "Engine":
        from airflow_provider_cuzk.launch.engine import Engine

        return Engine(
            self.settings,
            log=lambda line: self.log.info("%s", line),
            warn=lambda line: self.log.warning("%s", line),
            cancellation=self.cancellation,
        )

    def get_conn(self) -> "Engine":
        return self.engine

    def read_proof(self, job: str) -> bytes:
        """The bytes for the chain, given a finished job's id or URI."""
        return self.engine.files(job).read_proof()

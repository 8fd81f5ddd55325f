"""What our operators share: the hook, cancelling, and which failures are retried."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException

from airflow_provider_cuzk.errors import CuzkError, explain
from airflow_provider_cuzk.hooks.cuzk import CuzkHook

if TYPE_CHECKING:
    from airflow_provider_cuzk.launch.engine import Engine


class CuzkOperator(BaseOperator):
    ui_color = "#d6ecff"

    @cached_property
    def hook(self) -> CuzkHook:
        return CuzkHook()

    def run_step(self, engine: "Engine", context: Context) -> Any:
        raise NotImplementedError

    def execute(self, context: Context) -> Any:
        try:
            return self.run_step(self.hook.engine, context)
        except (CuzkError, OSError) as cause:
            error = explain(cause)
        # `submit --wait` reads the cause from here.
        context["ti"].xcom_push("failure", error.to_data())
        self.log.error("%s", error)
        raise (AirflowFailException if error.permanent else AirflowException)(str(error))

    def on_kill(self) -> None:
        self.hook.engine.cancel()

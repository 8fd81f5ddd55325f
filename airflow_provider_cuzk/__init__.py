"""Filecoin Groth16 proofs as Apache Airflow DAG runs."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

__all__ = [
    "PROOFS",
    "AssembleProofOperator",
    "CuzkHook",
    "InboxOperator",
    "MaintenanceOperator",
    "PlanProofOperator",
    "ProofTaskGroup",
    "ProveJobOperator",
    "ProveOperator",
    "SubmitProofOperator",
    "SynthesizeOperator",
    "arguments_from_params",
    "deadline_alert",
    "proof_params",
    "task_defaults",
]

# Lazy, because the worker image has no Airflow, and provider discovery imports this early.
_MODULES = {
    "AssembleProofOperator": "operators",
    "CuzkHook": "hooks.cuzk",
    "InboxOperator": "operators",
    "MaintenanceOperator": "operators",
    "PROOFS": "operators.base",
    "PlanProofOperator": "operators",
    "ProofTaskGroup": "task_groups",
    "ProveJobOperator": "operators",
    "ProveOperator": "operators",
    "SubmitProofOperator": "operators",
    "SynthesizeOperator": "operators",
    "arguments_from_params": "task_groups",
    "deadline_alert": "alerts",
    "proof_params": "task_groups",
    "task_defaults": "operators.defaults",
}

if TYPE_CHECKING:
    from airflow_provider_cuzk.alerts import deadline_alert
    from airflow_provider_cuzk.hooks.cuzk import CuzkHook
    from airflow_provider_cuzk.operators import (
        AssembleProofOperator,
        InboxOperator,
        MaintenanceOperator,
        PlanProofOperator,
        ProveJobOperator,
        ProveOperator,
        SubmitProofOperator,
        SynthesizeOperator,
    )
    from airflow_provider_cuzk.operators.base import PROOFS
    from airflow_provider_cuzk.operators.defaults import task_defaults
    from airflow_provider_cuzk.task_groups import (
        ProofTaskGroup,
        arguments_from_params,
        proof_params,
    )


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

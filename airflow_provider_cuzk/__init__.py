"""Filecoin Groth16 proofs as Apache Airflow DAG runs."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Lazy, because the worker image has no Airflow, and provider discovery imports this early.
_MODULES = {
    "AssembleProofOperator": "operators",
    "CuzkHook": "hooks.cuzk",
    "InboxOperator": "operators",
    "MaintenanceOperator": "operators",
    "PROOFS": "assets",
    "PlanProofOperator": "operators",
    "ProofTaskGroup": "task_groups",
    "ProveJobOperator": "operators",
    "ProveOperator": "operators",
    "SubmitProofOperator": "operators",
    "SynthesizeOperator": "operators",
    "arguments_from_params": "params",
    "deadline_alert": "alerts",
    "proof_params": "params",
    "task_defaults": "task_groups",
}

if TYPE_CHECKING:
    from airflow_provider_cuzk.alerts import deadline_alert as deadline_alert
    from airflow_provider_cuzk.assets import PROOFS as PROOFS
    from airflow_provider_cuzk.hooks.cuzk import CuzkHook as CuzkHook
    from airflow_provider_cuzk.operators import AssembleProofOperator as AssembleProofOperator
    from airflow_provider_cuzk.operators import InboxOperator as InboxOperator
    from airflow_provider_cuzk.operators import MaintenanceOperator as MaintenanceOperator
    from airflow_provider_cuzk.operators import PlanProofOperator as PlanProofOperator
    from airflow_provider_cuzk.operators import ProveJobOperator as ProveJobOperator
    from airflow_provider_cuzk.operators import ProveOperator as ProveOperator
    from airflow_provider_cuzk.operators import SubmitProofOperator as SubmitProofOperator
    from airflow_provider_cuzk.operators import SynthesizeOperator as SynthesizeOperator
    from airflow_provider_cuzk.params import arguments_from_params as arguments_from_params
    from airflow_provider_cuzk.params import proof_params as proof_params
    from airflow_provider_cuzk.task_groups import ProofTaskGroup as ProofTaskGroup
    from airflow_provider_cuzk.task_groups import task_defaults as task_defaults


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

"""An operator for each step, and one for a whole job."""

from airflow_provider_cuzk.operators.inputs import PlanProofOperator, ProveJobOperator
from airflow_provider_cuzk.operators.steps import (
    AssembleProofOperator,
    ProveOperator,
    SynthesizeOperator,
)

__all__ = [
    "AssembleProofOperator",
    "PlanProofOperator",
    "ProveJobOperator",
    "ProveOperator",
    "SynthesizeOperator",
]

"""The asset that every verified proof updates."""

from airflow.sdk import Asset

PROOFS = Asset(name="cuzk_proofs", uri="x-cuzk://proofs")
"""Each event's `extra` is the result, as `AssembleProofOperator` returns it."""

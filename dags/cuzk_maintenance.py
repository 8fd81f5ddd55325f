"""Removes orphaned containers, and intermediates that are past their retention."""

from airflow.sdk import DAG

from airflow_provider_cuzk import MaintenanceOperator
from airflow_provider_cuzk.hooks.cuzk import airflow_queues

with DAG(
    "cuzk_maintenance",
    description=__doc__,
    schedule="17 * * * *",
    catchup=False,
    max_active_runs=1,
    is_paused_upon_creation=False,
    tags={"cuzk"},
) as dag:
    MaintenanceOperator(task_id="tidy", retries=0, queue=airflow_queues().general)

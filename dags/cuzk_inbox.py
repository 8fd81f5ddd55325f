"""Proves each new file in the inbox, and puts its proof or its refusal in the outbox."""

from datetime import timedelta

from airflow.sdk import DAG

from airflow_provider_cuzk import CuzkHook, InboxOperator
from airflow_provider_cuzk.hooks.cuzk import airflow_queues

settings = CuzkHook().settings

with DAG(
    "cuzk_inbox",
    description=__doc__,
    schedule=timedelta(seconds=settings.inbox_interval) if settings.inbox else None,
    catchup=False,
    max_active_runs=1,
    is_paused_upon_creation=False,
    tags={"cuzk"},
) as dag:
    InboxOperator(task_id="sweep", retries=0, queue=airflow_queues().general)

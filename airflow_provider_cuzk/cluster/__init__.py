"""Airflow with the Celery executor: a host's workers, and the whole stack under Compose."""

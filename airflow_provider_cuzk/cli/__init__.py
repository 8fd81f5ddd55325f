"""The `airflow-cuzk` command."""

"""Where and when Airflow runs our tasks: pools, queues and priorities."""

"""Sets up and checks what runs our DAGs: images, Compose, a standalone Airflow, workers."""

"""An Airflow that we start and stop ourselves: for the demo, `standalone` and the benchmarks."""

"""Starts and follows runs of the proof DAGs, from inside a task or through the REST API."""

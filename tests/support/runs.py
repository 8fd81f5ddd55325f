"""Looks at DAG runs, and clears their tasks, through the REST API."""

from airflow_provider_cuzk.client import Run


def tries(client, run):
    return {str(task): task.try_number for task in client.tasks(run)}


def states(client, run):
    return {str(task): task.state for task in client.tasks(run)}


def log_of(client, run, task_id, map_index=-1, try_number=1):
    path = f"{run.path}/taskInstances/{task_id}/logs/{try_number}"
    reply = client.call("GET", path, params={"map_index": map_index, "full_content": True})
    return [str(entry.get("event")) for entry in reply["content"]] if reply else []


def clear(client, run, task_id, map_index, *, downstream=True):
    body = {
        "dag_run_id": run.run_id,
        "task_ids": [[task_id, map_index] if map_index >= 0 else task_id],
        "include_downstream": downstream,
        "dry_run": False,
        "only_failed": False,
    }
    client.call("POST", f"dags/{run.dag_id}/clearTaskInstances", json=body)


def mark_failed(client, run, task_id, map_index=-1):
    path = f"{run.path}/taskInstances/{task_id}" + (f"/{map_index}" if map_index >= 0 else "")
    client.call("PATCH", path, json={"new_state": "failed"})


def runs_of(client, dag_id, pattern):
    reply = client.call("GET", f"dags/{dag_id}/dagRuns", params={"run_id_pattern": pattern})
    return [Run(dag_id, each["dag_run_id"]) for each in reply["dag_runs"]]

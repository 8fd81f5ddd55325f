"""Looks at DAG runs, and clears their tasks, through the REST API."""


def tries(client, run):
    return {str(task): task.try_number for task in client.tasks(run)}


def states(client, run):
    return {str(task): task.state for task in client.tasks(run)}


def log_of(client, run, task_id, map_index=-1, try_number=1):
    path = f"{run.path}/taskInstances/{task_id}/logs/{try_number}"
    reply = client.call("GET", path, params={"map_index": map_index, "full_content": True})
    return [str(entry.get("event")) for entry in reply["content"]]


def clear(client, run, task_id, map_index, *, downstream=True):
    body = {
        "dag_run_id": run.run_id,
        "task_ids": [[task_id, map_index]],
        "include_downstream": downstream,
        "dry_run": False,
        "only_failed": False,
    }
    client.call("POST", f"dags/{run.dag_id}/clearTaskInstances", json=body)

"""Looks at DAG runs, and clears their tasks, through the REST API."""

import httpx
import sqlalchemy

from airflow_provider_cuzk.dag_runs.base import Run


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


def mark_run_failed(client, run):
    client.call("PATCH", run.path, json={"state": "failed"})


def clear_run(client, run, *, only_failed):
    client.call("POST", f"{run.path}/clear", json={"dry_run": False, "only_failed": only_failed})


def task_instances(client, run):
    return list(client._pages(f"{run.path}/taskInstances", "task_instances"))


def alert_times(airflow, run):
    """When its deadline alerts are due. The REST API does not say."""
    engine = sqlalchemy.create_engine(airflow.settings.lookup("database", "sql_alchemy_conn"))
    query = sqlalchemy.text(
        "SELECT deadline_time FROM deadline JOIN dag_run ON dagrun_id = dag_run.id "
        "WHERE dag_run.dag_id = :dag_id AND run_id = :run_id"
    )
    try:
        with engine.connect() as connection:
            return list(connection.scalars(query, vars(run)))
    finally:
        engine.dispose()


def page(airflow, route, run, **query):
    """One of the Proving page's routes, as the admin sees it."""
    with httpx.Client(base_url=airflow.url, trust_env=False, timeout=60) as http:
        login = http.post("/auth/token", json={"username": "admin", "password": airflow.password})
        headers = {"Authorization": f"Bearer {login.json()['access_token']}"}
        return http.get(f"/cuzk/{route}", params=vars(run) | query, headers=headers)


def runs_of(client, dag_id, pattern):
    reply = client.call("GET", f"dags/{dag_id}/dagRuns", params={"run_id_pattern": pattern})
    return [Run(dag_id, each["dag_run_id"]) for each in reply["dag_runs"]]

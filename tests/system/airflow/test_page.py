"""The Proving page's routes, and who may use them."""

import html
import json
import re
from datetime import UTC, datetime

import httpx
import pytest

from airflow_provider_cuzk.dag_runs.submit import await_result, stage, submit_job
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.proof_types import default_type
from airflow_provider_cuzk.jobs.job import sample_job
from tests.support import cluster, material, runs


@pytest.fixture(scope="module")
def proved(airflow):
    """Sectors 70 and 72 of f04321."""
    material.parameters("window-post")
    job = sample_job(default_type(Kind.WINDOW_POST, "2KiB"), miner=4321, first_sector=70, sectors=3)
    fields = job.statement.model_dump(mode="json")
    job = type(job).build(job.statement.proof_type, fields, job.vanilla[::2])
    run = submit_job(airflow.client, airflow.host.store, job, job_name="two sectors")
    return run, await_result(airflow.client, run)["job_id"]


@pytest.fixture
def as_user(airflow, passwords):
    def log_in(name):
        http = httpx.Client(base_url=airflow.url, trust_env=False, timeout=60)
        reply = http.post("/auth/token", json={"username": name, "password": passwords[name]})
        http.headers["Authorization"] = f"Bearer {reply.json()['access_token']}"
        return http

    return log_in


def test_every_route_wants_a_login(airflow, proved, as_user):
    from airflow_provider_cuzk.plugin.routes import app

    run, job_id = proved
    query = vars(run) | {"job": job_id}
    assert len(app.routes) >= 5
    for route in app.routes:
        assert route.methods == {"GET"}
        url = f"{airflow.url}/cuzk{route.path}"
        for given in {}, query:
            assert httpx.get(url, params=given, trust_env=False).status_code == 401
        assert as_user("watcher").get(url, params=query).status_code == 200


def test_the_manual_wants_a_login_and_serves_only_its_own_files(airflow, as_user):
    base, watcher = f"{airflow.url}/cuzk-manual/", as_user("watcher")
    for path in "", "docs/index.md", "docs/images/run.png", "errors.py":
        assert httpx.get(base + path, trust_env=False).status_code == 401
    assert "Getting started" in watcher.get(base, follow_redirects=True).text
    for path in "errors.py", "docs", "docs/%2E%2E/errors.py", "docs/hooks/references.py":
        assert watcher.get(base + path).status_code == 404


@pytest.mark.parametrize(
    ("query", "is_found"),
    [
        ({"miner": "t04321"}, True),
        ({"miner": " 4321 ", "sector": "72"}, True),
        ({"sector": "71"}, False),
        ({"miner": "f04322", "sector": "70"}, False),
        ({"miner": "4321", "before": 1}, False),
        ({"name": "O SECT", "kind": "window_post", "state": "success"}, True),
        ({"name": "two_sectors"}, False),
        ({"miner": "4321", "kind": "porep"}, False),
        ({"miner": "4321", "state": "failed"}, False),
    ],
)
def test_jobs_are_found_by_each_filter(proved, as_user, query, is_found):
    page = as_user("watcher").get("/cuzk/", params=query).text
    assert ("two sectors" in page, "No job found" in page) == (is_found, not is_found)


def listed(airflow, **query):
    return airflow.client.ask_page("jobs", **query)["jobs"]


def test_a_job_is_known_and_found_before_it_is_planned(airflow):
    material.parameters("winning-post")
    job = sample_job(default_type(Kind.WINNING_POST, "2KiB"), miner=4400, first_sector=9)
    cluster.set_paused(airflow, "cuzk_winning_post", True)
    try:
        conf = stage(airflow.host.store, job, deadline=datetime(2099, 1, 1, tzinfo=UTC))
        run = airflow.client.trigger("cuzk_winning_post", conf)
        (before,) = listed(airflow, miner="4400", sector="9", state="queued")
    finally:
        cluster.set_paused(airflow, "cuzk_winning_post", False)
    job_id = await_result(airflow.client, run)["job_id"]
    (after,) = listed(airflow, name=job_id[:8])
    keys = "miner", "first_sector", "kind", "partitions", "deadline", "run"
    assert [before[key] for key in keys] == [after[key] for key in keys]
    assert (before["deadline"], before["proved"], after["proved"]) == ("2099-01-01T00:00:00Z", 0, 1)


def test_the_jobs_of_subclassed_operators_are_shown(airflow, subject):
    job = subject(2)
    airflow.await_dag("subclassed")
    run = airflow.client.trigger("subclassed", {"input": str(job.source)})
    assert airflow.client.wait(run) == "success", airflow.client.failure(run)
    found = listed(airflow, name=job.files.id)
    assert [(each["state"], each["proved"]) for each in found] == [("success", 2)] * 2
    page = runs.page(airflow, "run", run).text
    assert all(f"The tries of {lane}" in page for lane in ("first", "partition 1", "last", "whole"))


def test_a_bad_search_says_why(as_user):
    page = as_user("watcher").get("/cuzk/", params={"miner": '"><script>'}).text
    assert 'class="problem">' in page
    assert "<script>" not in page


def test_tasks_link_to_the_page(airflow, proved):
    run, _ = proved
    links = airflow.client.call("GET", f"{run.path}/taskInstances/proof.plan/links")["extra_links"]
    assert links == {"Proving": f"{airflow.client.page(run)}/plugin/proving-run"}


def test_no_stale_or_damaged_proof_is_served_and_a_viewer_cannot_retry(airflow, proved, as_user):
    (run, job_id), admin, client = proved, as_user("admin"), airflow.client
    query, stored = (
        vars(run) | {"job": job_id},
        airflow.settings.store / "jobs" / job_id / "proof.bin",
    )
    assert admin.get("/cuzk/proof", params=query).content == stored.read_bytes()
    assert admin.get("/cuzk/proof", params=query | {"job": "../.."}).status_code == 404
    stored.write_bytes(material.flipped(stored.read_bytes(), 3))
    assert "is missing or damaged" in admin.get("/cuzk/proof", params=query).text

    runs.mark_failed(client, run, "proof.assemble")
    assert client.xcom(run, "proof.assemble")["verified"]
    assert admin.get("/cuzk/proof", params=query).status_code == 404
    page = admin.get("/cuzk/run", params=query).text
    url, body = re.search(r"""data-clear="(.*?)" data-body='(.*?)'""", page).groups()
    assert "Download proof" not in page
    assert "data-clear=" not in as_user("watcher").get("/cuzk/run", params=query).text
    assert as_user("watcher").post(url, json=json.loads(html.unescape(body))).status_code == 403
    assert runs.states(client, run)["proof.assemble"] == "failed"
    admin.post(url, json=json.loads(body)).raise_for_status()
    await_result(client, run)
    assert admin.get("/cuzk/proof", params=query).content == stored.read_bytes()

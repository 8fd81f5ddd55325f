"""How Airflow's queue and those of the gateways become one."""

import os
import time
from functools import partial

import pytest

from airflow_provider_cuzk.monitoring.queue import (
    Queue,
    is_proved_since,
    merged,
    publish,
    published,
)
from airflow_provider_cuzk.storage.directory import Store
from tests.support.situations import job

ID = "a" * 32


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def states(store, airflow, *gateways, is_current=True):
    is_proved = partial(is_proved_since, store)
    jobs = merged(Queue(jobs=airflow), gateways, is_proved, is_current=is_current).jobs
    return [(each.state, each.is_express) for each in jobs]


def test_a_damaged_queue_hides_no_other(store):
    for name in "sound", "damaged":
        publish(store, name, queue := Queue(jobs=[job()]))
    next(store.root.rglob("damaged.*")).write_text("{")
    assert {name: len(each.jobs) for name, each in published(store).items()} == {"sound": 1}
    assert queue.count("window-post") == 1


def test_a_gateway_stands_for_the_run_that_it_has_overtaken(store):
    express = Queue(jobs=[job(job_id=ID, state="running", is_express=True)])
    assert states(store, [job(job_id=ID)], express) == [("running", True)]


def test_the_jobs_of_a_silent_gateway_have_failed_unless_a_run_has_them(store):
    silent = Queue(written_at=0, jobs=[job(job_id=ID, state="running", is_express=True)])
    assert states(store, [], silent) == [("failed", True)]
    assert states(store, [job(job_id=ID)], silent) == [("queued", False)]


def test_a_failure_is_over_once_the_job_is_submitted_again(store):
    assert states(store, [job(job_id=ID, state="failed"), job(job_id=ID)]) == [("queued", False)]


def test_a_failure_is_over_once_the_job_is_proved(store):
    failed, result = job(job_id=ID, state="failed", age=100), store.job(ID).result
    result.parent.mkdir(parents=True)
    result.touch()
    assert states(store, [failed]) == []
    os.utime(result, (0, time.time() - 200))
    assert states(store, [failed]) == [("failed", False)]


def test_a_queued_post_that_is_proved_by_hand_leaves_the_copy_of_airflows_queue(store):
    queued, result = job(job_id=ID, age=100), store.job(ID).result
    result.parent.mkdir(parents=True)
    result.touch()
    assert states(store, [queued], is_current=False) == []


def test_one_gateways_failure_does_not_hide_anothers_attempt(store):
    queues = [Queue(jobs=[job(job_id=ID, state=state)]) for state in ("running", "failed")]
    assert states(store, [], *queues) == states(store, [], *queues[::-1]) == [("running", False)]

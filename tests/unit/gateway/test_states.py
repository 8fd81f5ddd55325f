import json
from datetime import UTC, datetime, timedelta
from functools import reduce
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_provider_cuzk.gateway.states import (
    EXPRESS_PAUSE,
    OPEN,
    Adopted,
    Ended,
    HandedBack,
    OrderRecord,
    Reconciled,
    Requested,
    RunStarted,
    State,
    WentExpress,
    apply,
)

NEW = OrderRecord(job_id="a" * 32, kind="porep", input=Path("/store/job.json"), owner="first")
NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)

PATHS = {
    State.WAITING: [],
    State.IN_AIRFLOW: [RunStarted("run")],
    State.EXPRESS: [WentExpress()],
    State.ENDED: [Ended("cancelled")],
    State.RECONCILED: [Ended("cancelled"), Reconciled(None)],
}

# The state that each event leads to, from each state in the order above. "-" changes nothing.
TABLE = [
    (Requested("id"), "WAITING IN_AIRFLOW EXPRESS ENDED RECONCILED"),
    (Adopted("second"), "WAITING IN_AIRFLOW EXPRESS ENDED -"),
    (RunStarted("other"), "IN_AIRFLOW - EXPRESS ENDED ENDED"),
    (WentExpress(), "EXPRESS EXPRESS - - -"),
    (HandedBack(), "- - WAITING - -"),
    (Ended("completed"), "ENDED ENDED ENDED - -"),
    (Reconciled(None), "- - - RECONCILED -"),
]

EVENTS = st.lists(
    st.sampled_from([event for event, _ in TABLE] + [Ended("failed", "why"), Reconciled("other")]),
    max_size=12,
)


def after(*events):
    return reduce(apply, events, NEW)


@pytest.mark.parametrize(("event", "expected"), TABLE, ids=[type(e).__name__ for e, _ in TABLE])
def test_every_transition(event, expected):
    found = []
    for state, path in PATHS.items():
        before = after(*path)
        assert before.state is state
        changed = apply(before, event)
        found.append("-" if changed == before else changed.state.name)
    assert found == expected.split()


@given(EVENTS)
def test_the_first_outcome_and_the_first_run_stand(events):
    record = after(*events)
    ends = [event for event in events if isinstance(event, Ended)]
    assert (record.state in OPEN) == (not ends)
    assert record.outcome == (ends[0].outcome if ends else None)
    assert record.run_id == next((e.run_id for e in events if isinstance(e, RunStarted)), None)
    assert OrderRecord.model_validate_json(record.model_dump_json()) == record


def test_a_run_that_starts_during_a_cancel_is_not_forgotten():
    record = after(Ended("cancelled"), RunStarted("late"), Reconciled(None))
    assert record.state is State.ENDED
    assert apply(record, Reconciled("late")).state is State.RECONCILED


def test_airflow_gets_its_turn_after_the_express_path_has_failed():
    record = after(RunStarted("run"), WentExpress(NOON), HandedBack(NOON))
    waits = timedelta(seconds=1), EXPRESS_PAUSE, -timedelta(hours=1)
    states = [apply(record, WentExpress(NOON + wait)).state for wait in waits]
    assert states == [State.IN_AIRFLOW, State.EXPRESS, State.EXPRESS]
    assert apply(apply(record, Adopted("second")), WentExpress(NOON)).state is State.EXPRESS


def test_request_ids_are_bounded_and_not_repeated():
    record = after(*map(Requested, ["", *map(str, range(20)), "19", "x" * 999]))
    assert record.request_ids == [*map(str, range(5, 20)), "x" * 200]


def test_the_file_has_the_keys_of_version_1():
    stored = json.loads(after(Ended("failed", "why"), Reconciled(None)).model_dump_json())
    assert (stored["version"], stored["ending"], stored["settled"]) == (1, "failed", True)

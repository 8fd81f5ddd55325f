import json

from airflow_provider_cuzk.resources.ledger_state import CachedFile, State
from tests.support.entries import entry


def test_an_earlier_release_that_shares_the_ledger_finds_its_keys():
    cached = {"file": CachedFile(bytes=1, last_used=0, priority=1)}
    state = State(entries={"id": entry(1, priority=2)}, cached=cached)
    stored = json.loads(state.model_dump_json())
    assert (stored["entries"]["id"]["urgency"], stored["cached"]["file"]["urgency"]) == (2, 1)
    assert State.model_validate(stored) == state

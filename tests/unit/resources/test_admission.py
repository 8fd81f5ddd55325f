from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_provider_cuzk.resources.admission import admit, release
from airflow_provider_cuzk.resources.ledger_state import Rules, State
from tests.support.entries import entry

EIGHT = {f"cpu{index}": 2 for index in range(8)}


class Dispatcher:
    def __init__(self):
        self.state, self.now, self.evicted, self.out_of_use = State(), 1000.0, [], {}
        self.available = None

    def ask(self, size, **fields):
        asked = entry(size, **fields)
        self.state.entries[asked.id] = asked
        self.wait(0)
        return asked

    def prove(self, size=1, pipelines=None, **fields):
        return self.ask(size, step="prove", pipelines=pipelines or {"gpu0": 2}, **fields)

    def end(self, *entries):
        for each in entries:
            release(self.state, each.id, self.now)
        self.wait(0)

    def wait(self, seconds):
        self.now += seconds
        self.evicted += admit(self.state, self.now, self.out_of_use, self.available)


@pytest.fixture
def host():
    return Dispatcher()


def test_urgent_work_goes_first_and_then_the_oldest_job(host):
    running = host.ask(100)
    asked = [
        host.ask(100, priority=u, since=s) for u, s in [(0, 5), (0, 2), (1, 9), (2, 10), (1, 7)]
    ]
    order = []
    for _ in asked:
        host.end(running)
        host.wait(16)
        (running,) = host.state.granted
        order.append((running.priority, running.since))
    assert order == [(2, 10), (1, 7), (1, 9), (0, 2), (0, 5)]


def test_small_work_cannot_starve_large(host):
    first, large, small = host.ask(30), host.ask(90), host.ask(10)
    assert "needs 90B, and 70B is free" in large.waits_for
    assert "behind" in small.waits_for
    host.end(first)
    assert large.granted_at


def test_plans_pass_a_waiter_until_they_alone_are_in_its_way(host):
    first, large, plan = host.ask(30), host.ask(95), host.ask(10, step="plan")
    assert plan.granted_at
    host.end(first)
    assert not host.ask(10, step="plan").granted_at
    host.end(plan)
    assert large.granted_at


def test_capacity_held_back_for_post(host):
    rules = Rules(capacity=100, post_reserve=30)
    assert host.ask(60, rules=rules).granted_at
    assert not host.ask(20, rules=rules).granted_at
    assert host.ask(40, priority=1, rules=rules).granted_at


def test_post_never_waits_for_a_pipeline_that_sealing_holds(host):
    sealing = [host.prove() for _ in range(3)]
    assert sealing[2].waits_for == "a free pipeline on gpu0"
    assert host.prove(priority=1).granted_at
    assert not host.prove(priority=1).granted_at
    assert host.prove(priority=2).granted_at


def test_under_a_tight_budget_post_waits_for_sealing_only_once(host):
    running, queued = host.prove(90), host.prove(90)
    plan = host.ask(20, step="plan", priority=1)
    host.end(running)
    host.end(plan)
    for step in "synthesize", "prove", "assemble":
        host.wait(5)
        assert queued.waits_for == "memory, which a PoSt in progress needs"
        own = host.ask(60, step=step, priority=1)
        assert own.granted_at
        host.end(own)
    assert queued.granted_at


def test_a_post_that_stops_halfway_lets_sealing_go_on(host):
    running, queued, plan = host.prove(90), host.prove(90), host.ask(20, step="plan", priority=1)
    host.end(running)
    host.end(plan)
    host.wait(16)
    assert queued.granted_at


def test_post_takes_the_room_of_any_idle_file(host):
    host.end(host.prove(priority=2, resident={"winning": 10}))
    host.ask(60)
    assert host.prove(38, priority=1).granted_at


def test_eight_devices_are_used_evenly(host):
    one_by_one = Counter()
    for _ in range(24):
        only = host.prove(pipelines=EIGHT)
        one_by_one[only.device] += 1
        host.end(only)
    assert one_by_one == dict.fromkeys(EIGHT, 3)
    assert len({host.prove(pipelines=EIGHT).device for _ in range(8)}) == 8
    more = [host.prove(pipelines=EIGHT).device for _ in range(9)]
    assert set(more[:8]) == set(EIGHT)
    assert more[8] is None


def test_a_device_out_of_use_gets_nothing(host):
    host.out_of_use["gpu0"] = "drained"
    waiting = host.prove()
    assert waiting.waits_for == "a device: gpu0 is drained"
    assert host.prove(pipelines={"gpu0": 2, "gpu1": 2}).device == "gpu1"
    host.out_of_use.clear()
    host.wait(0)
    assert waiting.device == "gpu0"


def test_a_file_counts_once_and_stays_while_in_use(host):
    users = [host.prove(10, resident={"a": 60}) for _ in range(2)]
    assert host.state.used_bytes == 80
    other = host.prove(10, priority=2, resident={"b": 60})
    host.wait(10_000)
    host.end(users[0])
    assert (other.granted_at, host.evicted) == (None, [])
    host.end(users[1])
    assert host.evicted == ["a"]


def test_the_least_recently_used_file_goes_once_it_has_been_idle_long_enough(host):
    for name in "aba":
        host.end(host.prove(resident={name: 40}))
        host.wait(10)
    host.ask(1)
    waiting = host.prove(resident={"c": 40})
    host.wait(279)
    assert "eviction_min_idle keeps 80B" in waiting.waits_for
    host.wait(11)
    assert waiting.granted_at
    assert host.evicted == ["b"]


def test_a_file_goes_sooner_if_work_would_stall(host):
    host.end(host.prove(resident={"a": 60}))
    assert host.prove(resident={"b": 60}).granted_at


def test_sealing_does_not_take_the_srs_between_two_partitions_of_a_post(host):
    host.end(host.prove(priority=1, resident={"post": 60}))
    sealing = host.prove(resident={"porep": 60})
    host.wait(5)
    assert not sealing.granted_at
    host.wait(15)
    assert sealing.granted_at


def test_synthesis_runs_only_so_far_ahead(host):
    for name in "ab":
        host.end(host.ask(1, witness=name))
    third = host.ask(1, witness="c")
    assert "proving to catch up" in third.waits_for
    host.prove(witness="a")
    host.wait(0)
    assert third.granted_at


def test_witnesses_of_stopped_runs_do_not_hold_synthesis_back_for_ever(host):
    for name in "ab":
        host.end(host.ask(1, witness=name))
    third = host.ask(1, witness="c")
    host.prove(priority=1)
    host.wait(31)
    assert third.granted_at


FILES = {"a": 35, "b": 25, "c": 10}
ASKS = st.tuples(
    st.sampled_from(["plan", "synthesize", "prove"]),
    st.integers(1, 40),
    st.integers(0, 2),
    st.sets(st.sampled_from(sorted(FILES)), max_size=2),
)


@given(st.lists(ASKS | st.integers(0, 99) | st.floats(0, 400), min_size=30, max_size=90))
def test_any_history_stays_in_budget_and_ends(events):
    """A tuple asks, a whole number kills a holder or a waiter, and a float lets time pass."""
    host = Dispatcher()
    rules = Rules(capacity=120, post_reserve=20, eviction_min_idle=300, lookahead=2)
    devices = {"cpu0": 1, "cpu1": 2}
    for number, event in enumerate(events):
        if isinstance(event, tuple):
            step, size, priority, files = event
            fields = {} if step == "plan" or priority else {"witness": f"w{number % 5}"}
            if step == "prove":
                fields |= {"pipelines": devices, "resident": {name: FILES[name] for name in files}}
            host.ask(size, step=step, priority=priority, rules=rules, **fields)
        elif isinstance(event, float):
            host.wait(event)
        elif entries := list(host.state.entries.values()):
            host.end(entries[event % len(entries)])
        assert host.state.used_bytes <= rules.capacity
        assert host.state.files_in_use <= host.state.cached.keys()
        for device, pipelines in devices.items():
            there = [each.priority for each in host.state.granted if each.device == device]
            assert there.count(max(there, default=0)) <= pipelines
    while host.state.entries:
        host.wait(31)
        assert host.state.granted, "deadlock"
        host.end(*host.state.granted)
    assert host.state.used_bytes == host.state.cached_bytes


def test_sealing_waits_for_memory_that_other_programs_hold_and_post_does_not(host):
    host.available = 30
    first, second = host.ask(20), host.ask(20)
    post, plan = host.ask(40, priority=1), host.ask(35, step="plan")
    assert all(each.granted_at for each in (first, post, plan))
    host.end(post, plan)
    assert "other programs hold" in second.waits_for
    host.wait(31)  # By now the first has its memory, which `available` has left out.
    assert second.granted_at


def test_the_automatic_reserve_is_kept_even_from_a_window_post(host):
    rules = Rules(capacity=100, winning_reserve=30)
    fillers = [host.ask(35, priority=priority, rules=rules) for priority in (0, 1, 1)]
    assert [bool(each.granted_at) for each in fillers] == [True, True, False]
    assert host.ask(30, priority=2, rules=rules).granted_at


def test_only_a_post_tries_a_faulty_device_and_nothing_a_drained_one(host):
    host.out_of_use, both = {"gpu0": "drained", "gpu1": "faulty"}, {"gpu0": 2, "gpu1": 2}
    assert [host.prove(pipelines=both, priority=u).device for u in (0, 1)] == [None, "gpu1"]
    assert host.prove(pipelines={"gpu0": 2}, priority=2).device is None
    assert host.prove(pipelines=both | {"gpu2": 2}, priority=2).device == "gpu2"

"""The ledger between real processes."""

import multiprocessing
import random
import signal
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from airflow_provider_cuzk.errors import CuzkError
from airflow_provider_cuzk.resources.ledger import Ledger, holding
from tests.support import ledger_user
from tests.support.entries import entry
from tests.support.material import flipped


class WouldWaitError(Exception):
    pass


def refuse_to_wait(reason):
    raise WouldWaitError(reason)


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger")


def leftovers(ledger):
    return ledger.review().entries or list(ledger.directory.glob("*.hold"))


@pytest.mark.parametrize("seed", [1, 2])
def test_random_kills_never_overdraw_deadlock_or_leak(ledger, tmp_path, seed):
    source, context = random.Random(seed), multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([ledger_user.__name__])

    def start():
        arguments = tmp_path, source.randrange(1 << 30), 12
        process = context.Process(target=ledger_user.main, args=arguments, daemon=True)
        process.start()
        return process

    users = [start() for _ in range(10)]
    with (tmp_path / "journal").open("ab", buffering=0) as journal:
        for _ in range(25):
            time.sleep(source.uniform(0, 0.15))
            victim = users.pop(source.randrange(len(users)))
            # Noted first, because its reservation may pass on the moment it dies.
            journal.write(f"kill {victim.pid}\n".encode())
            victim.kill()
            victim.join()
            assert victim.exitcode in (0, -signal.SIGKILL)
            users.append(start())
    for user in users:
        user.join(120)
        assert user.exitcode == 0

    held, dead, used, most = {}, set(), Counter(), 0
    for verb, pid, *rest in map(str.split, (tmp_path / "journal").read_text().splitlines()):
        held.pop(pid, None)
        if verb == "kill":
            dead.add(pid)
        elif verb == "take" and pid not in dead:
            held[pid] = int(rest[0]), rest[1]
            used[rest[1]] += 1
        assert sum(size for size, _ in held.values()) <= ledger_user.CAPACITY
        assert len({device for _, device in held.values()}) == len(held)
        most = max(most, len(held))
    assert most > 2
    assert used.keys() == ledger_user.DEVICES.keys()
    assert max(used.values()) < 2 * min(used.values())
    assert not leftovers(ledger)


def test_a_reservation_lasts_as_long_as_its_worker(ledger):
    with ExitStack() as runner:
        with ledger.reserve(entry(80), refuse_to_wait) as held:
            runner.enter_context(holding(ledger.hold_path(held.id)))
        with (
            pytest.raises(WouldWaitError, match="20B is free"),
            ledger.reserve(entry(30), refuse_to_wait),
        ):
            pass
    assert not leftovers(ledger)


def test_a_worker_does_not_start_on_a_lapsed_reservation(ledger):
    with ledger.reserve(entry(80), refuse_to_wait) as held:
        pass
    with (
        pytest.raises(CuzkError, match="ended before it began"),
        holding(ledger.hold_path(held.id)),
    ):
        pass


@pytest.mark.parametrize(
    "damage", [lambda data: data[:90], lambda data: flipped(data, 200), lambda _: b""]
)
def test_a_damaged_ledger_is_rebuilt_with_what_is_held(ledger, damage):
    request = entry(30, step="prove", resident={"srs": 50}, pipelines={"cpu": 2})
    with ledger.reserve(request, refuse_to_wait):
        path = ledger.directory / "ledger.json"
        path.write_bytes(damage(path.read_bytes()))
        assert ledger.peek() is None
        state = ledger.review()
        assert (state.used_bytes, state.granted[0].device) == (80, "cpu")
    assert not leftovers(ledger)

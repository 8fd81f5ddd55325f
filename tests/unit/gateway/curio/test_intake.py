"""The order in which requests are taken off the network, and how many at a time."""

import asyncio

from airflow_provider_cuzk.gateway.curio.intake import Intake


def read(calls):
    """Takes pairs of a connection and a name. Returns the names in turn, and the most at once."""
    order, reading, counts = [], set(), []

    async def call(intake, peer, name):
        async with intake.turn(peer):
            order.append(name)
            reading.add(name)
            counts.append(len(reading))
            await asyncio.sleep(0.01)
            reading.remove(name)

    async def arrive():
        intake = Intake()
        await asyncio.gather(*(call(intake, *each) for each in calls))

    asyncio.run(arrive())
    return order, max(counts)


def test_a_lone_call_is_read_before_a_backlog():
    backlog = [(f"sealing {number % 4}", number) for number in range(20)]
    order, most = read([*backlog[:10], ("post", "post"), *backlog[10:]])
    assert (order[:4], len(order), most) == ([0, 1, 2, "post"], 21, 3)


def test_a_late_call_passes_the_backlog_of_its_own_connection():
    order, _ = read([("curio", name) for name in (*range(20), "post")])
    assert order[:2] == [0, "post"]


def test_a_slow_connection_is_read_one_request_at_a_time_and_holds_up_no_other(monkeypatch):
    monkeypatch.setattr("airflow_provider_cuzk.gateway.curio.intake._PATIENCE_SECONDS", 0)
    assert read([("slow", number) for number in range(20)])[1] == 1
    assert read([(f"slow {number}", number) for number in range(20)])[1] > 3

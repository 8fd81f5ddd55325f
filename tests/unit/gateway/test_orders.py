"""Two gateways that share one order, each through an `Order` of its own."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from airflow_provider_cuzk.gateway.orders import Order
from airflow_provider_cuzk.gateway.states import (
    Adopted,
    Ended,
    OrderRecord,
    Requested,
    RunStarted,
    State,
)


@pytest.fixture
def order(tmp_path):
    record = OrderRecord(job_id="a" * 32, kind="porep", input=tmp_path / "job", owner="gone")
    return Order.new(record, tmp_path)


def test_nothing_is_stored_before_it_is_accepted(order):
    assert order.apply(RunStarted("run"))
    assert Order.load(order.path) is None
    order.accept()
    assert Order.load(order.path).state is State.IN_AIRFLOW


def test_a_change_builds_on_the_other_gateways(order):
    order.accept()
    other = Order.load(order.path)
    assert other.apply(Requested("theirs"), Ended("cancelled"))
    assert not order.ended.done()
    assert not order.apply(Ended("completed"))
    assert order.ended.done()
    assert (order.record.outcome, order.record.request_ids) == ("cancelled", ["theirs"])


def test_of_many_gateways_one_adopts_an_orphan(order):
    order.accept()
    copies = {str(number): Order.load(order.path) for number in range(8)}

    def adopt(name):
        return copies[name].apply(Adopted(name), only_if=lambda record: record.owner == "gone")

    with ThreadPoolExecutor(8) as pool:
        winners = [name for name, won in zip(copies, pool.map(adopt, copies), strict=True) if won]
    assert winners == [Order.load(order.path).record.owner]


def test_a_file_of_a_later_version_is_left_alone(order, log):
    order.path.write_text(order.record.model_dump_json().replace('"version":1', '"version":2'))
    assert Order.load(order.path) is None
    assert order.path.exists()
    assert "later version" in log[0]

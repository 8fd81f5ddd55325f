"""The parameters in the page cache: shared, kept and really freed."""

import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from airflow_provider_cuzk.engine import sizing
from airflow_provider_cuzk.engine.cancellation import StepContext
from airflow_provider_cuzk.resources import estimates
from airflow_provider_cuzk.resources.budget import ResourceRequest
from airflow_provider_cuzk.resources.page_cache import resident_bytes
from airflow_provider_cuzk.resources.usage import process_usage
from airflow_provider_cuzk.utils.units import MiB
from tests.support import budgets, material
from tests.support.containers import containers_of
from tests.support.waiting import until


def test_four_provers_hold_one_copy(in_docker, options, engine, docker, cold_params):
    options.update(gpus="cpu0,cpu1,cpu2,cpu3", pipelines_per_gpu=1)
    path, proof_type = cold_params("snap-deals"), material.parameters("snap-deals").proof_type
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(engine().preload, [proof_type] * 4))
    provers, parameters = (
        containers_of(docker, options["home"]),
        budgets.dimensions("snap-deals").key_bytes,
    )
    mapped = [process_usage(runner_pid(each)).cache_bytes for each in provers]
    charged = [budgets.cgroup_of(each).usage().cache_bytes for each in provers]
    print(f"parameters {parameters}, mapped {mapped}, charged {charged}")
    assert len(provers) == 4
    assert min(mapped) > parameters
    # Each container also caches its own view of the image's files.
    assert parameters < sum(charged) < parameters + 4 * estimates.RUNNER_BYTES < 2 * parameters
    assert engine().host.ledger.review().cached_bytes == budgets.files("snap-deals")

    engine().host.ledger.evict([str(path)])
    until(lambda: resident_bytes(path) == 0)


def runner_pid(container):
    return psutil.Process(container.attrs["State"]["Pid"]).children()[0].pid


def test_with_room_for_one_srs_two_kinds_alternate(in_docker, options, engine, log, cold_params):
    kinds, min_idle = ("snap-deals", "porep"), 4
    paths = {kind: cold_params(kind) for kind in kinds}
    room = budgets.pipeline("porep") + budgets.files("porep") + MiB
    options.update(total_budget=estimates.RUNNER_BYTES + room, eviction_min_idle=f"{min_idle}s")
    host = engine().host

    def use(kind):
        engine().preload(material.parameters(kind).proof_type)

    def holds_only(kind):
        (other,) = set(kinds) - {kind}
        until(lambda: resident_bytes(paths[other]) == 0)
        return resident_bytes(paths[kind]) >= budgets.dimensions(kind).key_bytes - MiB

    # With nothing else running, waiting would only stall the host.
    for kind in kinds:
        use(kind)
        assert holds_only(kind)
    assert not any("eviction_min_idle" in line for line in log)

    with host.reserve(ResourceRequest("synthesize", "other work", 1), StepContext()):
        use("porep")
        idle_from = host.ledger.review().cached[str(paths["porep"])].last_used
        with ThreadPoolExecutor(1) as pool:
            second = pool.submit(use, "snap-deals")
            until(
                lambda: resident_bytes(paths["porep"]) < budgets.dimensions("porep").key_bytes // 2
            )
            assert time.time() >= idle_from + min_idle
            second.result()
    assert any("eviction_min_idle keeps" in line for line in log)
    assert holds_only("snap-deals")


def test_parameters_in_use_are_not_evicted(cuzk, engine, cold_params):
    path, host = cold_params("winning-post"), engine().host
    cuzk("cache", "preload", "winning-post", "--size", "2KiB")
    parameters, pce = cuzk.json("cache", "list")["files"]
    assert (parameters["circuit"], parameters["cache"], pce["cache"]) == (
        "winning-post at 2KiB",
        "srs",
        "pce",
    )
    assert parameters["resident_bytes"] >= parameters["bytes"] - MiB

    need = sizing.for_preload(host, material.parameters("winning-post").proof_type)
    with host.reserve(need, StepContext()):
        assert "in use" in cuzk("cache", "evict", status=1).stderr
        # The kernel itself may reclaim a few pages at any time.
        assert resident_bytes(path) >= parameters["bytes"] - MiB
    cuzk("cache", "evict", "winning-post")
    assert (resident_bytes(path), cuzk.json("cache")["files"]) == (0, [])

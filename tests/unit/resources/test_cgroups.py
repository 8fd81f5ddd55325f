"""Detection, on the files that each kind of host shows."""

import os

import pytest

from airflow_provider_cuzk.errors import ConfigurationError
from airflow_provider_cuzk.resources import cgroups
from airflow_provider_cuzk.resources.budget import budget_for
from airflow_provider_cuzk.resources.cgroups import Limit, Usage
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.utils.units import GiB, MiB

UNLIMITED = 9223372036854771712
V1 = "30 25 0:26 {} /cg/memory rw shared:9 - cgroup cgroup rw,memory"
V1_CPU = "31 25 0:27 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct"
V2 = "29 25 0:25 {} {} rw - cgroup2 cgroup2 rw,nsdelegate"
PLAIN_V2 = V2.format("/", "/cg")

# Membership, mounts, files, the limit in GiB, and a part of its source.
HOSTS = {
    "no cgroups": ("", [], {}, 512, "host RAM"),
    "v2 unlimited": ("0::/a", [PLAIN_V2], {"a/memory.max": "max"}, 512, "host RAM"),
    "v2 above the RAM": ("0::/a", [PLAIN_V2], {"a/memory.max": 600 * GiB}, 512, "host RAM"),
    "v2 namespace": ("0::/", [PLAIN_V2], {"memory.max": 2 * GiB}, 2, "cg/memory.max"),
    "v2 high": (
        "0::/a",
        [PLAIN_V2],
        {"a/memory.max": 8 * GiB, "a/memory.high": 6 * GiB},
        6,
        "a/memory.high",
    ),
    "v2 nested": (
        "0::/pods/pod:1/app",
        [PLAIN_V2],
        {"pods/memory.max": 4 * GiB, "pods/pod:1/app/memory.max": 9 * GiB},
        4,
        "pods/memory.max",
    ),
    "v2 subtree without a namespace": (
        "0::/system.slice/docker-1.scope/init",
        [V2.format("/system.slice/docker-1.scope", "/cg")],
        {"memory.max": 5 * GiB, "init/memory.max": 3 * GiB},
        3,
        "init/memory.max",
    ),
    "v2 moved out of its namespace": (
        "0::/../other",
        [PLAIN_V2],
        {"memory.max": 5 * GiB},
        5,
        "cg/memory.max",
    ),
    "v2 with a space in the mount": (
        "0::/",
        [V2.format("/", r"/cg/a\040b")],
        {"a b/memory.max": GiB},
        1,
        "a b/memory.max",
    ),
    "v1 unlimited": (
        "4:memory:/",
        [V1.format("/")],
        {
            "memory/memory.limit_in_bytes": UNLIMITED,
            "memory/memory.stat": f"hierarchical_memory_limit {UNLIMITED}",
        },
        512,
        "host RAM",
    ),
    "v1 Docker": (
        "4:memory:/docker/1",
        [V1.format("/docker/1")],
        {"memory/memory.limit_in_bytes": 2 * GiB},
        2,
        "limit_in_bytes",
    ),
    "v1 hidden parent": (
        "4:memory:/",
        [V1.format("/")],
        {
            "memory/memory.limit_in_bytes": UNLIMITED,
            "memory/memory.stat": f"rss 1\nhierarchical_memory_limit {7 * GiB}",
        },
        7,
        "hierarchical_memory_limit",
    ),
    "v1 named by its host path": (
        "4:memory:/lxc/guest",
        [V1.format("/")],
        {"memory/memory.limit_in_bytes": 3 * GiB},
        3,
        "limit_in_bytes",
    ),
    "hybrid": (
        "4:memory:/a\n1:name=systemd:/b\n0::/b",
        [V2.format("/", "/cg/unified"), V1.format("/")],
        {"unified/b/cgroup.procs": "", "memory/a/memory.limit_in_bytes": 10 * GiB},
        10,
        "cgroup v1",
    ),
}


def host(root, membership, mounts, files):
    contents = {f"cg/{name}": value for name, value in files.items()}
    contents["proc/self/cgroup"] = membership
    contents["proc/self/mountinfo"] = "\n".join(["22 1 8:1 / / rw - ext4 /dev/a rw", *mounts])
    contents["proc/meminfo"] = f"MemTotal:   {512 * GiB >> 10} kB\nMemFree: 1 kB"
    for name, value in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{value}\n" if value != "" else "")
    return root


@pytest.mark.parametrize("name", HOSTS)
def test_effective_memory(name, tmp_path):
    *files, gibibytes, source = HOSTS[name]
    limit = cgroups.effective_memory(host(tmp_path, *files))
    assert limit.bytes == gibibytes * GiB
    assert source in limit.source


@pytest.mark.parametrize(
    ("name", "hidden"), [("v2 namespace", True), ("v2 nested", False), ("v1 Docker", False)]
)
def test_only_a_namespace_of_v2_hides_the_parents(name, hidden, tmp_path):
    assert cgroups.find("memory", root=host(tmp_path, *HOSTS[name][:3])).hides_parents is hidden


@pytest.mark.parametrize(
    ("membership", "mount", "files", "threads"),
    [
        ("0::/a", PLAIN_V2, {"a/cpu.max": "max 100000"}, 16),
        ("0::/a", PLAIN_V2, {"a/cpu.max": "250000 100000"}, 3),
        ("0::/a/b", PLAIN_V2, {"a/cpu.max": "5000 100000", "a/b/cpu.max": "800000 100000"}, 1),
        ("0::/a", PLAIN_V2, {"a/cpu.max": "6400000 100000"}, 16),
        ("3:cpu,cpuacct:/", V1_CPU, {"cpu.cfs_quota_us": -1, "cpu.cfs_period_us": 100}, 16),
        ("3:cpu,cpuacct:/", V1_CPU, {"cpu.cfs_quota_us": 400, "cpu.cfs_period_us": 100}, 4),
    ],
)
def test_threads_follow_the_quota_and_the_cpuset(
    membership, mount, files, threads, tmp_path, monkeypatch
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)))
    if mount == V1_CPU:
        files = {f"cpu,cpuacct/{name}": value for name, value in files.items()}
    assert cgroups.usable_threads(host(tmp_path, membership, [mount], files)) == threads


def test_v2_usage_counts_pinned_and_kernel_memory_but_no_page_cache(tmp_path):
    stat = "anon 1000\nfile 50300\nkernel 20\nshmem 300"
    root = host(tmp_path, "0::/", [PLAIN_V2], {"memory.stat": stat})
    assert cgroups.find("memory", root=root).usage() == Usage(1320, 50000)


@pytest.mark.parametrize(
    ("limit", "options", "budget"),
    [
        (2 * GiB, {}, 2 * GiB - 256 * MiB),
        (512 * GiB, {}, 496 * GiB),
        (64 * GiB, {"safety_margin": "4 gb"}, 60 * GiB),
        (64 * GiB, {"safety_margin": "0"}, 64 * GiB),
        (64 * GiB, {"total_budget": "20G"}, 20 * GiB),
    ],
)
def test_the_budget(limit, options, budget):
    found = budget_for(Settings.of(**options), [Limit(1024 * GiB, "a"), Limit(limit, "b")])
    assert (found.budget_bytes, found.source, found.warning) == (budget, "b", None)


def test_total_budget_cannot_pass_the_limit():
    found = budget_for(Settings.of(total_budget="1T"), [Limit(2 * GiB, "the container")])
    assert found.budget_bytes < 2 * GiB
    assert "the container" in found.warning


def test_a_margin_that_leaves_nothing_is_an_error():
    with pytest.raises(ConfigurationError, match="5GiB leaves nothing of the 2GiB"):
        budget_for(Settings.of(safety_margin="5GiB"), [Limit(2 * GiB, "the container")])

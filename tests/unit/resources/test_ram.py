"""The host's RAM, from files as the kernel and ZFS write them."""

import pytest

from airflow_provider_cuzk.deploy import doctor
from airflow_provider_cuzk.resources import cgroups, ram
from airflow_provider_cuzk.utils.units import GiB, MiB

MEMINFO = "MemTotal: 16777216 kB\nMemAvailable: 204800 kB\nHugetlb: 12582912 kB\n"
ARCSTATS = f"9 1 0x01 147 39984\nname type data\nc_min 4 {GiB}\nsize 4 {3 * GiB}\n"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "proc/spl/kstat/zfs").mkdir(parents=True)
    (tmp_path / "proc/meminfo").write_text(MEMINFO)
    return tmp_path


def test_huge_pages_are_no_part_of_the_limit(root):
    assert cgroups.effective_memory(root).bytes == 4 * GiB


def test_what_zfs_would_give_back_counts_as_available(root):
    assert ram.available_bytes(root) == 200 * MiB
    (root / "proc/spl/kstat/zfs/arcstats").write_text(ARCSTATS)
    assert ram.available_bytes(root) == 200 * MiB + 2 * GiB


@pytest.mark.parametrize(("available", "status"), [(200 * MiB, "warn"), (900 * MiB, "ok")])
def test_doctor_warns_when_other_programs_hold_the_memory(
    engine, options, monkeypatch, available, status
):
    options["total_budget"] = "1GiB"
    monkeypatch.setattr(ram, "available_bytes", lambda: available)
    findings = (each for each in doctor.examine(engine().settings) if each.check == "memory")
    assert next(findings).status == status

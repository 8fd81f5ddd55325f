"""Runs `in_guest.py`, and the tests that depend most on cgroups, in a cgroup v2 guest."""

import shutil
from xml.etree import ElementTree

import pytest

from tests.support import material
from tests.system.vm import guest

pytestmark = [pytest.mark.vm, pytest.mark.timeout(5400)]

CHECKS = (
    "tests/system/engine/test_real_hosts.py::test_a_device_node_outlasts_a_change_of_the_limit",
    "tests/system/engine/test_memory.py::test_in_a_small_container_the_budget_derives_from_its_limit",
    "tests/system/engine/test_memory.py::test_a_retry_after_a_kill_asks_for_more",
    "tests/system/vm/in_guest.py",
)

SCRIPT = f"""
cp -r {guest.EXCHANGE}/cache /var/cache/tests
mount --bind /var/cache/tests .cache
docker load --input {guest.EXCHANGE}/image.tar
docker version
export CI=true HOME=/root
.venv/bin/pytest -v -p no:cacheprovider --timeout 0 --junitxml {guest.EXCHANGE}/report.xml \\
    {" ".join(CHECKS)} || journalctl --unit docker --lines 30
"""


def test_proving_works_under_cgroup_v2_systemd_and_a_current_docker(docker, image, tmp_path):
    (parameters := tmp_path / "cache" / material.PARAMETERS.name).mkdir(parents=True)
    for each in map(material.parameters, ("window-post", "winning-post")):
        for path in each.params_path, each.vk_path:
            shutil.copy(path, parameters)
    with (tmp_path / "image.tar").open("wb") as archive:
        archive.writelines(docker.images.get(image).save(named=image))
    print(guest.run(SCRIPT, tmp_path))
    (suite,) = ElementTree.parse(tmp_path / "report.xml").getroot()
    counts = {name: int(suite.attrib[name]) for name in ("failures", "errors", "skipped")}
    assert counts == dict.fromkeys(counts, 0)
    assert int(suite.attrib["tests"]) > len(CHECKS)

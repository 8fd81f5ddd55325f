import zipfile

import pytest

from airflow_provider_cuzk.deploy.images import wheels
from airflow_provider_cuzk.errors import LaunchError

NEEDS = {
    "pip": [],
    "queue": ["Client_Kit[fast]"],
    "client_kit": [
        'backport; python_full_version < "3.11.1" and extra == "fast"',
        'unwanted; extra == "other"',
    ],
    "backport": ["shim", "queue"],
    "shim": [],
    "unwanted": [],
}


@pytest.fixture
def index(tmp_path, monkeypatch):
    (index := tmp_path / "index").mkdir()
    for name, needs in NEEDS.items():
        lines = ["Metadata-Version: 2.1", f"Name: {name}", "Version: 1", "Provides-Extra: fast"]
        lines += [f"Requires-Dist: {each}" for each in needs]
        with zipfile.ZipFile(index / f"{name}-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}-1.dist-info/METADATA", "\n".join(lines))
            wheel.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(index))
    return index


@pytest.mark.parametrize(("python", "more"), [("3.11.0", {"backport", "shim"}), ("3.11.1", set())])
def test_dependencies_are_those_of_the_images_python(index, tmp_path, python, more):
    wheels.download(["queue==1"], python, tmp_path / "wheels")
    names = {path.name.split("-")[0] for path in (tmp_path / "wheels").iterdir()}
    assert names == {"pip", "queue", "client_kit"} | more


def test_a_dependency_without_a_wheel_is_named(index, tmp_path):
    (index / "shim-1-py3-none-any.whl").unlink()
    with pytest.raises(LaunchError, match="shim"):
        wheels.download(["queue==1"], "3.11.0", tmp_path / "wheels")

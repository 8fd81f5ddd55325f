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


def publish(index, name, needs=(), version=1, python=">=3"):
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Python: {python}", "Provides-Extra: fast", "Provides-Extra: other"]
    lines += [f"Requires-Dist: {each}" for each in needs]
    with zipfile.ZipFile(index / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}-{version}.dist-info/METADATA", "\n".join(lines))
        wheel.writestr(f"{name}-{version}.dist-info/WHEEL", "Wheel-Version: 1.0")


@pytest.fixture
def index(tmp_path, monkeypatch):
    (index := tmp_path / "index").mkdir()
    for name, needs in NEEDS.items():
        publish(index, name, needs)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", f"{index} {tmp_path / 'absent'}")
    return index


@pytest.mark.parametrize(("python", "more"), [("3.11.0", {"backport", "shim"}), ("3.11.1", set())])
def test_dependencies_are_those_of_the_images_python(index, tmp_path, python, more):
    wheels.download(["queue"], [], python, tmp_path / "wheels")
    names = {path.name.split("-")[0] for path in (tmp_path / "wheels").iterdir()}
    assert names == {"pip", "queue", "client_kit"} | more


def test_a_dependency_without_a_wheel_is_named(index, tmp_path):
    (index / "shim-1-py3-none-any.whl").unlink()
    with pytest.raises(LaunchError, match="shim"):
        wheels.download(["queue"], [], "3.11.0", tmp_path / "wheels")


@pytest.mark.parametrize(("python", "version"), [("3.12.0", 2), ("3.11.0", 1)])
def test_the_hosts_version_is_kept_where_the_images_python_allows(index, tmp_path, python, version):
    for newer in 2, 3:
        publish(index, "shim", version=newer, python=">=3.12")
    wheels.download(["shim"], ["shim==2", "unwanted==1"], python, tmp_path / "wheels")
    names = {path.name.removesuffix("-py3-none-any.whl") for path in tmp_path.glob("wheels/*")}
    assert names == {"pip-1", f"shim-{version}"}


def test_the_index_in_pips_configuration_is_used(tmp_path, monkeypatch):
    for name in "pip", "only-in-the-mirror":
        (folder := tmp_path / "simple" / name).mkdir(parents=True)
        publish(folder, name.replace("-", "_"))
        (wheel,) = folder.iterdir()
        (folder / "index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {tmp_path.as_uri()}/simple\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    for name in "PIP_INDEX_URL", "PIP_FIND_LINKS":
        monkeypatch.delenv(name, raising=False)
    wheels.download(["only-in-the-mirror"], [], "3.12.0", tmp_path / "wheels")
    assert len(list(tmp_path.glob("wheels/only_in_the_mirror-1-*"))) == 1

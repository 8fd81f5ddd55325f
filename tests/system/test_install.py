"""Each way to install, beside an Airflow that is there already, and outside the checkout."""

import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from airflow_provider_cuzk.deploy.manual_files import manual_files
from tests.support import material

pytestmark = [pytest.mark.install, pytest.mark.timeout(3600)]

TOOLS = Path(sys.executable).parent
OPERATIONS = "grafana", "prometheus", "systemd"


def run(*command, directory, environment=None):
    done = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    for command in "build", "sdist":
        run(TOOLS / "maturin", command, "--out", dist, directory=material.ROOT)
    (wheel,), (sdist,) = dist.glob("*manylinux*.whl"), dist.glob("*.tar.gz")
    print(wheel.name)
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{material.ROOT.as_uri()}"}


@pytest.mark.parametrize(
    ("source", "python"), [("wheel", "3.13"), ("sdist", "3.12"), ("git", "3.11")]
)
def test_it_changes_no_pin_and_runs_the_demo(docker, sources, source, python, tmp_path):
    interpreter = shutil.which(f"python{python}")
    assert interpreter, f"python{python} is not on the path"
    own, image = tmp_path / "venv" / "bin", f"airflow-cuzk-worker:from-{source}"
    environment = {k: v for k, v in os.environ.items() if k not in ("VIRTUAL_ENV", "PYTHONPATH")}
    paths = [each for each in os.get_exec_path() if Path(each) != TOOLS]
    if source == "wheel":
        paths = [each for each in paths if not shutil.which("cargo", path=each)]
    environment |= {
        "PATH": os.pathsep.join([str(own), *paths]),
        "CARGO_TARGET_DIR": str(material.ROOT / "native" / "target"),  # For the crates we use.
        "AIRFLOW__CUZK__HOME": str(tmp_path / "home"),
        "AIRFLOW__CUZK__IMAGE": image,
        "AIRFLOW__CUZK__LAUNCHER": "docker",
    }

    def here(*command):
        return run(*command, directory=tmp_path, environment=environment)

    here(interpreter, "-m", "venv", "venv")
    airflow = f"apache-airflow=={metadata.version('apache-airflow')}"
    here(TOOLS / "uv", "pip", "install", "--compile-bytecode", "--python", own / "python", airflow)
    before = set(here("pip", "freeze").splitlines())
    here("pip", "install", sources[source])
    assert before < set(here("pip", "freeze").splitlines())
    here("pip", "check")
    (package,) = own.parent.glob(f"lib/python{python}/site-packages/airflow_provider_cuzk")
    served = f"from {manual_files.__module__} import manual_files; print(*sorted(manual_files()))"
    assert here("python", "-c", served).splitlines()[-1].split() == sorted(manual_files())
    for name in "dags", "images", *(f"operations/{each}" for each in OPERATIONS):
        shipped, ours = (
            {path.name for path in (root / name).glob("*.*")} for root in (package, material.ROOT)
        )
        assert shipped == ours

    assert not docker.images.list(image)
    try:
        assert here("airflow-cuzk", "demo").count(" verified ") == 5  # Each kind, and a flow.
    finally:
        if docker.images.list(image):
            docker.images.remove(image)  # By its tag, since other tags may have the same layers.
        shutil.rmtree(tmp_path)

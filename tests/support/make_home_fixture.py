"""Writes a small `home` with the code that is checked out, as a fixture for later releases.

Run it as `python -m tests.support.make_home_fixture ARCHIVE`, with the right to write `ROOT`.
The archive leaves out the `.params`, which `material.seeded_parameters` makes again from `SEED`.
"""

import shutil
import sys
import tarfile
from pathlib import Path

from airflow_provider_cuzk.deploy.standalone import StandaloneAirflow
from airflow_provider_cuzk.engine.engine import Engine
from tests.support import material
from tests.support.command import Command
from tests.support.curio import COMPLETED, request_for, serving
from tests.support.waiting import until

ROOT = Path("/srv/cuzk")
SEED = 1
KEPT = "home/store", "home/gateway", "home/devices.json", "inbox", "outbox"


def main(archive):
    (ROOT / "inbox").mkdir(parents=True)
    parameters = material.seeded_parameters(ROOT / "parameters", "window-post", SEED)
    options = {
        "home": ROOT / "home",
        "parameter_cache": parameters.directory,
        "allow_dev_parameters": True,
        "launcher": "process",
        "gpus": "cpu0, cpu1",
        "inbox": ROOT / "inbox",
        "inbox_interval": "5s",
    }
    (ROOT / "inbox" / "deadline-7.json").write_text(material.job("window-post").encode())
    with StandaloneAirflow(ROOT / "airflow", options) as airflow:
        cuzk = Command({}, ROOT, {"AIRFLOW_HOME": str(airflow.directory)})
        until((ROOT / "outbox" / "deadline-7.json.proof").exists, seconds=300)

        engine, half = Engine(airflow.settings), ROOT / "half.json"
        half.write_text(material.job("window-post", sectors=5).encode())
        job_id = engine.plan_input(half, {}).job_id
        for partition in 0, 1:
            engine.synthesize(job_id, partition)
        engine.prove(job_id, 0)

        with serving(cuzk) as gateway:
            done, waiting = (material.job("window-post", variant=number) for number in (1, 2))
            assert gateway.client.prove(done, request_id="done")["status"] == COMPLETED
            for device in "cpu0", "cpu1":
                cuzk("devices", "drain", device)
            gateway.client("SubmitProof", **request_for(waiting, request_id="waiting"))
    cuzk("devices", "restore", "cpu0")
    with tarfile.open(archive, "w:xz") as packed:
        for name in *KEPT, parameters.vk_path.relative_to(ROOT):
            packed.add(ROOT / name, name)
    shutil.rmtree(ROOT)


if __name__ == "__main__":
    main(sys.argv[1])

"""A PostgreSQL server of the tests' own, on loopback."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from airflow_provider_cuzk.deploy.standalone import free_port


@contextmanager
def server():
    """Yields its URL."""
    initdb = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=0
    )
    if not initdb:
        cause = "PostgreSQL's initdb is neither on the path nor in /usr/lib/postgresql"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(cause)
    user = None if os.getuid() else "nobody"  # It refuses to run as root.
    password, port = secrets.token_hex(12), free_port()
    with tempfile.TemporaryDirectory() as directory:

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", "data", *arguments]
            # Not `user=`, which forks: that fails once other tests have mapped mainnet's sizes.
            prefix = ["setpriv", "--reuid", user] if user else []
            subprocess.run(
                [*prefix, *command], cwd=directory, check=True, stdout=subprocess.DEVNULL
            )

        Path(directory, "password").write_text(password)
        for path in (directory, Path(directory, "password")) if user else ():
            shutil.chown(path, user)
        run("initdb", "-U", "airflow", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8")
        run("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {directory}", "start")
        try:
            yield f"postgresql+psycopg2://airflow:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")

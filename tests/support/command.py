"""Runs `airflow-cuzk` as a user would."""

import json
import os
import subprocess
import sys
from pathlib import Path

from airflow_provider_cuzk.settings import SECTION, variable_name

PROGRAM = Path(sys.executable).with_name("airflow-cuzk")


class Command:
    def __init__(self, options, directory, environment=None):
        self.options, self.directory = options, directory
        self.extra_environment = dict(environment or {})

    @property
    def environment(self):
        own = {variable_name(SECTION, key): str(value) for key, value in self.options.items()}
        return os.environ | self.extra_environment | own

    def start(self, *arguments):
        return subprocess.Popen(
            [PROGRAM, *map(str, arguments)],
            cwd=self.directory,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def __call__(self, *arguments, status=0):
        process = self.start(*arguments)
        out, err = process.communicate()
        assert "Traceback" not in err
        assert process.returncode == status, out + err
        return subprocess.CompletedProcess(arguments, status, out, err)

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def refusal(self, *arguments):
        return self(*arguments, status=2).stderr

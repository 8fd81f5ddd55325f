"""The `.flags` file beside an input. Each error names the file, and the line at fault."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.filecoin.kinds import JOB_OPTIONS, Kind
from airflow_provider_cuzk.jobs.inputs.flags import NamedFlags, blaming, naming
from airflow_provider_cuzk.jobs.inputs.parse import read_bytes
from airflow_provider_cuzk.utils.deadlines import parse_deadline
from airflow_provider_cuzk.utils.units import KiB

_KEYS = ("kind", *JOB_OPTIONS)
_EXAMPLE = 'An example: {"miner": "f01234"}'
_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*")(\s*:)?|[{}]')


class FlagsFile(NamedFlags):
    """The flags for reading an input. There are none if the file does not exist."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[str, int] = {}
        if os.path.isfile(path):  # noqa: PTH113 - it never raises, not even for a long name.
            self._read()
        with naming(self):
            for name, value in self.items():
                with blaming(self, name):
                    _require_sound(name, value)

    def spell(self, names: Sequence[str]) -> str:
        keys = ", ".join(f'"{name}"' for name in names)
        if len(names) == 1 and names[0] in self._lines:
            return f"{keys} on line {self._lines[names[0]]} of {self._path}"
        return f"{keys} in {self._path}"

    def place(self, name: str) -> str | None:
        return f"{self._path}, line {self._lines[name]}" if name in self._lines else None

    def take_options(self, arrived: datetime, usual_name: str) -> dict[str, Any]:
        """Removes and returns the options for submitting the job."""
        with naming(self), blaming(self, "deadline"):
            deadline = parse_deadline(self.pop("deadline", None), arrived)
        return {
            "force": bool(self.pop("force", False)),
            "deadline": deadline,
            "job_name": str(self.pop("job_name", None) or usual_name),
        }

    def _read(self) -> None:
        data = read_bytes(self._path, 64 * KiB)
        try:
            text = data.decode(json.detect_encoding(data))
            document = json.loads(text)
        except json.JSONDecodeError as error:
            place = f"{self._path}, line {error.lineno}, column {error.colno}"
            raise BadInputError(f"{place}: not valid JSON ({error.msg})", _EXAMPLE) from None
        except (ValueError, RecursionError):
            document = None
        if not isinstance(document, dict):
            raise BadInputError(f"{self._path} is not a JSON object", _EXAMPLE)
        self.update({key.replace("-", "_"): value for key, value in document.items()})
        for key, line in _key_lines(text):
            name = key.replace("-", "_")
            if name in self._lines:
                problem = f"the key {key!r} is on line {self._lines[name]} too"
                raise BadInputError(f"{self._path}, line {line}: {problem}", "Keep one of them.")
            self._lines[name] = line


def _require_sound(name: str, value: object) -> None:
    """Checks what is used before the input is read, or is not checked as it is read."""
    if name not in _KEYS:
        raise BadInputError(f"there is no key {name!r}", f"Use: {', '.join(_KEYS)}.")
    if name == "kind" and value:
        Kind.parse(str(value))
    if name in ("force", "circuit_proofs") and not isinstance(value, bool | None):
        raise BadInputError(f"{name} must be true or false")


def _key_lines(text: str) -> Iterator[tuple[str, int]]:
    """Each key of a valid JSON object with its line, which `json` does not tell."""
    depth = 0
    for token in _TOKEN.finditer(text):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if token[2] and depth == 1:
            yield json.loads(token[1]), text.count("\n", 0, token.start()) + 1

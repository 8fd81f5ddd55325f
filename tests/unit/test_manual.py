"""What the manual repeats of the code, and MkDocs cannot check."""

import re
import tomllib

from tests.support.material import ROOT


def test_the_diagram_has_the_layers_that_import_linter_checks():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    (layers,) = (each["layers"] for each in contracts["contracts"] if each["type"] == "layers")
    page = (ROOT / "docs/internals/architecture.md").read_text()
    (diagram,) = re.findall(r"```text\n(.*?)```", page, re.DOTALL)
    heading, *lines = diagram.splitlines()
    first_column = " ".join(line[: heading.index("STARTING")] for line in lines)
    drawn = re.split(r"\b\d+ ", first_column)[1:]
    assert [re.findall(r"\w+", each) for each in drawn] == [
        re.findall(r"\w+", each) for each in layers
    ]

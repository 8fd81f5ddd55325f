"""The kernels' source, as the modules that are compiled, with their declared signatures."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_DIRECTORY = Path(__file__).with_name("kernels")

MODULES = {
    "ntt": ("ntt.cu", ""),
    "rows": ("rows.cu", ""),
    "sort": ("sort.cu", ""),
    "g1": ("points.cu", "#define DEGREE 1\n"),
    "g2": ("points.cu", "#define DEGREE 2\n"),
}
OPTIONS = ("-std=c++17",)


@dataclass(frozen=True)
class Signature:
    """What a kernel's declaration says about how to launch it."""

    block: int
    """The most threads in a block."""
    pointers: tuple[bool, ...]
    """For each parameter, whether it is a pointer. The others are u64."""


def expand(text: str, seen: set[str] | None = None) -> str:
    """Puts each included file in place, once. CuPy's cache then notices a change in any file."""
    included = set() if seen is None else seen

    def include(match: re.Match[str]) -> str:
        if match[1] in included:
            return ""
        included.add(match[1])
        return expand((_DIRECTORY / match[1]).read_text(), included)

    return re.sub(r'^#include "(.+)"$', include, text, flags=re.MULTILINE)


@cache
def source(module: str) -> str:
    file, definitions = MODULES[module]
    return expand(f'{definitions}#include "{file}"')


@cache
def signatures(module: str) -> dict[str, Signature]:
    declared = re.findall(r"^KERNEL\((\d+)\) (\w+)\(([^)]*)\)", source(module), re.MULTILINE)
    return {
        name: Signature(int(block), tuple("*" in each for each in parameters.split(",")))
        for block, name, parameters in declared
    }

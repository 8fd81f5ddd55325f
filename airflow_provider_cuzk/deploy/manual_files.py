"""Which of the package's files make up the manual."""

from functools import cache
from pathlib import Path

from airflow_provider_cuzk.launchers.contents import PACKAGE

_PATTERNS = (
    "*.md",
    "LICENSE-*",
    "docs/**/*.md",
    "docs/images/*.png",
    "examples/*.py",
    "images/*.yaml",
    "operations/*/*",
)


@cache
def manual_files() -> dict[str, Path]:
    """The pages, and the files that they link to, by their paths in the repository."""
    found = (path for pattern in _PATTERNS for path in PACKAGE.glob(pattern))
    protocols = PACKAGE.glob("gateway/*/*.proto")
    return {str(path.relative_to(PACKAGE)): path for path in found} | {
        str(path.relative_to(PACKAGE.parent)): path for path in protocols
    }

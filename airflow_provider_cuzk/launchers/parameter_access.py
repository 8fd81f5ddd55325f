"""What a container needs, besides the directory itself, to read the parameter files."""

import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ParameterAccess:
    linked: tuple[Path, ...] = ()
    """Where links in the directory lead, outside it. Each needs a mount of its own."""
    inodes: tuple[int, ...] = ()
    """Of those files. A mount keeps showing a file that has since been replaced."""
    is_private: bool = False
    """Some file is closed to other users."""

    @classmethod
    def of(cls, directory: Path) -> "ParameterAccess":
        linked, is_private = {}, False
        for path in sorted([directory, *directory.glob("*.params"), *directory.glob("*.vk")]):
            with suppress(OSError):  # The plan names a file that is missing.
                facts = path.stat()
                needed = stat.S_IROTH | (stat.S_IXOTH if path == directory else 0)
                is_private |= facts.st_mode & needed != needed
                if path.is_symlink():
                    target = Path(os.path.normpath(directory / path.readlink()))
                    if not target.is_relative_to(directory):
                        linked[target] = facts.st_ino
        return cls(tuple(linked), tuple(linked.values()), is_private)

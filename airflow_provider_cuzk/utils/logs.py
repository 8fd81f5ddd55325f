"""Where lines for people go. Each front door supplies its own."""

from collections.abc import Callable

Log = Callable[[str], None]

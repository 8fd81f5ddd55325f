"""JSON within limits. A commit-1 output has millions of numbers, which Python must not build."""

import json
from typing import Any

import numpy as np

from airflow_provider_cuzk import _native
from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.utils.units import MiB

MAX_DEPTH = 64
MAX_VALUES = 100_000
_OUTER_LEVELS = 5
"""Down to the partitions of a commit-1 output inside a wrapper. Below, its types bound it."""

_NOT_MARKS = bytes(set(range(256)) - set(b'[]{},"'))
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)
_BREAKS_AS_SPACES = bytes.maketrans(b"\r\n\t", b"   ")


class Document:
    """A JSON object whose values are built on demand. As in Go, keys match in any letter case."""

    def __init__(self, text: bytes) -> None:
        try:
            self._spans = _native.json_members(text)
        except _native.NativeError as error:
            # Wrapped base64 that a shell script has put between quotes is not strictly JSON.
            mended = text.translate(_BREAKS_AS_SPACES) if "control char" in str(error) else text
            if mended == text:
                raise _invalid(str(error), is_cut=str(error).startswith("EOF")) from None
            self._spans, text = Document(mended)._spans, mended
        self._folded = {key.lower(): span for key, span in sorted(self._spans.items())}
        self.text = text

    @classmethod
    def parse(cls, text: bytes) -> "Document":
        _require_modest(text, _OUTER_LEVELS)
        return cls(text)

    def __contains__(self, key: str) -> bool:
        return self._span(key) is not None

    def get(self, key: str) -> Any:
        span = self._span(key)
        return span and parse_value(self.text[span[0] : span[1]])

    def has_object(self, key: str) -> bool:
        span = self._span(key)
        return span is not None and self.text.startswith(b"{", span[0])

    def child(self, key: str) -> "Document":
        """Empty if the key is missing or null."""
        span = self._span(key)
        if self.has_object(key) and span:
            return Document(self.text[span[0] : span[1]])
        if self.get(key) is not None:
            raise BadInputError(f"{key} must be a JSON object")
        return Document(b"{}")

    def _span(self, key: str) -> tuple[int, int] | None:
        return self._spans.get(key) or self._folded.get(key.lower())


def parse_value(text: bytes) -> Any:
    if not text.startswith(b'"'):
        _require_modest(text, MAX_DEPTH)
    try:
        return json.loads(text.decode(), strict=False)
    except json.JSONDecodeError as error:
        is_cut = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
        cause = f"{error.msg.removesuffix(' at')} at line {error.lineno} column {error.colno}"
        raise _invalid(cause, is_cut=is_cut) from None
    except UnicodeDecodeError as error:
        raise _invalid(f"a value is not UTF-8 at its byte {error.start}", is_cut=False) from None
    except ValueError as error:
        raise _invalid(str(error), is_cut=False) from None


def _invalid(cause: str, *, is_cut: bool) -> BadInputError:
    if is_cut:
        return BadInputError(f"the JSON is truncated: {cause}", "Copy the whole file again.")
    return BadInputError(f"this is not valid JSON: {cause}")


def _require_modest(text: bytes, levels: int) -> None:
    """Bounds the depth, and the values in the first `levels`, before a parser gives them memory."""
    text = text.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in text else text
    depth, values, in_string = 0, 0, False
    for start in range(0, len(text), MiB):
        marks = np.frombuffer(text[start : start + MiB].translate(None, _NOT_MARKS), np.uint8)
        if not marks.size:
            continue
        quotes = marks == ord('"')
        strings = np.logical_xor.accumulate(quotes) ^ in_string
        outside = ~(strings | quotes)
        steps = _STEPS[marks] * outside
        depths = depth + np.cumsum(steps, dtype=np.int32)
        depth, in_string = int(depths[-1]), bool(strings[-1])
        # A value follows each comma and each opening bracket.
        values += int(np.count_nonzero(outside & (steps >= 0) & (depths <= levels)))
        if depths.max() > MAX_DEPTH:
            raise BadInputError(f"the JSON is nested too deeply: more than {MAX_DEPTH} levels")
        if values > MAX_VALUES:
            raise BadInputError(f"the JSON has more than {MAX_VALUES:,} values")
        if depth < 0:
            return  # No parser gets past this bracket.

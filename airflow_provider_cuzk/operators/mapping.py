"""Gives a mapped operator the defaults and checks that a plain one gets from its constructor."""

from collections.abc import Callable, Mapping
from typing import Any

from airflow_provider_cuzk import internals

Prepare = Callable[[list[dict[str, Any]]], dict[str, Any]]
"""A function from each task's mapped arguments, as far as they are known, to more arguments."""


class PartialOperator:
    """Wraps Airflow's result of `partial`, whose arguments are whole only once it is expanded."""

    def __init__(self, partial: Any, prepare: Prepare) -> None:
        self._partial, self._prepare = partial, prepare
        for name, value in partial.kwargs.items():
            if internals.param_name(value):
                partial.kwargs[name] = _StableParam(value)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._partial, name)

    def expand(self, **mapped: Any) -> Any:
        # Each value is checked by itself, since their product can be huge.
        common = dict.fromkeys(mapped, _unknown)
        variants = [
            common | {name: value}
            for name, values in mapped.items()
            for value in (values if isinstance(values, list | tuple) else [values])
        ]
        self._complete(variants or [common])
        return self._partial.expand(**mapped)

    def expand_kwargs(self, kwargs: Any, *, strict: bool = True) -> Any:
        items = kwargs if isinstance(kwargs, list | tuple) else []
        self._complete([dict(item) for item in items if isinstance(item, Mapping)] or [{}])
        return self._partial.expand_kwargs(kwargs, strict=strict)

    def _complete(self, variants: list[dict[str, Any]]) -> None:
        mapped = {name for variant in variants for name in variant}
        additions = self._prepare(variants)
        self._partial.kwargs.update({k: v for k, v in additions.items() if k not in mapped})


def _unknown() -> None:
    """Stands for a value that only a run knows, as any callable argument does."""


class _StableParam:
    """A DAG Param that serialises the same in every parse.

    In `partial`, Airflow serialises a Param by its address, so each parse is a new version.
    """

    def __init__(self, param: Any) -> None:
        self.resolve = param.resolve
        self._name = internals.param_name(param)

    def __repr__(self) -> str:
        return f"dag.param({self._name!r})"

"""Sharing a set of options among commands."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Spread the dataclass that the command takes as `flags` into options of its own."""
    own = dict(inspect.signature(command).parameters)
    group = own.pop("flags").annotation
    shared = inspect.signature(group).parameters

    @wraps(command)
    def spread(**values: Any) -> None:
        command(flags=group(**{name: values.pop(name) for name in shared}), **values)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own.values(), *shared.values())]
    spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread

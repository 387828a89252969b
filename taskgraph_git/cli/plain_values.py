"""Keeps pydantic out of everyday commands: importing it would double their time.

typer has it convert every option, even text, and even one that was not given.
"""

from pathlib import Path
from typing import Any

from typer.core import TyperArgument, TyperOption

_typers_converter = TyperOption.get_runtime_param


class _Converter:
    def coerce(self, value: Any, param: Any, ctx: Any) -> Any:
        kind = param.type_descriptor.item_type
        if value is None or value is param.default:
            return value
        if kind is str:
            return list(value) if param.type_descriptor.is_variadic else value
        if kind is Path:
            return Path(value)
        return _typers_converter(param).coerce(value, param=param, ctx=ctx)


def skip_needless_conversions() -> None:
    kind: Any
    for kind in (TyperArgument, TyperOption):
        kind.get_runtime_param = _Converter

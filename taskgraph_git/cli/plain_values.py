"""Keeps pydantic out of everyday commands: importing it would double their time.

typer has it convert every option, even text, and even one that was not given.
"""

from functools import partial
from pathlib import Path
from typing import Any


def skip_needless_conversions(command: Any) -> Any:
    for parameter in command.params:
        if parameter.callback is None:
            parameter.process_value = partial(_process, parameter, parameter.process_value)
    return command


def _process(parameter: Any, convert: Any, context: Any, value: Any) -> Any:
    if parameter.value_is_missing(value):
        return convert(context, value) if parameter.required else None
    kind = parameter.type_descriptor.item_type
    if kind is str or value is parameter.default:
        return list(value) if parameter.nargs == -1 else value
    return Path(value) if kind is Path else convert(context, value)

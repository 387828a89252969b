"""The JSON Schemas that ship in the package. jsonschema is slow to import: load this late."""

import json
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from taskgraph_git.tasks.jsontext import Json


@cache
def load_schema(name: str) -> Json:
    schema: Json = json.loads((files("taskgraph_git") / "schemas" / f"{name}.json").read_bytes())
    return schema


def violations(name: str, value: Any) -> Iterator[tuple[list[str | int], str]]:
    """The path and reason of each place where `value` breaks the named schema.

    A schema's `description` says what the value must be, in words for people.
    """
    for error in Draft202012Validator(load_schema(name)).iter_errors(value):
        error = best_match([error]) or error
        expected = error.schema.get("description") if isinstance(error.schema, dict) else None
        if expected and error.validator not in ("required", "additionalProperties"):
            reason = f"must be {expected}, not {json.dumps(error.instance)[:60]}"
        else:
            reason = error.message[:200]
        yield list(error.absolute_path), reason


def path_text(path: list[str | int]) -> str:
    """["loop", "bands", 0] gives loop.bands[0]."""
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in path).lstrip(".")

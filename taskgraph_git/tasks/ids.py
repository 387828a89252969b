"""One spelling for each id, however a file stores it."""

import os
import re
from collections.abc import Callable, Iterable
from typing import Any

from taskgraph_git.tasks.jsontext import Number


def canonical(value: Any) -> str:
    """`3`, `3.0`, `"3"` and `" 03"` all give "3". What cannot be an id gives ""."""
    if type(value) is int:
        return str(value)
    if isinstance(value, str):
        text = value.strip()
    elif isinstance(value, float):
        text = value.text if isinstance(value, Number) else repr(value)
        text = text.removesuffix(".0")
    else:
        return ""
    return text.lstrip("0") or "0" if text.isdigit() else text


def own_subtask_id(parent_id: str, value: Any) -> str:
    """The part after the dot, whether it is stored as `1`, `"3.1"` or `3.1`."""
    text = canonical(value)
    if "." not in text:
        return text
    # A stale numeric prefix is left behind when another tool moves the parent.
    if re.fullmatch(r"\d+\.\d+", text):
        return canonical(text.partition(".")[2])
    return text.removeprefix(parent_id + ".")


def dependency_values(value: Any) -> list[Any]:
    """The entries of a `dependencies` field, also when it is null, `3` or `"3, 4"`."""
    if isinstance(value, list):
        return value
    if isinstance(value, str):
        return [part for part in re.split(r"[,\s]+", value) if part]
    return [] if value is None else [value]


def resolve_reference(value: Any, parent_id: str | None, is_sibling: Callable[[str], bool]) -> str:
    """The full id that a dependency names. In a subtask, a bare id is a sibling if one has it."""
    text = canonical(value)
    return f"{parent_id}.{text}" if parent_id is not None and is_sibling(text) else text


def number_of(task_id: str) -> int | None:
    """The number that ends an id: 12 for "12" and for "TASK-012"."""
    match = re.search(r"[0-9]{1,18}$", task_id)
    return int(match[0]) if match else None


def highest_number(task_ids: Iterable[str]) -> int:
    return max((number_of(task_id) or 0 for task_id in task_ids), default=0)


def numbered_like(example: Any, number: int) -> int | str:
    """`number` as an id, in the style of a neighbour: 14, "14" or "TASK-014"."""
    if isinstance(example, int | float):
        return number
    match = re.fullmatch(r"([^\d.]+)([0-9]+)", example) if isinstance(example, str) else None
    return f"{match[1]}{number:0{len(match[2])}}" if match else str(number)


def spelled_like(example: Any, task_id: str) -> Any:
    """`task_id` in the type of `example`: the same value when that already names it."""
    if canonical(example) == task_id:
        return example
    return int(task_id) if type(example) is int and task_id.isdecimal() else task_id


def sort_key(task_id: str) -> list[tuple[int, str]]:
    """Natural order: 2 before 10, and 3.2 before 3.10."""
    return [
        (len(part), part) if part.isdigit() else (99, part)
        for part in re.findall(r"\d+|\D+", task_id)
    ]


def new_uid() -> str:
    return os.urandom(6).hex()

"""Clashes that a merge recorded beside a task, until someone settles them."""

from collections.abc import Mapping
from typing import Any

from taskgraph_git.tasks.fields import metadata_of
from taskgraph_git.tasks.graph import Task

CLASHES = "clashes"


def _records(holder: Mapping[str, Any]) -> list[Any]:
    records = metadata_of(holder).get(CLASHES)
    return records if isinstance(records, list) else []


def clashing_fields(task: Task) -> list[str]:
    """The fields of this task, or of its subtasks, that wait for a decision."""
    return [record["field"] for record in _records(task.raw)]


def settle_field(task: Task, field: str) -> None:
    """Setting a field is a decision, even when the value stays the same."""
    if field in clashing_fields(task):
        metadata = task.edit()["metadata"]
        metadata[CLASHES] = [record for record in metadata[CLASHES] if record["field"] != field]

"""A task's fields as plain JSON, apart from those that have rules of their own."""

from typing import Any

from taskgraph_git.merge.clashes import with_contests
from taskgraph_git.tasks import fields, ids, receipts
from taskgraph_git.tasks.clashes import WHOLE_TASK
from taskgraph_git.tasks.fields import PARENT_FIELDS
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json

_OWN_RULES = ("id", "dependencies", "spend")
# Holds a field's place in the order of keys.
GAP = object()


def plain_fields(task: Task | None) -> Json:
    """The task with its open clashes in place, and with gaps for what has its own rules."""
    if task is None:
        return {}
    plain = with_contests(task.raw, besides=(*_OWN_RULES, *WHOLE_TASK))
    gaps = [key for key in _OWN_RULES if key in plain]
    if task.parent:
        gaps += [key for key in PARENT_FIELDS if ids.canonical(plain.get(key)) == task.parent.id]
    elif "subtasks" in plain:
        gaps.append("subtasks")
    plain.update(dict.fromkeys(gaps, GAP))
    if metadata := fields.metadata_of(plain):
        plain["metadata"] = {k: v for k, v in metadata.items() if k not in receipts.PARTS}
    return plain


def subtask_entries(task: Task | None) -> list[Any]:
    stored = task.raw.get("subtasks") if task else None
    if isinstance(stored, list):
        return stored
    return [stored] if stored else []


def strays_among(stored: list[Any], tasks: list[Task]) -> list[Any]:
    """Entries of a task list that are not tasks. They are kept all the same."""
    if len(stored) == len(tasks):
        return []
    known = {id(task.raw) for task in tasks}
    return [entry for entry in stored if id(entry) not in known]


def stray_subtasks(task: Task | None) -> list[Any]:
    return strays_among(subtask_entries(task), task.subtasks) if task else []

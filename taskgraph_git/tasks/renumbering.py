"""Giving a task another id, and leading links to it."""

from collections.abc import Callable, Sequence

from taskgraph_git.tasks import edits, ids
from taskgraph_git.tasks.clashes import open_on, records_of, store_records
from taskgraph_git.tasks.fields import PARENT_FIELDS
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json, clone

_SIDES = ("base", "ours", "theirs")


def renumbered(task: Task, own_id: str) -> Json:
    """A copy of the task under that id, in which its subtasks still name it and each other."""
    raw: Json = clone(task.raw)
    raw["id"] = ids.spelled_like(raw.get("id"), own_id)
    old_prefix = f"{task.id}."

    def moved(value: object) -> object:
        name = ids.canonical(value)
        if name.startswith(old_prefix):
            return f"{own_id}.{name.removeprefix(old_prefix)}"
        return value

    for subtask in raw["subtasks"] if task.subtasks else ():
        if not isinstance(subtask, dict):
            continue
        for key in PARENT_FIELDS:
            if ids.canonical(subtask.get(key)) == task.id:
                subtask[key] = ids.spelled_like(subtask[key], own_id)
        if "id" in subtask:
            subtask["id"] = moved(subtask["id"])
        if isinstance(subtask.get("dependencies"), list):
            subtask["dependencies"] = [*map(moved, subtask["dependencies"])]
    return raw


def overwrite(task: Task, content: Json) -> None:
    """Views of its graph are stale until that is reloaded."""
    raw = task.edit()
    raw.clear()
    raw.update(content)


def redirect(task: Task, meant: Callable[[str], Sequence[str]]) -> None:
    """Replace each id that the task depends on by those that `meant` gives for it.

    A clash over its dependencies stays open, with the same change to each side.
    """
    for record in open_on("dependencies", task.raw):
        sides = {side: _led(task, record[side], meant) for side in _SIDES if side in record}
        if record | sides != record:
            records = [each | sides if each == record else each for each in records_of(task.raw)]
            store_records(task.edit(), records)
    stored = task.raw.get("dependencies")
    if (links := _led(task, stored, meant)) is not stored:
        task.edit()["dependencies"] = links


def _led(task: Task, stored: object, meant: Callable[[str], Sequence[str]]) -> object:
    named = [(value, task.meaning_of(value)) for value in ids.dependency_values(stored)]
    if all([old] == [*meant(old)] for _, old in named):
        return stored
    spelled = {}
    for value, old in named:
        for new in meant(old):
            is_kept = new == old
            spelled[new] = (
                value if is_kept else edits.reference(task, new, ids.spelled_like(value, new))
            )
    return list(spelled.values())

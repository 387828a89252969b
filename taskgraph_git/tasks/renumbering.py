"""Giving a task another id, and leading links to it."""

from collections.abc import Callable, Sequence

from taskgraph_git.tasks import edits, ids
from taskgraph_git.tasks.fields import PARENT_FIELDS
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json, clone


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
    """Replace each id that the task depends on by those that `meant` gives for it."""
    if all([name] == [*meant(name)] for name in task.dependencies):
        return
    spelled = {}
    for value in ids.dependency_values(task.raw["dependencies"]):
        old = task.meaning_of(value)
        for new in meant(old):
            is_kept = new == old
            spelled[new] = (
                value if is_kept else edits.reference(task, new, ids.spelled_like(value, new))
            )
    task.edit()["dependencies"] = list(spelled.values())

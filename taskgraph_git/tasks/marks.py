"""What lets a task be recognised on another branch, where its id may differ."""

from collections.abc import Mapping
from typing import Any

from taskgraph_git.tasks.fields import metadata_of, own_metadata, text_of
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json

# Fingerprints and uids that a task had before we renumbered, rewrote or merged it.
FORMERLY = "formerly"
# On a tag or parent: the former marks of the tasks that were removed from it.
REMOVED = "removedMarks"


def fingerprint(task: Mapping[str, Any]) -> str:
    from hashlib import blake2s

    text = "\0".join(text_of(task.get(field)).strip() for field in ("title", "description"))
    return blake2s(text.encode(errors="replace"), digest_size=6).hexdigest()


def of_removed(holder: Mapping[str, Any]) -> list[str]:
    return former_marks(holder, REMOVED)


def former_marks(task: Mapping[str, Any], key: str = FORMERLY) -> list[str]:
    marks = metadata_of(task).get(key)
    return [mark for mark in marks if isinstance(mark, str)] if isinstance(marks, list) else []


def remember(task: Json, mark: str) -> None:
    if mark not in former_marks(task):
        task["metadata"] = own_metadata(task) | {FORMERLY: [*former_marks(task), mark]}


def key_of(task: Task) -> str:
    """A short name for the task that renumbering does not change."""
    return task.uid or fingerprint(task.raw)


def all_keys_of(task: Task) -> set[str]:
    """Every key that an earlier commit may know the task by."""
    return {key_of(task), fingerprint(task.raw), *former_marks(task.raw)}


def subject_of(task: Task) -> str:
    """The task as one line of a commit message."""
    line = _plain(f"{task.id}: {task.title}"[:200])
    return f"task {line[:59]}…" if len(line) > 60 else f"task {line}"


def trailer(task: Task) -> str:
    """The line that ties a commit to its task."""
    return f"Task: {_plain(task.id)} ({_plain(key_of(task))})"


def _plain(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())

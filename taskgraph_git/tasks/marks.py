"""What lets a task be recognised on another branch, where its id may differ."""

from collections.abc import Mapping
from typing import Any
lazy from hashlib import blake2s, sha256

from taskgraph_git.tasks import ids
from taskgraph_git.tasks.fields import metadata_of, own_metadata, text_of
from taskgraph_git.tasks.file import DEFAULT_TAG
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.jsontext import Json

# Fingerprints and uids that a task had before we renumbered, rewrote or merged it.
FORMERLY = "formerly"
# On a tag or task: the highest id that was removed from it, so that none is used twice.
HIGHEST_ID = "highestId"
# The tag's mark again, on a task, because Task Master replaces a tag's metadata.
HIGHEST_TASK_ID = "highestTaskId"
# A checksum for the name of each PRD that was planned. It stands in the tag's metadata, and in
# that of the planned tasks, because Task Master replaces the tag's.
PLANNED_FROM = "plannedFrom"
# A change to these is no change to the task.
KEYS = ("uid", FORMERLY, HIGHEST_TASK_ID)
# The lines of a commit message that tie it to a task.
TASK, REVERTS_TASK, COMMITS = TRAILER_STARTS = ("Task: ", "Reverts-Task: ", "Commits: ")


def fingerprint(task: Mapping[str, Any]) -> str:
    text = "\0".join(text_of(task.get(field)).strip() for field in ("title", "description"))
    return blake2s(text.encode(errors="replace"), digest_size=6).hexdigest()


def prd_checksum(text: str) -> str:
    return sha256(text.strip().encode()).hexdigest()[:12]


def former_marks(task: Mapping[str, Any]) -> list[str]:
    marks = metadata_of(task).get(FORMERLY)
    return [mark for mark in marks if isinstance(mark, str)] if isinstance(marks, list) else []


def remember(task: Json, mark: str) -> None:
    if mark not in former_marks(task):
        task["metadata"] = own_metadata(task) | {FORMERLY: [*former_marks(task), mark]}


def may_be_one(a: Task, b: Task) -> bool:
    """Different uids are different tasks, unless one of them remembers being the other."""
    if not (a.uid and b.uid) or a.uid == b.uid:
        return True
    return not {a.uid, *former_marks(a.raw)}.isdisjoint([b.uid, *former_marks(b.raw)])


def key_of(task: Task) -> str:
    """A short name for the task that renumbering does not change."""
    return task.uid or fingerprint(task.raw)


def all_keys_of(task: Task) -> set[str]:
    """Every key that an earlier commit may know the task by."""
    key = key_of(task)
    # A uid from `adopt` begins with the fingerprint that the task then had.
    stem = key[:12] if key[12:13] == "-" else key
    return {key, stem, fingerprint(task.raw), *former_marks(task.raw)}


def subject_of(task: Task) -> str:
    """The task as one line of a commit message."""
    line = plain(f"{task.id}: {task.title}"[:200])
    return f"task {line[:59]}…" if len(line) > 60 else f"task {line}"


def trailer(task: Task, start: str = TASK) -> str:
    """The line that ties a commit to its task. A copied tag has the same ids and keys."""
    tag = task.graph.tag
    name = task.id if tag == DEFAULT_TAG else f"{task.id} in {tag}"
    return f"{start}{plain(name)} ({plain(key_of(task))})"


def plain(text: str) -> str:
    """As one line of a commit message."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def highest_removed(holder: Graph | Task) -> int:
    """The highest number of a task that was removed from the tag, or of a subtask from the task."""
    found = [metadata_of(holder.raw).get(HIGHEST_ID)]
    if isinstance(holder, Graph):
        marked = (task for task in holder.tasks if "metadata" in task.raw)
        found += [task.metadata.get(HIGHEST_TASK_ID) for task in marked]
    return ids.highest_number(ids.canonical(mark) for mark in found if mark)


def highest_ever(holder: Graph | Task) -> int:
    """The highest number that a task of the tag, or a subtask of the task, has or had."""
    return max(highest_removed(holder), ids.highest_number(c.own_id for c in holder.children))

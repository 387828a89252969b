"""The meaning of field values, as people and other tools write them."""

from collections.abc import Iterable, Mapping
from typing import Any

from taskgraph_git.errors import UsageError
from taskgraph_git.tasks.ids import canonical, dependency_values
from taskgraph_git.tasks.jsontext import same

STATUSES = ("pending", "in-progress", "review", "done", "deferred", "cancelled", "blocked")
PRIORITIES = ("critical", "high", "medium", "low")
# These satisfy a dependency.
FINISHED = frozenset({"done", "cancelled"})
# On a task that is being worked on, these are someone's decision to stop.
WITHDRAWN = frozenset({"cancelled", "deferred", "blocked"})
OPEN = frozenset({"pending", "in-progress"})
SAID_FINISHED = frozenset({"review", "done"})
# In a subtask, other tools repeat its parent's id under one of these.
PARENT_FIELDS = ("parentTaskId", "parentId", "parentTask")
TEXT_FIELDS = ("title", "description", "details", "testStrategy")

_BLANKS: tuple[Any, ...] = (None, "", [], {})
_STATUS_SPELLINGS = {status: status for status in STATUSES} | {
    "": "pending",
    "todo": "pending",
    "to-do": "pending",
    "inprogress": "in-progress",
    "completed": "done",
    "complete": "done",
    "canceled": "cancelled",
}


def text_of(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return "\n".join(map(text_of, value))
    return "" if value is None else str(value)


def title_of(task: Mapping[str, Any]) -> str:
    return text_of(task.get("title")) or text_of(task.get("description")).partition("\n")[0]


def status_of(value: Any) -> str:
    """One of STATUSES, or the unknown word itself, which is neither ready nor finished."""
    if type(value) is str and value in _STATUS_SPELLINGS:
        return _STATUS_SPELLINGS[value]
    word = "-".join(text_of(value).lower().replace("_", " ").split())
    return _STATUS_SPELLINGS.get(word, word)


def status_of_parent(of_subtasks: Iterable[str]) -> str:
    statuses = {*of_subtasks} - {"cancelled"}
    if statuses and statuses <= {"done", "review"}:
        return "review" if "review" in statuses else "done"
    return "in-progress" if statuses & {"done", "review", "in-progress"} else "pending"


def priority_of(value: Any) -> str:
    return text_of(value).strip().lower() or "medium"


def priority_rank(priority: str) -> int:
    return PRIORITIES.index(priority if priority in PRIORITIES else "medium")


def score_of(value: Any) -> int | float | None:
    """A complexity score from 1 to 10, also when it is stored as a string."""
    if value is None or isinstance(value, bool):
        return None
    try:
        score = float(value)
    except TypeError, ValueError, OverflowError:
        return None
    if not 1 <= score <= 10:
        return None
    return int(score) if score.is_integer() else score


def metadata_of(holder: Mapping[str, Any]) -> Mapping[str, Any]:
    metadata = holder.get("metadata")
    return metadata if isinstance(metadata, dict) else {}


def own_metadata(holder: dict[str, Any]) -> dict[str, Any]:
    """The `metadata` object to write to. Any other value that stood there moves inside it."""
    metadata = holder.get("metadata")
    if not isinstance(metadata, dict):
        metadata = holder["metadata"] = {"value": metadata} if metadata else {}
    return metadata


def parse_status(word: str) -> str:
    status = status_of(word)
    if status not in STATUSES or not word.strip():
        raise UsageError(f'"{word}" is not a status.', f"Use one of: {', '.join(STATUSES)}.")
    return status


def parse_priority(word: str) -> str:
    priority = priority_of(word)
    if priority not in PRIORITIES:
        raise UsageError(f'"{word}" is not a priority.', f"Use one of: {', '.join(PRIORITIES)}.")
    return priority


def equivalent(field: str, a: Any, b: Any) -> bool:
    """Whether two values of a task's field differ only in how they are written."""
    if same(a, b):
        return True
    if field == "status":
        return status_of(a) == status_of(b)
    if field == "priority":
        return priority_of(a) == priority_of(b)
    if field == "complexity" and score_of(a):
        return score_of(a) == score_of(b)
    if field == "dependencies":
        return [*map(canonical, dependency_values(a))] == [*map(canonical, dependency_values(b))]
    return a in _BLANKS and b in _BLANKS

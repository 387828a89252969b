"""A task's status, where its subtasks have a say in it."""

from taskgraph_git.merge.lineage import Lineage
from taskgraph_git.tasks import fields
from taskgraph_git.tasks.clashes import fields_in_clash
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json


def status_from_subtasks(each: Lineage, merged: Json) -> str | None:
    """Where each side's status only followed from its own changes to the subtasks."""
    base, ours, theirs = each.versions
    if not (base and ours and theirs and base.subtasks):
        return None
    if _progress(base) in (_progress(ours), _progress(theirs)):
        return None
    if not (_follows_subtasks(ours) and _follows_subtasks(theirs)):
        return None
    subtasks = [raw for raw in merged.get("subtasks") or () if isinstance(raw, dict)]
    if "status" in fields_in_clash(ours.raw, theirs.raw, *subtasks):
        return None
    status = fields.status_of_parent(fields.status_of(raw.get("status")) for raw in subtasks)
    return ours.raw.get("status") if status == ours.status else status


def _progress(task: Task) -> list[tuple[str, str]]:
    return [(subtask.id, subtask.status) for subtask in task.subtasks]


def _follows_subtasks(task: Task) -> bool:
    return task.status == fields.status_of_parent(subtask.status for subtask in task.subtasks)

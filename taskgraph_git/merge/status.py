"""A task's status, where more than the three-way rule decides it."""

from taskgraph_git.merge.clashes import MISSING, record_of
from taskgraph_git.merge.lineage import Lineage
from taskgraph_git.tasks import fields
from taskgraph_git.tasks.clashes import fields_in_clash
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json

_LEAST_FAR_FIRST = ("pending", "deferred", "blocked", "in-progress", "review", "cancelled", "done")


def settle_as_furthest(merged: Json, records: list[Json]) -> list[Json]:
    """Returns the clash records that are left."""
    rivals = [record.get("theirs") for record in records if record["field"] == "status"]
    by_meaning = {fields.status_of(value): value for value in (*rivals, merged.get("status"))}
    if not (rivals and by_meaning.keys() <= {*_LEAST_FAR_FIRST}):
        return records
    merged["status"] = by_meaning[max(by_meaning, key=_LEAST_FAR_FIRST.index)]
    return _without_status(records)


def follow_subtasks(each: Lineage, merged: Json, records: list[Json]) -> list[Json]:
    """Returns the clash records that are left."""
    if status := _status_from_subtasks(each, merged):
        merged["status"] = status
        return _without_status(records)
    return records


def buries_a_subtask(each: Lineage, children: list[Lineage], merged: Json) -> bool:
    """Whether it is finished, with an open subtask that whoever finished it never saw open."""
    if len(each.sides) < 2 or fields.status_of(merged.get("status")) not in fields.FINISHED:
        return False
    for child, raw in zip(children, merged.get("subtasks") or (), strict=False):
        is_open = fields.status_of(raw.get("status")) not in fields.FINISHED
        if is_open and not any(task.top.finished and not task.finished for task in child.sides):
            return True
    return False


def reopen(each: Lineage, merged: Json) -> list[Json]:
    """As adding a subtask would. To undo a cancellation is for a person, so that clashes."""
    finished = merged["status"]
    statuses = (raw.get("status") for raw in merged["subtasks"] if isinstance(raw, dict))
    reopened = fields.status_of_parent(map(fields.status_of, statuses))
    old = each.base.raw.get("status", MISSING) if each.base else MISSING
    if fields.status_of(finished) == "cancelled" and each.latest.finished:
        return [record_of("status", old, finished, reopened)]
    merged["status"] = reopened
    if fields.status_of(finished) == "cancelled":
        return [record_of("status", old, reopened, finished)]
    return []


def _without_status(records: list[Json]) -> list[Json]:
    return [record for record in records if record["field"] != "status"]


def _status_from_subtasks(each: Lineage, merged: Json) -> str | None:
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

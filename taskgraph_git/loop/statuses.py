"""What taking and giving back a task does to its status, and to those of its subtasks."""

from typing import Any

from taskgraph_git.loop.work import Work
from taskgraph_git.tasks import edits, fields
from taskgraph_git.tasks.graph import Task

# Any other status on a claimed task is someone's decision, and stays.
UNDER_WAY = ("in-progress", "review", "done")
SAID_FINISHED = ("review", "done")


def _parts(task: Task) -> dict[str, Task]:
    return {"": task, **{subtask.own_id: subtask for subtask in task.subtasks}}


def _put_back(part: Task, stored: Any) -> None:
    if part.raw.get("status") != stored:
        raw = part.edit()
        raw["status"] = stored
        if stored is None:
            del raw["status"]


def take(unit: Task, work: Work) -> None:
    parts = _parts(unit.top)
    work.prior = {key: part.raw.get("status") for key, part in parts.items()}
    work.claimed, work.retry, work.unit = True, False, unit.own_id if unit.parent else ""
    for key in work.finished_subtasks:
        if key in parts and parts[key].status == "review":
            _put_back(parts[key], "done")
    _put_back(unit, "in-progress" if work.stage == "develop" else "review")


def reopen_subtasks(task: Task, work: Work) -> None:
    """Those that were finished only on a branch that is gone."""
    for subtask in task.subtasks:
        if subtask.own_id in work.finished_subtasks and subtask.status in SAID_FINISHED:
            edits.set_field(subtask, "status", "pending")
            work.prior[subtask.own_id] = "pending"
    work.finished_subtasks = []


def hide_claim(task: Task, work: Work) -> None:
    """Make it look as it did before the claim: a commit must not say that unlanded work is done."""
    for key, part in _parts(task).items():
        is_ours = work.branch or key == work.unit
        if is_ours and key in work.prior and part.status in UNDER_WAY:
            _put_back(part, work.prior[key])


def give_back(task: Task, work: Work, status: str | None, note: str) -> None:
    """End the claim. With no `status`, the task is open again."""
    parts = _parts(task)
    unit = parts.get(work.unit, task)
    moved = [
        key
        for key, part in parts.items()
        if key and part.status == "done" and fields.status_of(work.prior.get(key)) != "done"
    ]
    if work.branch and status != "done":
        work.finished_subtasks = moved
        for key in moved:
            _put_back(parts[key], "review")  # Its code is only on the branch.
    if status:
        edits.set_field(task if status in SAID_FINISHED else unit, "status", status)
    elif unit.status == "in-progress" or (work.gated and unit is task and task.status in UNDER_WAY):
        before = work.prior.get(work.unit)
        is_open = fields.status_of(before) in ("pending", "in-progress")
        if work.branch or unit is not task or not moved or task.status != "in-progress":
            _put_back(unit, before if is_open else "pending")
    if note:
        edits.add_note(unit, note)
    work.claimed = False

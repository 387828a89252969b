"""`set-status`: a decision when a person runs it, and a report when an agent of the loop does."""

from collections.abc import Sequence
from typing import NamedTuple

from taskgraph_git.errors import TaskgraphError, UsageError
from taskgraph_git.tasks import edits, fields, notes, own_task, running
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.project import Project


class StatusChange(NamedTuple):
    named: list[Task]
    parents: list[Task]  # Those whose status followed their subtasks'.


def set_statuses(
    project: Project,
    tag: str | None,
    typed_ids: Sequence[str],
    status: str,
    no_changes: str | None = None,
) -> StatusChange:
    """`no_changes` is the reason why they are done though nothing was changed."""
    if no_changes is None:
        return _set(project, tag, typed_ids, status)
    if status not in fields.SAID_FINISHED or not no_changes.strip():
        raise UsageError(
            "--no-changes goes with done, and needs a reason.",
            'Like this: taskgraph set-status 3 done --no-changes "It is there already"',
        )
    change = _set(project, tag, typed_ids, status)
    with project.editing_graph(tag) as graph:
        for task in _find(graph, typed_ids):
            note = notes.NO_CHANGES + no_changes
            edits.add_note(task, note, by_agent=project.report is not None)
    if project.report:
        project.report.no_changes.touch()
    return change


def _set(project: Project, tag: str | None, typed_ids: Sequence[str], status: str) -> StatusChange:
    if project.report:
        return _report(project, tag, typed_ids, status)
    with project.editing() as file:
        graph = file.graph(project.current_tag(file, tag))
        change = _apply(_find(graph, typed_ids), status)
        running.note_decisions(project.state_dir, file, [*change.named, *change.parents])
    return change


def _report(
    project: Project, tag: str | None, typed_ids: Sequence[str], status: str
) -> StatusChange:
    assert project.report
    with project.lock():
        graph = project.graph(tag)
        tasks, own = _find(graph, typed_ids), own_task.own_task_in(graph)
        for task in tasks:
            _refuse_if_not_its_call(own, task, status)
        others = [task for task in tasks if not (own and task.top is own.top)]
        change = _apply([task for task in tasks if task not in others], status)
        if own and own.top.status == "done" and own_task.is_gated():
            own.top.edit()["status"] = "review"
        project.report.add_statuses([*change.named, *change.parents])
    if not others:
        return change
    with project.editing_graph(tag) as graph:
        edited = _apply([graph.get(task.id) for task in others], status)
    return StatusChange(change.named + edited.named, change.parents + edited.parents)


def _refuse_if_not_its_call(own: Task | None, task: Task, status: str) -> None:
    if own is None:
        return
    if own.top is not task.top and status in fields.SAID_FINISHED and own_task.is_gated():
        raise TaskgraphError(
            f"Only the agent that works on {task.id} can finish it. Your task is {own.id}.",
            f"If you did part of it, say so with `taskgraph note {task.id} TEXT`.",
        )
    if own is task and task.status in fields.WITHDRAWN and status not in fields.WITHDRAWN:
        raise TaskgraphError(
            f"Task {task.id} was set to {task.status} while you worked, and stays so.",
            "Commit what you have, and stop.",
        )


def _find(graph: Graph, typed_ids: Sequence[str]) -> list[Task]:
    return [graph.get(own_task.as_meant(graph, typed)) for typed in typed_ids]


def _apply(tasks: list[Task], status: str) -> StatusChange:
    parents = {task.parent: task.parent.status for task in tasks if task.parent}
    for task in tasks:
        edits.set_status(task, status)
    return StatusChange(tasks, [parent for parent, old in parents.items() if parent.status != old])

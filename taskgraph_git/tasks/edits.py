"""Every change that a command can make to a graph."""

import time
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from taskgraph_git.errors import TaskgraphError, UsageError
from taskgraph_git.tasks import fields, ids, marks, notes, queries
from taskgraph_git.tasks.clashes import clashing_fields, open_records, settle_field
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.jsontext import Json, same


def set_fields(task: Task, values: Mapping[str, Any]) -> None:
    before = marks.fingerprint(task.raw)
    for field, value in values.items():
        set_field(task, field, value)
    if not task.uid and marks.fingerprint(task.raw) != before:
        marks.remember(task.edit(), before)


def set_field(task: Task, field: str, value: Any) -> None:
    if not (field in task.raw and same(task.raw[field], value)):
        raw = task.edit()
        raw[field] = value
        if "updatedAt" in raw:
            raw["updatedAt"] = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime())
    settle_field(task, field)


def set_status(task: Task, status: str) -> None:
    set_field(task, "status", status)
    if task.parent:
        follow_subtasks(task.parent, reopened=status not in fields.FINISHED)


def follow_subtasks(parent: Task, *, reopened: bool) -> None:
    held_by_choice = parent.status not in ("pending", "in-progress", "review", "done")
    if held_by_choice or (parent.status == "done" and not reopened):
        return
    if "status" in clashing_fields(parent):
        return
    status = fields.status_of_parent(subtask.status for subtask in parent.subtasks)
    if status != parent.status and (reopened or status != "pending"):
        set_status(parent, status)


def add_note(task: Task, note: str, *, by_agent: bool = False) -> None:
    if not note.strip():
        raise UsageError("The note is empty.", "Give its text after the id.")
    stamped = notes.stamped(note, by_agent=by_agent)

    def noted(details: Any) -> Any:
        if isinstance(details, list):
            return [*details, stamped]
        return f"{fields.text_of(details)}\n\n{stamped}" if details else stamped

    raw = task.edit()
    # A note chooses no side in a clash, so it goes on both.
    for record in open_records(raw):
        if record["field"] == "details":
            record.update(ours=noted(record.get("ours")), theirs=noted(record.get("theirs")))
    raw["details"] = noted(raw.get("details"))


def add_task(graph: Graph, values: Mapping[str, Any], depends_on: Iterable[str] = ()) -> Task:
    """Add a task with the fields in `values`, under the next free id."""
    targets = [graph.get(typed).id for typed in depends_on]
    raw = _new(next_task_id(graph), {"priority": "medium", **values, "subtasks": []})
    graph.edit()["tasks"].append(raw)
    graph.reload()
    return _with_dependencies(graph.tasks[-1], targets)


def add_subtask(parent: Task, values: Mapping[str, Any], depends_on: Iterable[str] = ()) -> Task:
    """Add a subtask. In `depends_on`, a bare id is a sibling if there is one."""
    graph = parent.graph
    if parent.parent:
        raise UsageError(
            f"{parent.id} is a subtask, and cannot have subtasks of its own.",
            f"Add it to task {parent.parent.id}, or run `taskgraph edit {parent.id} --promote`.",
        )
    stored = parent.raw.get("subtasks") or []
    if not isinstance(stored, list):
        raise TaskgraphError(
            f'"subtasks" of task {parent.id} is not a list.', "Make it one in the tasks file."
        )
    targets = [(graph.find(f"{parent.id}.{typed}") or graph.get(typed)).id for typed in depends_on]
    siblings = parent.subtasks
    number = next_subtask_number(parent, targets)
    example = (siblings[-1] if siblings else parent).raw.get("id")
    own_id = number if isinstance(example, int | float) else str(number)
    parent.edit()["subtasks"] = [*(parent.edit().get("subtasks") or []), _new(own_id, values)]
    graph.reload()
    subtask = _with_dependencies(graph.get(f"{parent.id}.{number}"), targets)
    if subtask.top.status == "done":
        follow_subtasks(subtask.top, reopened=not subtask.finished)
    return subtask


def add_dependency(task: Task, target: Task) -> None:
    kin = {task.parent: "its own parent", task: "itself"}
    if relation := "its own subtask" if target.parent is task else kin.get(target):
        raise TaskgraphError(f"{task.id} cannot wait for {relation}.", "Name another task.")
    for waiter in (task, *(sub for sub in task.subtasks if not (sub.finished or task.finished))):
        if chain := queries.chain_between(target, waiter):
            raise TaskgraphError(
                f"That would make a cycle: {' → '.join([waiter.id, *chain])}.",
                "Remove one link first, with `taskgraph depend ID ON --remove`.",
            )
    stored = ids.dependency_values(task.raw.get("dependencies"))
    added = [] if target.id in task.dependencies else [reference(task, target.id)]
    set_field(task, "dependencies", [*stored, *added])


def remove_dependency(task: Task, target_id: str) -> None:
    stored = ids.dependency_values(task.raw.get("dependencies"))
    kept = [value for value in stored if task.meaning_of(value) != target_id]
    if len(kept) == len(stored):
        raise TaskgraphError(
            f"{task.id} does not depend on {target_id}.",
            f"`taskgraph show {task.id}` lists its dependencies.",
        )
    set_field(task, "dependencies", kept)


def after_removing(graph: Graph, tasks: Collection[Task]) -> tuple[list[Task], set[str]]:
    """The tasks and subtasks that would stay, and the ids that would be gone."""
    leaving = {part for task in tasks for part in (task, *task.subtasks)}
    staying = [other for other in graph.walk() if other not in leaving]
    # Where ids repeat, the task that stays takes over the references.
    return staying, {task.id for task in leaving} - {other.id for other in staying}


def remove_tasks(graph: Graph, tasks: Collection[Task]) -> list[str]:
    """Remove them, their subtasks and all references to them. Returns the ids that referred."""
    staying, gone = after_removing(graph, tasks)
    referring = [other for other in staying if not gone.isdisjoint(other.dependencies)]
    for other in referring:
        for target_id in gone.intersection(other.dependencies):
            remove_dependency(other, target_id)
    _detach(graph, tasks)
    return [other.id for other in referring]


def remove_all_tasks(graph: Graph) -> None:
    _detach(graph, graph.tasks)
    graph.edit()["tasks"] = []


def promote(subtask: Task, new_id: int | str | None = None) -> Task:
    """Turn a subtask into a task. What it waits for, and what waits for it, stay the same."""
    graph = subtask.graph
    if subtask.parent is None:
        raise UsageError(f"{subtask.id} is already a task.", "Only subtasks can be promoted.")
    targets = [task_id for task_id in subtask.dependencies if task_id != subtask.parent.id]
    new_id = new_id or next_task_id(graph)
    for other in queries.dependents_of(subtask):
        remove_dependency(other, subtask.id)
        other.edit()["dependencies"].append(reference(other, ids.canonical(new_id), new_id))
    raw = {**subtask.edit(), "id": new_id, "priority": subtask.priority, "dependencies": []}
    raw.pop("parentTaskId", None)
    raw.setdefault("subtasks", [])
    graph.edit()["tasks"].append(raw)
    _detach(graph, [subtask])
    return _with_dependencies(graph.tasks[-1], targets)


def _detach(graph: Graph, tasks: Collection[Task]) -> None:
    by_parent: dict[Task | None, list[Task]] = {}
    for task in tasks:
        by_parent.setdefault(task.parent, []).append(task)
    # Subtasks first: editing a parent needs its place in the list.
    for parent, leaving in sorted(by_parent.items(), key=lambda group: group[0] is None):
        holder, key = (parent.edit(), "subtasks") if parent else (graph.edit(), "tasks")
        _retire_ids(parent or graph, leaving)
        dropped = {id(task.raw) for task in leaving}
        holder[key] = [raw for raw in holder[key] if id(raw) not in dropped]
    graph.reload()
    for parent in by_parent:
        if parent and (still_there := graph.find(parent.id)):
            follow_subtasks(still_there, reopened=False)


def _retire_ids(holder: Graph | Task, leaving: list[Task]) -> None:
    numbers = (marks.highest_removed(holder), ids.highest_number(t.own_id for t in leaving))
    if not (highest := max(numbers)):
        return
    fields.own_metadata(holder.edit())[marks.HIGHEST_ID] = highest
    if isinstance(holder, Graph):
        gone = set(leaving)
        staying = [task for task in holder.tasks if task not in gone]
        if staying and highest > ids.highest_number(task.id for task in staying):
            fields.own_metadata(staying[0].edit())[marks.HIGHEST_TASK_ID] = highest


def _new(task_id: int | str, values: Mapping[str, Any]) -> Json:
    if not fields.text_of(values.get("title")).strip():
        raise UsageError("A task needs a title.", "Give one with --title.")
    blank = dict.fromkeys(fields.TEXT_FIELDS, "")
    raw = {"id": task_id, **blank, "status": "pending", "dependencies": [], **values}
    raw["metadata"] = {**fields.metadata_of(values), "uid": ids.new_uid()}
    return raw


def _with_dependencies(task: Task, targets: list[str]) -> Task:
    if targets:
        task.edit()["dependencies"] = [reference(task, t) for t in dict.fromkeys(targets)]
    return task


def reference(task: Task, target_id: str, stored_id: Any = None) -> Any:
    """How `task` must spell `target_id`, in the style that the file uses for that id."""
    if task.meaning_of(target_id) != target_id:
        raise TaskgraphError(
            f"In {task.id}, {target_id} means the subtask {task.top.id}.{target_id}, "
            f"so it cannot name task {target_id}.",
            f"Let the parent wait for it: `taskgraph depend {task.top.id} {target_id}`.",
        )
    target = task.graph.find(target_id)
    if target and not target.parent:
        stored_id = target.raw["id"]
    return stored_id if type(stored_id) is int else target_id


def next_task_id(graph: Graph, taken: Iterable[str] = ()) -> int | str:
    example = graph.tasks[-1].raw["id"] if graph.tasks else ""
    number = marks.highest_ever(graph) + 1
    # A dangling reference must not come to mean the new task.
    named = {task_id for task in graph.tasks for task_id in task.dependencies}
    named.update(taken)
    while str(ids.numbered_like(example, number)) in named:
        number += 1
    return ids.numbered_like(example, number)


def next_subtask_number(parent: Task, targets: Iterable[str] = ()) -> int:
    # A new sibling must not capture a bare id that means a task today.
    named = {task_id for sibling in parent.subtasks for task_id in sibling.dependencies}
    named.update(targets)
    number = marks.highest_ever(parent) + 1
    while str(number) in named or f"{parent.id}.{number}" in named:
        number += 1
    return number

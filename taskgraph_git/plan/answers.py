"""Applying a model's answer to a graph. Only the fields named here can be set by one."""

from collections.abc import Collection, Mapping

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.tasks import edits, fields, ids
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.jsontext import Json

_TASK_FIELDS = (*fields.TEXT_FIELDS, "priority", "complexity")


def _values(entry: Json, names: tuple[str, ...]) -> Json:
    return {name: entry[name] for name in names if name in entry}


def _by_id(entries: list[Json], parent: Task | None = None) -> dict[str, Json]:
    keyed = {
        ids.own_subtask_id(parent.id, e["id"]) if parent else ids.canonical(e["id"]): e
        for e in entries
    }
    if len(keyed) < len(entries):
        raise TaskgraphError("Two entries have the same id.")
    return keyed


def _link(graph: Graph, links: Mapping[str, Json], renamed: Mapping[str, str]) -> None:
    """Give each task in `links` the dependencies of its entry, checking every new one."""
    wanted: dict[str, list[str]] = {}
    for task_id, entry in links.items():
        if "dependencies" in entry:
            task = graph.get(task_id)
            named = map(ids.canonical, entry["dependencies"])
            wanted[task_id] = [renamed.get(name) or task.meaning_of(name) for name in named]
            for old in {*task.dependencies} - {*wanted[task_id]}:
                edits.remove_dependency(task, old)
    for task_id, targets in wanted.items():
        task = graph.get(task_id)
        for name in (name for name in targets if name not in task.dependencies):
            target = graph.find(name)
            if target is None:
                raise TaskgraphError(f'"{task.title}" depends on {name}, which does not exist.')
            edits.add_dependency(task, target)


def add_tasks(graph: Graph, entries: list[Json]) -> list[Task]:
    keyed = _by_id(entries)
    existing = {task.id for task in graph.walk()}
    for entry in entries:
        if missing := {*map(ids.canonical, entry["dependencies"])} - keyed.keys() - existing:
            raise TaskgraphError(
                f"Task {entry['id']} depends on {min(missing)}, which does not exist."
            )
    renamed = {key: edits.add_task(graph, _values(e, _TASK_FIELDS)).id for key, e in keyed.items()}
    _link(graph, {renamed[key]: entry for key, entry in keyed.items()}, renamed)
    return [graph.get(task_id) for task_id in renamed.values()]


def add_subtasks(parent: Task, entries: list[Json]) -> list[Task]:
    keyed = _by_id(entries, parent)
    return _write_subtasks(parent, keyed, new=keyed.keys())


def rewrite_tasks(graph: Graph, entries: list[Json], allowed: list[str]) -> list[Task]:
    keyed = _by_id(entries)
    if strangers := keyed.keys() - allowed:
        raise TaskgraphError(f"Task {min(strangers)} is not one of those to rewrite.")
    for task_id, entry in keyed.items():
        task = graph.get(task_id)
        edits.set_fields(task, _values(entry, fields.TEXT_FIELDS if task.parent else _TASK_FIELDS))
        if entry.get("subtasks") and not task.parent:
            subtasks = _by_id(entry["subtasks"], task)
            _write_subtasks(task, subtasks, new=subtasks.keys() - {s.own_id for s in task.subtasks})
    _link(graph, keyed, {})
    return [graph.get(task_id) for task_id in keyed]


def _write_subtasks(parent: Task, keyed: dict[str, Json], new: Collection[str]) -> list[Task]:
    graph, written = parent.graph, {}
    for key, entry in keyed.items():
        values = _values(entry, fields.TEXT_FIELDS)
        if key in new:
            written[key] = edits.add_subtask(graph.get(parent.id), values).id
        elif not (subtask := graph.get(f"{parent.id}.{key}")).finished:
            edits.set_fields(subtask, values)
            written[key] = subtask.id
    renamed = written | {f"{parent.id}.{key}": task_id for key, task_id in written.items()}
    _link(graph, {task_id: keyed[key] for key, task_id in written.items()}, renamed)
    return [graph.get(task_id) for task_id in written.values()]

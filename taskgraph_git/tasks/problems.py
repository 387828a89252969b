"""What is wrong with a tasks file. `validate` and the git hooks ask the same question."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from taskgraph_git.tasks import fields, ids, queries, schemas
from taskgraph_git.tasks.clashes import all_clashes
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.graph import Graph, Task


class Problem(NamedTuple):
    kind: str
    tag: str | None
    id: str | None
    message: str
    hint: str
    # The same fault in another version has one of these, though ids, titles or uids may differ.
    keys: list[tuple[Any, ...]]


def find_problems(file: TasksFile, already_checked: TasksFile | None = None) -> list[Problem]:
    """Every fault. The slow schema check skips tasks that are shared with `already_checked`."""
    problems = [
        Problem(
            "clash",
            clash.tag,
            clash.task.id if clash.task else None,
            f"{clash.place.capitalize() if not clash.task else 'Task ' + clash.task.id} "
            f"has an unsettled clash in {clash.field}.",
            "taskgraph resolve",
            [
                ("clash", clash.tag, clash.field, json.dumps(clash.record.get("theirs")), names)
                for names in _names([clash.task] if clash.task else [])
            ],
        )
        for clash in all_clashes(file)
    ]
    if not file.tags:
        file.graph("master")  # Says what is missing, unless the file is simply empty.
    for tag in file.tags:
        old = (
            already_checked.graph(tag) if already_checked and tag in already_checked.tags else None
        )
        problems += _graph_problems(file.graph(tag))
        problems += _field_problems(file.graph(tag), {*map(id, old.raw["tasks"])} if old else set())
    return problems


def new_problems(new: TasksFile, old: TasksFile) -> list[Problem]:
    problems = find_problems(new, already_checked=old) + repeated_keys(new)
    if not (problems and old.tags):
        return problems
    earlier = find_problems(old, already_checked=new) + repeated_keys(old)
    known = {key for problem in earlier for key in problem.keys}
    return [problem for problem in problems if known.isdisjoint(problem.keys)]


def repeated_keys(file: TasksFile) -> list[Problem]:
    """Keys written twice in one object, as text merges leave them. Only the last is read."""
    problems: list[Problem] = []

    def check(pairs: list[tuple[str, Any]]) -> None:
        merged = dict(pairs)
        if len(merged) < len(pairs):
            task_id = ids.canonical(merged.get("id")) or None
            for key, times in Counter(key for key, _ in pairs).items():
                if times > 1:
                    where = f" in task {task_id}" if task_id else ""
                    message = f'The key "{key}" stands {times} times{where}; only the last counts.'
                    hint = "Keep one of them in the tasks file."
                    problems.append(
                        Problem("repeated-key", None, task_id, message, hint, [(key, task_id)])
                    )

    json.loads(file.source.text, object_pairs_hook=check)
    return problems


def _names(tasks: list[Task]) -> list[frozenset[str]]:
    """The ways to know them again: after a retitling, a renumbering or `adopt`, one still holds."""
    return [
        frozenset(task.uid or task.title for task in tasks),
        frozenset(task.title for task in tasks),
        frozenset(task.id for task in tasks),
    ]


def _graph_problems(graph: Graph) -> Iterator[Problem]:
    def problem(kind: str, task_id: str, message: str, hint: str, *key: Any) -> Problem:
        return Problem(kind, graph.tag, task_id, message, hint, [(kind, graph.tag, *key)])

    tasks = list(graph.walk())
    for task_id, times in Counter(task.id for task in tasks).items():
        if times > 1:
            message = f"{times} tasks have the id {task_id}; only the first can be reached."
            yield problem(
                "duplicate-id", task_id, message, "taskgraph validate --fix", task_id, times
            )
    edges: dict[str, list[str]] = {}
    for task in tasks:
        dependencies = task.dependencies
        edges.setdefault(task.id, queries.must_come_first(task))
        for missing in (name for name in dependencies if graph.find(name) is None):
            message = f"Task {task.id} depends on {missing}, which does not exist."
            hint = f"taskgraph depend {task.id} {missing} --remove"
            yield problem("dangling-dependency", task.id, message, hint, missing)
        if task.status not in fields.STATUSES:
            message = f'Task {task.id} has the unknown status "{task.text("status")}".'
            hint = f"taskgraph set-status {task.id} pending"
            yield problem("unknown-status", task.id, message, hint, task.status)
    for cycle in queries.cycles(edges):
        message = f"These wait for each other: {' → '.join([*cycle, cycle[0]])}."
        links = pairwise([cycle[-1], *cycle])
        hint = next(
            f"taskgraph depend {waiter.id} {target} --remove"
            for name, target in links
            for waiter in (graph.get(name), graph.get(name).top)
            if target in waiter.dependencies
        )
        keys = [("cycle", graph.tag, names) for names in _names([*map(graph.get, cycle)])]
        yield Problem("cycle", graph.tag, cycle[0], message, hint, keys)


def _field_problems(graph: Graph, skip: set[int]) -> Iterator[Problem]:
    entries = [(n, raw) for n, raw in enumerate(graph.raw["tasks"], 1) if id(raw) not in skip]
    value = {graph.tag: {"tasks": [raw for _, raw in entries]}}
    for (_, _, index, *path), reason in schemas.violations("tasks", value):
        position, raw = entries[int(index)]
        task_id = ids.canonical(raw.get("id")) if isinstance(raw, dict) else ""
        name = f"Task {task_id}" if task_id else f"Entry {position} of the task list"
        message = f"{name}: {schemas.path_text(path)} {reason}.".replace(":  ", ": ")
        hint = "Correct it in the tasks file."
        yield Problem("schema", graph.tag, task_id or None, message, hint, [(graph.tag, reason)])

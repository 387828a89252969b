"""The shape of a graph: its steps, its critical path, and what holds a task back."""

from collections.abc import Collection
from typing import NamedTuple

from taskgraph_git.tasks import queries
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.scores import Scores

# What an unscored task is taken to weigh.
MIDDLE_SCORE = 5


class Shape(NamedTuple):
    levels: list[list[str]]
    critical_path: list[str]
    cycles: list[list[str]]

    @property
    def width(self) -> int:
        return max(map(len, self.levels), default=0)


class Blocker(NamedTuple):
    id: str
    status: str  # A task's status, or "missing" or "cycle".
    depth: int


def top_level_edges(tasks: list[Task]) -> dict[str, list[str]]:
    """Dependencies between whole tasks: waiting for 3.1 counts as waiting for 3."""
    edges: dict[str, list[str]] = {}
    for task in tasks:
        found = (task.graph.find(task_id) for task_id in task.dependencies)
        tops = (other.top.id for other in found if other and other.parent is not task)
        edges.setdefault(task.id, list(dict.fromkeys(tops)))
    return edges


def weights_of(tasks: list[Task], scores: Scores) -> dict[str, float]:
    return {task.id: scores.of(task) or MIDDLE_SCORE for task in tasks}


def shape_of(tasks: list[Task], scores: Scores) -> Shape:
    edges = top_level_edges(tasks)
    cycles = queries.cycles(edges)
    remaining = cycles
    while remaining:
        for cycle in remaining:
            edges[cycle[-1]].remove(cycle[0])
        remaining = queries.cycles(edges)
    depth = queries.levels(edges)
    levels: list[list[str]] = [[] for _ in range(max(depth.values(), default=-1) + 1)]
    for task_id in edges:
        levels[depth[task_id]].append(task_id)
    return Shape(levels, queries.critical_path(edges, weights_of(tasks, scores)), cycles)


def blockers_of(task: Task, unlanded: Collection[str] = ()) -> list[Blocker]:
    """Everything that `task` waits for, directly or not, each once and below its waiter."""

    def waits(waiter: Task) -> list[str]:
        inherited = queries.waiting_on(waiter.parent) if waiter.parent else []
        needed = filter(None, map(waiter.graph.find, waiter.dependencies if unlanded else ()))
        on_a_branch = [other.top.id for other in needed if other.top.id in unlanded]
        return [*inherited, *queries.waiting_on(waiter), *on_a_branch]

    blockers: list[Blocker] = []
    seen: set[str] = set()
    pending = [(task_id, 0) for task_id in reversed(waits(task))]
    while pending:
        task_id, depth = pending.pop()
        if task_id in seen:
            continue
        seen.add(task_id)
        found = task.graph.find(task_id)
        status = "missing" if found is None else "cycle" if found is task else found.status
        blockers.append(Blocker(task_id, status, depth))
        if found and found is not task:
            pending += [(other, depth + 1) for other in reversed(waits(found))]
    return blockers

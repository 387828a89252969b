"""Questions about the graph: what is ready, what is next, what waits for what."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from taskgraph_git.tasks import fields, ids
from taskgraph_git.tasks.clashes import clashing_fields
from taskgraph_git.tasks.graph import Graph, Task

Edges = Mapping[str, Collection[str]]


def waiting_on(task: Task) -> list[str]:
    """Dependencies that are unfinished or missing. A subtask never waits for its own parent."""
    find = task.graph.find
    return [
        task_id
        for task_id in task.dependencies
        if not ((found := find(task_id)) and (found.finished or found is task.parent))
    ]


def is_ready(task: Task) -> bool:
    """Whether someone could start on it now."""
    if task.status != "pending" or waiting_on(task) or task.graph.find(task.id) is not task:
        return False
    if task.parent and (task.parent.status != "in-progress" or waiting_on(task.parent)):
        return False
    return not clashing_fields(task.top)


def next_task(graph: Graph, skip: Collection[str] = ()) -> Task | None:
    """The best task to start. `skip` holds ids that someone else has, with their subtasks."""
    tasks = [task for task in graph.tasks if task.id not in skip]
    started = [sub for task in tasks if task.status == "in-progress" for sub in task.subtasks]
    ready = [sub for sub in started if sub.id not in skip and is_ready(sub)]
    others = [task for task in tasks if is_ready(task)]
    urgent = _critical_and_needed(graph)
    critical = [task for task in (*ready, *others) if task.top.id in urgent]
    if critical:
        ready = [task for task in critical if task.parent] or critical
    ready = ready or others
    if not ready:
        return None
    best = min(fields.priority_rank(task.priority) for task in ready)
    ready = [task for task in ready if fields.priority_rank(task.priority) == best]
    if len(ready) == 1:
        return ready[0]
    pool = [*graph.tasks, *started] if ready[0].parent else graph.tasks
    unblocks = count_dependents(open_edges(pool))
    most = max(unblocks.get(task.id, 0) for task in ready)
    ready = [task for task in ready if unblocks.get(task.id, 0) == most]
    return min(ready, key=lambda task: (len(task.dependencies), ids.sort_key(task.id)))


def _critical_and_needed(graph: Graph) -> set[str]:
    """The open critical tasks, and all that they wait for."""
    waiting = [task for task in graph.tasks if task.priority == "critical"]
    found = set()
    while waiting:
        task = waiting.pop()
        if task.id not in found and task.status in fields.OPEN:
            found.add(task.id)
            waiting += (other.top for other in map(graph.find, task.dependencies) if other)
    return found


def open_edges(tasks: Iterable[Task]) -> dict[str, list[str]]:
    return {task.id: task.dependencies for task in tasks if not task.finished}


def dependents_first(edges: Edges) -> Iterator[str]:
    """Each node before everything it depends on. Nodes in or below a cycle are left out."""
    dependents = dict.fromkeys(edges, 0)
    for targets in edges.values():
        for target in targets:
            if target in dependents:
                dependents[target] += 1
    free = [node for node, count in dependents.items() if count == 0]
    while free:
        node = free.pop()
        yield node
        for target in edges[node]:
            if target in dependents:
                dependents[target] -= 1
                if dependents[target] == 0:
                    free.append(target)


def count_dependents(edges: Edges) -> dict[str, int]:
    """How many nodes wait for each node, directly or not."""
    counts: dict[str, int] = {}
    waiting: dict[str, int] = {}  # One bit a node keeps a long chain fast.
    for bit, node in enumerate(dependents_first(edges)):
        mask = waiting.pop(node, 0)
        counts[node] = mask.bit_count()
        for target in edges[node]:
            if target in edges:
                waiting[target] = waiting.get(target, 0) | mask | 1 << bit
    return counts


def remaining_paths(edges: Edges, weights: Mapping[str, float]) -> dict[str, float]:
    """For each node, the weight of the heaviest chain that starts with it."""
    paths = {node: weights[node] for node in edges}
    for node in dependents_first(edges):
        for target in edges[node]:
            if target in paths:
                paths[target] = max(paths[target], weights[target] + paths[node])
    return paths


def levels(edges: Edges) -> dict[str, int]:
    """How many steps stand before each node: 0 for those that wait for nothing."""
    depth: dict[str, int] = {}
    for node in reversed(list(dependents_first(edges))):
        depth[node] = max((depth[t] + 1 for t in edges[node] if t in depth), default=0)
    return depth


def critical_path(edges: Edges, weights: Mapping[str, float]) -> list[str]:
    """The heaviest chain, first task first."""
    best: dict[str, tuple[float, str | None]] = {}
    for node in reversed(list(dependents_first(edges))):
        before = max((t for t in edges[node] if t in best), key=lambda t: best[t][0], default=None)
        best[node] = (weights[node] + (best[before][0] if before else 0), before)
    path: list[str] = []
    last = max(best, key=lambda node: best[node][0], default=None)
    while last:
        path.append(last)
        last = best[last][1]
    return path[::-1]


def cycles(edges: Edges) -> list[list[str]]:
    """Cycles that share no node, each as the ids along it. Empty only when there is none."""
    found: list[list[str]] = []
    seen: set[str] = set()
    for start in edges:
        if start in seen:
            continue
        seen.add(start)
        path, position, pending = [start], {start: 0}, [iter(edges[start])]
        while pending:
            target = next(pending[-1], None)
            if target is None:
                pending.pop()
                position.pop(path.pop(), None)
            elif target in position:
                cycle = [node for node in path[position[target] :] if node in position]
                if len(cycle) == len(path) - position[target]:
                    found.append(cycle)
                for node in cycle:
                    del position[node]
            elif target in edges and target not in seen:
                seen.add(target)
                position[target] = len(path)
                path.append(target)
                pending.append(iter(edges[target]))
    return found


def must_come_first(task: Task) -> list[str]:
    """Its dependencies; for a task its open subtasks too, and for a subtask its parent's."""
    parent = task.parent
    named = [task_id for task_id in task.dependencies if not (parent and task_id == parent.id)]
    if task.finished or task.top.finished:
        return named
    if parent:
        return [*named, *parent.dependencies]
    return [*named, *(subtask.id for subtask in task.subtasks if not subtask.finished)]


def chain_between(start: Task, goal: Task) -> list[str] | None:
    """The ids by which `start` already depends on `goal`, if it does."""
    came_from: dict[str, str | None] = {start.id: None}
    frontier = [start]
    while frontier and goal.id not in came_from:
        task = frontier.pop()
        for task_id in must_come_first(task):
            if task_id not in came_from and (found := task.graph.find(task_id)):
                came_from[task_id] = task.id
                frontier.append(found)
    if goal.id not in came_from:
        return None
    chain = [goal.id]
    while (previous := came_from[chain[-1]]) is not None:
        chain.append(previous)
    return chain[::-1]


def dependents_of(task: Task) -> list[Task]:
    return [other for other in task.graph.walk() if task.id in other.dependencies]

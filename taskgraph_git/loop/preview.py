"""What a run would do, and what that might cost, with nothing started."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from statistics import mean
from typing import NamedTuple

from taskgraph_git.config import Settings
from taskgraph_git.git.unlanded import held_back
from taskgraph_git.loop.developer import developer_setup
from taskgraph_git.loop.options import Options
from taskgraph_git.loop.selection import Selection, iteration_limit, next_unit
from taskgraph_git.loop.store import Journals
from taskgraph_git.loop.work import Work
from taskgraph_git.spend.bands import Setup
from taskgraph_git.spend.usage import all_runs, decided_tasks
from taskgraph_git.spend.view import COMPLETED
from taskgraph_git.tasks import edits
from taskgraph_git.tasks.clashes import clashing_fields
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.project import Project
from taskgraph_git.tasks.scores import Scores

# Each step of a sequential preview ranks the whole graph again, so large graphs get fewer.
_MOST_STEPS = 200
_FEWEST_STEPS = 10
_MOST_TASKS_RANKED = 100_000


class Step(NamedTuple):
    task: Task | None
    score: float | None
    setup: Setup
    only_lands: bool
    estimate: int | None


class Preview(NamedTuple):
    steps: list[Step]
    is_cut_short: bool
    samples: int


def preview(project: Project, graph: Graph, options: Options, settings: Settings) -> Preview:
    works, scores = Journals(project).by_task(graph), Scores(project, graph)
    limit, skip = iteration_limit(graph, works, options), options.left_to_others(graph)
    skip |= held_back(project, graph, in_whole=bool(options.workers))
    lands = {
        task_id
        for task_id, work in works.items()
        if work.needs_no_developer(graph.get(task_id).status)
    }
    most = min(max(_MOST_TASKS_RANKED // (len(graph.tasks) or 1), _FEWEST_STEPS), _MOST_STEPS)
    order: Sequence[Task | None]
    if options.picks_own_work:
        order = [None] * min(limit or 0, most)
    elif options.workers and not options.task_id:
        order = [*_parallel_order(Selection(graph, works, scores), options, skip)][:limit]
    else:
        order = [*_sequential_order(graph, works, options, skip, min(limit or 1, most))]
    history = _history(project)
    everything = [cost for costs in history.values() for cost in costs]
    steps = []
    for task in order:
        score = scores.of(task) if task else None
        work = works.get(task.top.id) if task else None
        setup = developer_setup(work, score, options, settings)
        only_lands = task is not None and task.id in lands
        estimate = 0 if only_lands else _estimate(task, history.get(setup, everything))
        steps.append(Step(task, score, setup, only_lands, estimate))
    is_cut_short = not options.workers and len(steps) == most and most != limit
    return Preview(steps, is_cut_short, len(everything))


def _estimate(task: Task | None, earlier_costs: list[int]) -> int | None:
    if not earlier_costs:
        return None
    if task and task.parent:
        return round(mean(earlier_costs) / len(task.parent.subtasks))
    return round(mean(earlier_costs))


def _history(project: Project) -> dict[Setup, list[int]]:
    """What each completed task cost in all, by the setup that it began on."""
    costs: dict[Setup, list[int]] = {}
    for task in decided_tasks(all_runs(project)):
        if task.outcome in COMPLETED and task.agents and all(a.cost_known for a in task.agents):
            costs.setdefault(task.agents[0].setup, []).append(task.micros)
    return costs


def _sequential_order(
    graph: Graph, works: Mapping[str, Work], options: Options, skip: set[str], most: int
) -> Iterator[Task]:
    for _ in range(most):
        unit = next_unit(graph, works, options.task_id, skip)
        if unit is None:
            return
        yield unit
        edits.set_status(unit, "done")


def _parallel_order(selection: Selection, options: Options, skip: set[str]) -> Iterator[Task]:
    """The order of starts if each task took as long as its score says."""
    tasks = [task for task in selection.open if not (task.id in skip or clashing_fields(task))]
    unmet = {task.id: set(selection.wants[task.id]) for task in tasks}
    waiters: dict[str, list[int]] = {}
    for rank, task in enumerate(tasks):
        for needed in unmet[task.id]:
            waiters.setdefault(needed, []).append(rank)
    ready = [rank for rank, task in enumerate(tasks) if not unmet[task.id]]
    running: list[tuple[float, str]] = []
    now = 0.0
    while ready or running:
        while ready and len(running) < options.workers:
            task = tasks[heapq.heappop(ready)]
            heapq.heappush(running, (now + selection.weights[task.id], task.id))
            yield task
        now, finished = heapq.heappop(running)
        for rank in waiters.get(finished, ()) if options.merge else ():
            unmet[tasks[rank].id].discard(finished)
            if not unmet[tasks[rank].id]:
                heapq.heappush(ready, rank)

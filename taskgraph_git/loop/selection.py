"""Which task comes next."""

from collections.abc import Collection, Mapping

from taskgraph_git.loop.options import OWN_WORK_ITERATIONS, Options
from taskgraph_git.loop.work import Work
from taskgraph_git.tasks import fields, ids, queries
from taskgraph_git.tasks.clashes import clashing_fields
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.scores import Scores
from taskgraph_git.tasks.shape import weights_of


def is_open(task: Task, work: Work | None) -> bool:
    """Whether the loop may take it once its dependencies are met."""
    if work and (work.claimed or work.is_resumable(task.status)):
        return not work.claimed
    if task.status == "in-progress":
        # Without subtasks to go on with, somebody is working on it.
        was_taken_so = work and work.has_branch and work.prior.get("") == task.raw.get("status")
        return bool(was_taken_so) or any(map(queries.is_ready, task.subtasks))
    return task.status == "pending"


def iteration_limit(graph: Graph, works: Mapping[str, Work], options: Options) -> int | None:
    if options.iterations is not None or options.workers:
        return options.iterations
    if options.task_id:
        return 1
    if options.picks_own_work:
        return OWN_WORK_ITERATIONS
    skip = options.left_to_others(graph)
    tasks = (t for t in graph.tasks if t.id not in skip and is_open(t, works.get(t.id)))
    return sum(sum(not subtask.finished for subtask in task.subtasks) or 1 for task in tasks)


class Selection:
    """For a parallel run: critical tasks first, then the one with the longest path ahead."""

    def __init__(self, graph: Graph, works: Mapping[str, Work], scores: Scores) -> None:
        self._graph = graph
        self._unlanded = {
            task_id for task_id, work in works.items() if work.claimed and not work.landed
        }
        tasks = [task for task in graph.tasks if not task.finished and graph.find(task.id) is task]
        self.needs = {task.id: self._unmet([task]) for task in tasks}
        # What its subtasks wait for can form a cycle with other tasks, where no real one exists.
        self.wants = {
            task.id: self.needs[task.id] | self._unmet([s for s in task.subtasks if not s.finished])
            for task in tasks
        }
        self.weights = weights_of(tasks, scores)
        paths = queries.remaining_paths(self.wants, self.weights)
        self._ranks = _inherited_ranks(tasks, self.wants)
        self.open = sorted(
            (task for task in tasks if is_open(task, works.get(task.id))),
            key=lambda task: (
                self._ranks[task.id] != fields.priority_rank("critical"),
                task.id not in works,
                -paths[task.id],
                fields.priority_rank(task.priority),
                ids.sort_key(task.id),
            ),
        )

    def put_priority_first(self) -> None:
        """For when the money will not last for all."""
        self.open.sort(key=lambda task: self._ranks[task.id])

    def best(
        self, number: int, skip: Collection[str], landing: Collection[str], *, is_idle: bool
    ) -> list[Task]:
        """Up to `number` tasks to start. A better one that `landing` unlocks keeps its place."""
        candidates = self._candidates(skip)
        soon = [task for task in candidates if self.wants[task.id].issubset(landing)]
        if soon or not is_idle:
            return [task for task in soon[:number] if not self.wants[task.id]]
        knotted = {task_id for cycle in queries.cycles(self.wants) for task_id in cycle}
        return [task for task in candidates if task.id in knotted and not self.needs[task.id]][:1]

    def _candidates(self, skip: Collection[str]) -> list[Task]:
        return [task for task in self.open if task.id not in skip and not clashing_fields(task)]

    def _unmet(self, waiters: list[Task]) -> set[str]:
        unmet = set()
        for waiter in waiters:
            for task_id in waiter.dependencies:
                other = self._graph.find(task_id)
                if other is None and waiter.parent is None:
                    unmet.add(task_id)
                is_outside = other and (other.top is not waiter.top or other is waiter)
                if other and is_outside and not self._is_met(other):
                    unmet.add(other.top.id)
        return unmet

    def _is_met(self, task: Task) -> bool:
        return (task.finished or task.top.finished) and task.top.id not in self._unlanded


def _inherited_ranks(tasks: list[Task], wants: Mapping[str, set[str]]) -> dict[str, int]:
    """Each task is as urgent as the most urgent one that waits for it."""
    ranks = {task.id: fields.priority_rank(task.priority) for task in tasks}
    for waiter in queries.dependents_first(wants):
        for needed in wants[waiter] & ranks.keys():
            ranks[needed] = min(ranks[needed], ranks[waiter])
    return ranks


def next_unit(
    graph: Graph, works: Mapping[str, Work], task_id: str | None, skip: set[str]
) -> Task | None:
    """The task or subtask for a sequential run. What it has begun comes before anything new."""
    taken = skip | {key for key, work in works.items() if work.claimed or work.has_branch}
    if task_id:
        unit = graph.get(task_id)
        is_taken = taken & {unit.id, unit.top.id} or clashing_fields(unit.top)
        return None if is_taken or unit.finished else unit
    for begun_id, work in works.items():
        task = graph.get(begun_id)
        if begun_id not in taken and not clashing_fields(task) and _is_begun(task, work):
            return task
    return queries.next_task(graph, taken)


def _is_begun(task: Task, work: Work) -> bool:
    if task.status not in fields.OPEN:
        return work.is_resumable(task.status)
    if queries.waiting_on(task) and work.is_recalled:
        return False
    return bool(work.feedback) or (work.owes_check and not task.subtasks)

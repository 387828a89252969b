"""Which tasks a run starts next, given what it has tried already."""

import time
from collections import Counter
from collections.abc import Collection, Mapping

from taskgraph_git.git.operations import operation_in
from taskgraph_git.git.status import status_of
from taskgraph_git.git.unlanded import held_back
from taskgraph_git.loop.context import Context
from taskgraph_git.loop.lifecycle import SET_ASIDE
from taskgraph_git.loop.limits import Limits
from taskgraph_git.loop.selection import Selection, next_unit
from taskgraph_git.loop.work import Hold, Stage, Strikes, Work
from taskgraph_git.run.run import Ending
from taskgraph_git.tasks.clashes import clashing_fields
from taskgraph_git.tasks.graph import Graph, Task, TaskRef
from taskgraph_git.tasks.running import parts_of
from taskgraph_git.tasks.scores import Scores

_SECONDS_BETWEEN_LOOKS = 2
_MOST_RETRIES = 3
_MOST_WAITING_TO_LAND = 128


class Backlog:
    def __init__(self, context: Context, limits: Limits) -> None:
        self._context, self._limits, self._options = context, limits, context.options
        # The latest work on each task or subtask, as this run gave it back.
        self._tried: dict[tuple[TaskRef, str], Work] = {}
        self._freed: set[str] = set()  # Work that the checkout no longer obstructs.
        self._retries: Counter[str] = Counter()
        self._looked_at_checkout = 0.0

    def remember(self, work: Work) -> None:
        self._tried.pop((work.ref, work.unit), None)
        self._tried[work.ref, work.unit] = work
        self._freed.discard(work.name)

    def strikes_of(self, unit: Task) -> Strikes:
        """A task that is opened again starts afresh, except that its iterations still count."""
        work = self._tried_in(unit.graph).get(unit.id)
        if work is None:
            return Strikes()
        return work.strikes if work.goes_on else Strikes(iterations=work.strikes.iterations)

    def choose(
        self,
        graph: Graph,
        works: Mapping[str, Work],
        active: Collection[Work],
        landing: Collection[TaskRef],
    ) -> list[Task]:
        self._forget_what_was_recalled(works)
        tried = self._tried_in(graph)
        skip = {key for key, work in tried.items() if not self._may_go_on(work, graph.get(key))}
        skip |= self._options.left_to_others(graph)
        if any(graph.get(task_id).status == "done" for task_id in works):
            skip |= held_back(
                self._context.run.project, graph, in_whole=not self._options.mode.in_place
            )
        if self._options.mode.in_place:
            unit = None if active else self._next_in_place(graph, works, skip)
            return [unit] if unit else []
        skip |= _ids_of(graph, [work.ref for work in active]) | self._out_of_reach(graph, works)
        chosen = self._best(graph, works, skip, len(active), _ids_of(graph, landing))
        if active and not chosen:
            return []
        return chosen if self._is_on_branch() else []

    def look_at_checkout(self, *, now: bool) -> bool:
        """True if work can try again to land, because the user's changes to its files are gone."""
        target = self._context.target
        held = [work for work in self._tried.values() if self._may_be_freed(work)]
        is_due = now or time.monotonic() - self._looked_at_checkout > _SECONDS_BETWEEN_LOOKS
        if not (target and held and is_due) or operation_in(self._context.run.project.git_dir).name:
            return False
        self._looked_at_checkout = time.monotonic()
        changed = set(status_of(target.git).changed)
        freed = [work.name for work in held if changed.isdisjoint(work.obstacles)]
        self._freed.update(freed)
        self._retries.update(freed)
        return bool(freed)

    def _forget_what_was_recalled(self, works: Mapping[str, Work]) -> None:
        recalled = {work.name for work in works.values() if work.is_recalled}
        for key, work in list(self._tried.items()):
            if work.name in recalled:
                del self._tried[key]
                self._limits.allow_one_more()

    def _may_be_freed(self, work: Work) -> bool:
        is_waiting = work.hold is Hold.OBSTRUCTED and work.name not in self._freed
        return is_waiting and bool(work.obstacles) and self._retries[work.name] < _MOST_RETRIES

    def _tried_in(self, graph: Graph) -> dict[str, Work]:
        """By the id that each task or subtask has now."""
        found = {}
        for work in self._tried.values():
            task = graph.locate(work.ref)
            if task and (unit := parts_of(task).get(work.unit)):
                found[unit.id] = work
        return found

    def _may_go_on(self, work: Work, unit: Task) -> bool:
        if work.goes_on or work.name in self._freed:
            return True
        is_over = work.landed or work.hold in (*SET_ASIDE, Hold.WITHDRAWN)
        was_opened_again = is_over and unit.status == "pending" and not work.claimed
        return was_opened_again and not self._options.mode.in_place

    def _next_in_place(
        self, graph: Graph, works: Mapping[str, Work], skip: set[str]
    ) -> Task | None:
        task_id = self._options.task_id
        # After two errors on one task, another gets a turn before the third ends the run.
        failed = [failed_id for failed_id, _ in self._limits.errors[-2:]]
        keeps_failing = len(failed) == 2 and failed[0] == failed[1]
        if keeps_failing and (other := next_unit(graph, works, task_id, skip | {failed[0]})):
            return other
        return next_unit(graph, works, task_id, skip)

    def _out_of_reach(self, graph: Graph, works: Mapping[str, Work]) -> set[str]:
        """Finished work that this run could take no further."""
        assert self._context.target
        found = set()
        for task_id, work in works.items():
            status = graph.get(task_id).status
            waits_for_merge = status == "review" and (
                work.stage is not Stage.REVIEW or work.is_approved
            )
            if work.is_for_another(self._context.target.ref, status):
                found.add(task_id)
            if waits_for_merge and not self._options.merge:
                found.add(task_id)
        return found

    def _best(
        self, graph: Graph, works: Mapping[str, Work], skip: set[str], active: int, soon: set[str]
    ) -> list[Task]:
        if self._options.task_id:
            task = graph.get(self._options.task_id).top
            is_taken = task.id in skip or (task.id in works and works[task.id].claimed)
            return [] if is_taken or task.finished or clashing_fields(task) else [task]
        limits, pool = self._limits, self._context.pool
        assert pool
        selection = Selection(graph, works, Scores(self._context.run.project, graph))
        waiting = [task for task in selection.open if task.id not in skip]
        limits.open_tasks = len(waiting) or 1
        if limits.is_short_of_money:
            selection.put_priority_first()
        pool.still_needed = max(len(waiting) - limits.free_workers, 0)
        # Finished work needs no worker to land.
        landable = [task for task in waiting if _only_has_to_land(task, works, selection)]
        landable = landable[: max(_MOST_WAITING_TO_LAND - active, 0)]
        skip = skip | {task.id for task in landable}
        is_idle = not (active or landable)
        return landable + selection.best(limits.free_workers, skip, soon, is_idle=is_idle)

    def _is_on_branch(self) -> bool:
        target = self._context.target
        assert target
        if target.position().checked_out:
            return True
        reason = f"The checkout is no longer on {target.name}, so no new task was started."
        self._limits.refuse(Ending("stopped", reason, f"git switch {target.name}"))
        return False


def _only_has_to_land(task: Task, works: Mapping[str, Work], selection: Selection) -> bool:
    work = works.get(task.id)
    if work is None or work.stage is not Stage.LAND or not work.is_resumable(task.status):
        return False
    return not (selection.needs[task.id] or clashing_fields(task))


def _ids_of(graph: Graph, refs: Collection[TaskRef]) -> set[str]:
    return {task.id for ref in refs if (task := graph.locate(ref))}

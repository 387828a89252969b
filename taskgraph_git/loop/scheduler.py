"""The scheduler: it claims tasks, hands their steps to the runner, and applies the results.

All of it runs on one thread, which alone changes journals, claims and the budget.
"""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Literal

from taskgraph_git.agent.backend import Outcome
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.loop.announcements import SENDS_BACK, announce, announce_progress
from taskgraph_git.loop.backlog import Backlog
from taskgraph_git.loop.claims import Claims
from taskgraph_git.loop.context import Context
from taskgraph_git.loop.decisions import decision_on
from taskgraph_git.loop.events import Claim, Event, Kind
from taskgraph_git.loop.lifecycle import advance
from taskgraph_git.loop.limits import Denial, Limits, Permit
from taskgraph_git.loop.runner import Runner
from taskgraph_git.loop.step import Assignment, Result, Resumable, Step
from taskgraph_git.loop.store import Journals
from taskgraph_git.loop.work import Action, Hold, Work
from taskgraph_git.tasks import running
from taskgraph_git.tasks.disk import state_of
from taskgraph_git.tasks.graph import Graph, Task, TaskRef
from taskgraph_git.tasks.notes import text_from_people

# How soon an edit of the tasks file, a check-in's answer or the end of a pause is noticed.
_POLL_SECONDS = 0.25
# A worker is taken before its worktree is made ready, and so for two actions in a row.
_ROLES = {
    Action.OPEN: "developer",
    Action.DEVELOP: "developer",
    Action.SCORE: "qa",
    Action.BRIEF: "feedback",
    Action.MERGE_IN: "integrator",
    Action.INTEGRATE: "integrator",
}


@dataclass(eq=False)
class _Active:
    work: Work
    assignment: Assignment
    permit: Permit | None = None
    last_worker: int = 0
    iteration: int | None = None
    is_running: bool = False


class Scheduler:
    def __init__(
        self,
        context: Context,
        claims: Claims,
        limits: Limits,
        runner: Runner,
        before_spending: Callable[[Work | None], None],
    ) -> None:
        self._context, self._run, self._mode = context, context.run, context.options.mode
        self._claims, self._limits, self._runner = claims, limits, runner
        self._before_spending = before_spending
        self._journals = Journals(self._run.project)
        self._backlog = Backlog(context, limits)
        self._active: list[_Active] = []
        self._inbox: SimpleQueue[tuple[_Active, Future[Result]]] = SimpleQueue()
        self._resumable: Resumable | None = None
        self._is_held_up = False
        self._crash: Exception | None = None

    @property
    def has_active_work(self) -> bool:
        return bool(self._active)

    def work_through_tasks(self) -> None:
        self._work(takes_tasks=True)

    def work_alone(self) -> Work:
        """For a preset that picks its own work. Returns that work as it ended."""
        blank = TaskRef(self._run.tag, "", "")
        claim = Event(Kind.CLAIMED, claim=Claim(blank, "", {}))
        active = _Active(advance(Work(blank, "own-work", None), claim, self._mode), Assignment())
        self._active.append(active)
        self._work(takes_tasks=False)
        return active.work

    def _work(self, *, takes_tasks: bool) -> None:
        while True:
            seen = state_of(self._run.project.tasks_path.resolve())
            self._start_what_can_start(takes_tasks)
            if self._active or self._is_held_up:
                self._wait_for_news(seen)
            elif self._limits.is_closed or not self._backlog.look_at_checkout(now=True):
                break
        if self._crash:
            raise self._crash

    def _wait_for_news(self, seen: str) -> None:
        while True:
            try:
                self._take_result(*self._inbox.get(timeout=_POLL_SECONDS))
                break
            except Empty:
                is_waiting = self._is_held_up or not all(a.is_running for a in self._active)
                has_changed = seen != state_of(self._run.project.tasks_path.resolve())
                if is_waiting or has_changed or self._backlog.look_at_checkout(now=False):
                    return
        while not self._inbox.empty():
            self._take_result(*self._inbox.get())

    def _start_what_can_start(self, takes_tasks: bool) -> None:
        self._is_held_up = False
        graph = self._read_tasks()
        for active in list(self._active):
            if not active.is_running:
                self._dispatch(active, graph)
        if not (graph and takes_tasks) or self._limits.is_closed or self._limits.is_asked_to_stop():
            return
        # Work that is under way comes first.
        if all(active.is_running for active in self._active):
            try:
                self._claim_next(graph)
            except TaskgraphError as error:
                self._limits.halt(error.message, error.hint)

    def _read_tasks(self) -> Graph | None:
        """Follows what people have decided. None while the file is broken and work goes on."""
        try:
            file = self._run.project.read()
            for active in self._active:
                decision = _can_be_withdrawn(active) and decision_on(
                    self._context, file, active.work
                )
                if decision:
                    self._apply(active, [decision])
            running.lay_over(self._run.project.state_dir, file)
            graph = file.graph(self._run.tag)
        except TaskgraphError:
            if self._active:
                return None
            raise
        announce_progress(self._run, graph)
        return graph

    # Claiming.

    def _claim_next(self, graph: Graph) -> None:
        works = self._journals.by_task(graph)
        active = [each.work for each in self._active]
        for unit in self._backlog.choose(graph, works, active, self._runner.about_to_land()):
            kept = works.get(unit.top.id)
            self._before_spending(kept)
            permit = None
            if not (kept and kept.needs_no_developer(unit.top.status)):
                answer = self._limits.admit("developer")
                is_accepted = self._limits.accepts_work and kept and kept.awaits_acceptance
                if isinstance(answer, Permit):
                    permit = answer
                elif not is_accepted:
                    self._is_held_up |= answer is Denial.NOT_YET
                    continue
            self._claim(unit, permit)

    def _claim(self, unit: Task, permit: Permit | None) -> None:
        work = self._claims.take(unit, self._begin)
        if work is None:
            self._is_held_up = True  # Somebody else was quicker. Choose again.
            if permit:
                self._limits.give_back(permit)
            return
        self._run.emit("task_started", task=work.ref, dependencies=unit.top.dependencies)
        self._active.append(_Active(work, Assignment.of(unit), permit))
        self._dispatch(self._active[-1], None)

    def _begin(self, work: Work, unit: Task) -> Work:
        task, checks = unit.top, self._context.checks
        # Its status says whether a person wants it done again, or taken up where it stands.
        opening = Kind.APPROVED if work.is_resumable(task.status) else Kind.REOPENED
        claim = Claim(
            task.ref,
            unit.own_id if unit.parent else "",
            {key: part.raw.get("status") for key, part in running.parts_of(task).items()},
            self._backlog.strikes_of(unit),
            owes_check=self._mode.in_place and checks is not None and checks.has_ever_passed,
            asked=text_from_people(task),
        )
        work = advance(work, Event(opening), self._mode)
        return advance(work, Event(Kind.CLAIMED, claim=claim), self._mode)

    # Dispatching.

    def _dispatch(self, active: _Active, graph: Graph | None) -> None:
        while (substitute := self._admit(active)) is not None:
            if substitute is Denial.NOT_YET:
                return
            self._apply(active, [Event(substitute)])
        work = active.work
        task = graph.locate(work.ref) if graph and work.has_task else None
        if task:
            active.assignment = Assignment.of(running.parts_of(task).get(work.unit, task))
        if work.action is Action.DEVELOP:
            active.iteration = self._limits.next_iteration()
        step = Step(work, active.assignment, active.permit, active.iteration, self._resumable)
        active.is_running = True
        self._runner.submit(step).add_done_callback(lambda done: self._inbox.put((active, done)))

    def _admit(self, active: _Active) -> Kind | Literal[Denial.NOT_YET] | None:
        """None if its action can run now. An event takes the place of one that never can."""
        work, limits = active.work, self._limits
        role = _ROLES.get(work.action) if work.action else None
        if active.permit and active.permit.role != role and work.action is not Action.PICK_UP:
            self._give_back(active, [])
        if (role and limits.is_closed) or (self._run.interrupted.is_set() and not work.is_ending):
            return Kind.STOPPED
        if role is None or active.permit:
            return None
        answer = limits.admit(role, active.last_worker)
        if isinstance(answer, Permit):
            active.permit = answer
            return None
        if answer is Denial.NOT_YET:
            return answer
        return _without_an_agent(work, accepts_work=limits.accepts_work)

    def _give_back(self, active: _Active, outcomes: list[Outcome]) -> None:
        if permit := active.permit:
            self._limits.give_back(permit, outcomes, active.assignment.id, active.iteration or 0)
            active.permit, active.last_worker = None, permit.worker

    # Taking results.

    def _take_result(self, active: _Active, done: Future[Result]) -> None:
        action, was_ending = active.work.action, active.work.is_ending
        result = self._result_of(done)
        active.is_running = False
        if result.outcomes:
            self._give_back(active, result.outcomes)
        if action is Action.DEVELOP:
            self._resumable = result.resumable
        if result.failure:
            self._limits.halt(result.failure.reason, result.failure.hint)
        # If even giving it back has failed, the next run recovers it from its journal.
        is_stuck = was_ending and result.events[-1].kind is Kind.STOPPED
        self._apply(active, result.events[:-1] if is_stuck else result.events)
        if is_stuck or active.work.action is None:
            self._active.remove(active)
            if active.work.has_task:
                self._backlog.remember(active.work)
                self._claims.release(active.work)

    def _result_of(self, done: Future[Result]) -> Result:
        try:
            return done.result()
        except Exception as error:
            # The other tasks are wound down in order before this ends the run.
            self._crash = self._crash or error
            self._limits.halt(str(error))
            return Result([Event(Kind.STOPPED)])

    def _apply(self, active: _Active, events: list[Event]) -> None:
        for event in events:
            active.work = advance(active.work, event, self._mode)
            announce(self._run, event, active.work)
            # With --id, a run that gets no report is one iteration, as the user expects.
            is_reminded = event.kind is Kind.FORGOT_REPORT and not self._context.options.task_id
            if event.kind in (*SENDS_BACK, Kind.SCORED_LOW) or is_reminded:
                self._limits.allow_one_more()
        if active.work.has_task and active.work.action:
            self._journals.save(active.work)


def _can_be_withdrawn(active: _Active) -> bool:
    """An agent is left to finish, and what is on the branch cannot be taken back."""
    work = active.work
    is_over = not work.claimed or work.hold is Hold.WITHDRAWN or (work.landed and work.branch)
    return work.has_task and not (active.is_running or is_over)


def _without_an_agent(work: Work, *, accepts_work: bool) -> Kind:
    """What becomes of work whose next agent may not start."""
    if work.action is Action.BRIEF:
        return Kind.BRIEFED  # The developer can read the findings as they are.
    only_lacks_review = work.action is Action.SCORE or work.awaits_acceptance
    if accepts_work and only_lacks_review:
        return Kind.ACCEPTED
    return Kind.STOPPED

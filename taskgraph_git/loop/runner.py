"""Where steps run: on threads of this process, and in the merge queue."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.land.drafts import Candidate
from taskgraph_git.land.queue import Fate, MergeQueue, Verdict
from taskgraph_git.loop.context import Context
from taskgraph_git.loop.decisions import decision_on
from taskgraph_git.loop.events import Event, Kind
from taskgraph_git.loop.lifecycle import advance
from taskgraph_git.loop.step import Result, Step
from taskgraph_git.loop.steps import run_step
from taskgraph_git.loop.work import Action, Work
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.graph import TaskRef

# Threads are made as steps need them, so this only has to exceed the most workers.
_MOST_THREADS = 256
_EVENTS = {
    Fate.LANDED: Kind.LANDED,
    Fate.CONFLICT: Kind.CONFLICT,
    Fate.CHECK_FAILED: Kind.CHECK_FAILED,
    Fate.BASE_REWRITTEN: Kind.BASE_REWRITTEN,
    Fate.OBSTRUCTED: Kind.OBSTRUCTED,
    Fate.STOPPED: Kind.STOPPED,
}


class Runner(Protocol):
    def submit(self, step: Step) -> Future[Result]: ...

    def about_to_land(self) -> list[TaskRef]:
        """Those for whose dependents it is worth keeping a worker free."""
        ...


class Threads:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._threads = ThreadPoolExecutor(_MOST_THREADS)
        self._queue = None
        if context.options.merge and context.target:
            trusts_tip = context.options.starts_empty
            self._queue = MergeQueue(
                context.run, context.target, context.checks, trusts_tip=trusts_tip
            )

    def submit(self, step: Step) -> Future[Result]:
        if step.work.action is Action.LAND:
            return self._land(step)
        if self._queue and step.work.action in (Action.RELEASE, Action.OPEN):
            self._queue.unreserve(step.work.name)
        return self._threads.submit(run_step, self._context, step)

    def about_to_land(self) -> list[TaskRef]:
        return self._queue.about_to_land() if self._queue else []

    def close(self) -> None:
        self._threads.shutdown()
        if self._queue:
            self._queue.close()

    def _land(self, step: Step) -> Future[Result]:
        assert self._queue
        work, place = step.work, step.work.place
        self._context.run.emit("phase", task=work.ref, phase="queued")
        candidate = Candidate(
            work.name,
            work.ref,
            place.base,
            place.head,
            step.assignment.subject,
            lambda: self._is_wanted(work),
            lambda file: self._record_as_landed(file, work),
        )
        result: Future[Result] = Future()
        self._queue.submit(candidate).add_done_callback(lambda done: self._pass_on(done, result))
        return result

    def _record_as_landed(self, file: TasksFile, work: Work) -> None:
        landed = advance(work, Event(Kind.LANDED), self._context.options.mode)
        self._context.records.write(file, [landed])

    def _is_wanted(self, work: Work) -> bool:
        return decision_on(self._context, self._context.run.project.read(), work) is None

    def _pass_on(self, verdict: Future[Verdict], result: Future[Result]) -> None:
        try:
            fate, reason, commits, paths = verdict.result()
            is_recorded = self._context.records.go_with_the_code
            event = Event(
                _EVENTS[fate], reason, commits=commits, paths=paths, is_recorded=is_recorded
            )
            result.set_result(Result([event]))
        except TaskgraphError as error:
            stopped = Result([Event(Kind.STOPPED)])
            stopped.fail(error)
            result.set_result(stopped)
        except Exception as error:
            result.set_exception(error)

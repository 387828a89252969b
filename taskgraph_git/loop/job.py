"""One task of a parallel run, from its claim to its landing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from taskgraph_git.agent.prompting import instructions, with_data
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.loop import statuses
from taskgraph_git.loop.attempt import MOST_FAILURES, Strikes
from taskgraph_git.loop.board import Claim, Release
from taskgraph_git.loop.branch import TaskBranch
from taskgraph_git.loop.checks import Checks, complaint_about
from taskgraph_git.loop.crew import Crew
from taskgraph_git.loop.furnishing import SetupFailed
from taskgraph_git.loop.gate import Seat
from taskgraph_git.loop.landed import landed_since
from taskgraph_git.loop.landing import LandingQueue
from taskgraph_git.loop.mainline import Mainline
from taskgraph_git.loop.review import Reviewers
from taskgraph_git.loop.worktrees import Worktrees
from taskgraph_git.tasks.export import task_for_prompt
from taskgraph_git.tasks.fields import WITHDRAWN
from taskgraph_git.tasks.graph import Task

# Each follows a change that somebody else landed, so they are not the task's failures.
_MOST_INTEGRATIONS = 8


@dataclass
class Site:
    """What parallel jobs share."""

    mainline: Mainline
    worktrees: Worktrees
    reviewers: Reviewers
    checks: Checks | None
    queue: LandingQueue | None


class Ending(NamedTuple):
    outcome: str
    reason: str = ""
    commits: int = 0
    # For work that is held: the files that the user's changes may overlap.
    paths: frozenset[str] = frozenset()


class Job:
    """Each stage returns the name of the next one, or the task's ending."""

    def __init__(self, crew: Crew, site: Site, claim: Claim, seat: Seat, strikes: Strikes) -> None:
        self._crew, self._site, self._claim, self._seat = crew, site, claim, seat
        self._run, self._gate, self._board = crew.run, crew.gate, crew.board
        self._work = claim.work
        self._branch = TaskBranch(crew.run, claim, site.mainline, site.worktrees)
        self._strikes = strikes
        self._last_error = ""
        self._integrations = 0

    def run(self, on_settled: Callable[[Ending], None]) -> None:
        """`on_settled` is called as soon as others can go on, before the slow clean-up."""
        stages = {
            "develop": self._develop,
            "review": self._review,
            "integrate": self._integrate,
            "land": self._land,
        }
        step: str | Ending = self._work.stage
        if step == "land" and self._crew.options.reviewers and not self._work.reviewed:
            step = "review"
        try:
            self._crew.announce(self._claim)
            if problem := self._branch.pick_up():
                step = self._send_back(problem)
            while isinstance(step, str):
                if step != self._work.stage:
                    self._work.stage = step
                    self._branch.save()
                step = stages[step]()
        except TaskgraphError as error:
            if isinstance(error, SetupFailed) and self._work.head != self._work.base:
                step = Ending("blocked", error.message)  # Its own commits may be the cause.
            elif not self._run.interrupted.is_set():
                self._gate.halt(error.message, error.hint)
        finally:
            self._gate.leave(self._seat)
            if self._site.queue:
                self._site.queue.unreserve(self._claim)
            self._put_away(step if isinstance(step, Ending) else self._stopped(), on_settled)

    def _develop(self) -> str | Ending:
        work = self._work
        if verdict := self._strikes.verdict():
            return self._set_aside(verdict)
        if not self._gate.enter(self._seat, "developer"):
            return "land" if self._gate.accepts_work and work.awaits_acceptance else self._stopped()
        tree, before = self._branch.tree, self._task()
        if self._gate.is_closed:
            return self._stopped()
        work.awaits_acceptance = work.reviewed = False
        outcome, _ = self._crew.developer.iterate(self._seat, tree.project_folder, before, work)
        self._branch.after_agent()
        self._last_error = outcome.error if outcome.failed else ""
        task = self._board.task_of(self._claim)
        if task is None:
            return Ending("unfinished", "it is no longer in the tasks file")
        if task.status in WITHDRAWN:
            kind = "blocked" if task.status == "blocked" else "unfinished"
            return Ending(kind, f"it was set to {task.status}")
        if task.status in statuses.SAID_FINISHED:
            self._strikes.count(outcome, progressed=True)
            if problem := self._branch.commit(finished=True) or self._branch.inspect():
                return self._send_back(problem)
            known = {subtask.id for subtask in before.subtasks}
            if new := [s.id for s in task.subtasks if s.id not in known and s.status == "pending"]:
                return self._send_back(f"it has new subtasks that are open: {', '.join(new)}")
            work.feedback = ""
            return "review" if self._crew.options.reviewers else "land"
        head, work.head = work.head, tree.head()
        moved = [s.status for s in task.subtasks] != [s.status for s in before.subtasks]
        self._strikes.count(outcome, progressed=moved or head != work.head)
        if outcome.kind == "error":
            self._strikes.fail(outcome.error)
        self._branch.save()
        return "develop"

    def _review(self) -> str | Ending:
        if not self._crew.options.reviewers:
            return "land"
        work = self._work
        review = self._site.reviewers.review(
            self._seat, self._task(), work, self._strikes, work.head
        )
        if review.kind == "passed":
            work.reviewed = True
            return "land"
        if review.kind == "failed":
            self._board.reopen(self._claim, review.feedback)
            return "develop"
        return self._set_aside(review.reason, retry=True) if review.reason else self._stopped()

    def _land(self) -> str | Ending:
        queue = self._site.queue
        if queue is None:
            return self._check_on_branch()
        self._run.emit("phase", task=self._work.ref, phase="queued")
        pending = queue.submit(self._claim)
        self._gate.leave(self._seat)
        verdict = pending.result()
        if verdict.kind == "landed":
            return Ending("done", commits=verdict.commits)
        if verdict.kind == "interrupted":
            return self._stopped()
        if verdict.kind == "held":
            return Ending("held", verdict.reason, paths=verdict.paths)
        if verdict.kind == "rewritten":
            return Ending("held", problem) if (problem := self._branch.rebase()) else "land"
        if verdict.kind == "conflict":
            return "integrate"
        if self._branch.catch_up():
            self._branch.abandon_merge()
        return self._send_back(verdict.reason)

    def _check_on_branch(self) -> str | Ending:
        if checks := self._site.checks:
            self._run.emit("phase", task=self._work.ref, phase="checking")
            result = checks.run(self._work.head)
            if self._run.interrupted.is_set():
                return self._stopped()
            if not result.ok:
                return self._send_back(complaint_about(checks.command, result))
        return Ending("review")

    def _integrate(self) -> str | Ending:
        work, branch = self._work, self._branch
        if self._strikes.failures >= MOST_FAILURES:
            return self._set_aside(self._strikes.verdict())
        if self._integrations >= _MOST_INTEGRATIONS:
            return self._set_aside("it kept conflicting with new work", retry=True)
        if not self._gate.enter(self._seat, "integrator"):
            return self._stopped()
        if not (work.merging or branch.catch_up()):
            return "land"
        self._run.emit("conflict", task=work.ref, paths=work.conflicts)
        task, tree = self._task(), branch.tree
        untouched = {path: tree.read(path) for path in work.conflicts}
        prompt = with_data(
            instructions("integrator"),
            check=self._crew.options.verify,
            task=task_for_prompt(task),
            landed=landed_since(tree.git, task.graph, work),
            conflicts=work.conflicts,
        )
        self._gate.begin(self._seat)
        setup = self._run.settings.role("integrator")
        outcome = self._crew.agents.invoke(
            self._seat.request(prompt, tree.project_folder, setup, task)
        )
        self._gate.settle(self._seat, [outcome])
        if outcome.kind not in ("success", "error"):
            return "integrate"  # Not its fault. The gate decides whether it goes on.
        self._integrations += 1
        declined = outcome.said("loop-blocked")
        problem = outcome.error or (f"the integrator declined: {declined}" if declined else "")
        if problem := problem or branch.finish_merge(untouched):
            self._strikes.fail(f"conflict in {', '.join(work.conflicts[:5])}: {problem}")
            branch.abandon_merge()
            return "integrate"
        return "land"

    def _send_back(self, problem: str) -> str:
        self._run.emit("sent_back", task=self._work.ref, reason=problem)
        self._strikes.fail(problem)
        self._board.reopen(self._claim, f"It could not be merged, because {problem}")
        return "develop"

    def _set_aside(self, reason: str, *, retry: bool = False) -> Ending:
        self._work.retry = retry or self._strikes.failures >= MOST_FAILURES
        return Ending("blocked", reason)

    def _stopped(self) -> Ending:
        return Ending("failed" if self._last_error else "unfinished", self._last_error)

    def _task(self) -> Task:
        return self._board.task_of(self._claim) or self._claim.unit

    def _put_away(self, ending: Ending, on_settled: Callable[[Ending], None]) -> None:
        landed, commits = ending.outcome == "done", ending.commits
        try:
            if not landed:
                commits = self._branch.keep()
                self._board.record([self._release(ending)])
            is_kept = not (landed or self._branch.is_empty)
            self._crew.report(self._claim, ending.outcome, ending.reason, commits, is_kept=is_kept)
        finally:
            on_settled(ending)
        self._branch.close(delete=not is_kept)
        self._board.let_go(self._claim, forget=not (is_kept or self._work.retry))

    def _release(self, ending: Ending) -> Release:
        if ending.outcome == "blocked":
            return Release.set_aside(self._claim, ending.reason)
        task = self._board.task_of(self._claim)
        is_finished = self._work.stage != "develop" and task and task.status in statuses.UNDER_WAY
        return Release(self._claim, "review" if is_finished else None)

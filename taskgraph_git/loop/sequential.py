"""The loop in the user's own checkout: one iteration after another, with no pause between."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from taskgraph_git.agent.backend import Outcome
from taskgraph_git.loop import statuses
from taskgraph_git.loop.attempt import MOST_FAILURES, Resumable, Strikes
from taskgraph_git.loop.board import Claim, Release
from taskgraph_git.loop.crew import Crew
from taskgraph_git.loop.gate import Seat
from taskgraph_git.loop.in_place import InPlaceChecks
from taskgraph_git.loop.mainline import Mainline
from taskgraph_git.loop.selection import next_unit
from taskgraph_git.loop.work import Work
from taskgraph_git.spend.bands import Setup
from taskgraph_git.tasks import queries
from taskgraph_git.tasks.graph import Graph, Task, TaskRef


class _Result(NamedTuple):
    outcome: str
    reason: str = ""
    status: str | None = None


class SequentialLoop:
    def __init__(self, crew: Crew, mainline: Mainline | None) -> None:
        self._crew, self._mainline = crew, mainline
        self._run, self._gate, self._options = crew.run, crew.gate, crew.options
        self._board = crew.board
        self._checks = InPlaceChecks(crew)
        self._seat = Seat()
        self._strikes: dict[str, Strikes] = defaultdict(
            lambda: Strikes(crew.options.max_iterations)
        )
        self._ended: set[str] = set()
        self._errors: list[tuple[str, str]] = []  # Those in a row, as task id and message.
        self._resumable: Resumable | None = None
        self._latest = ""  # HEAD, as the last agent left it.
        self._own_work = Work(TaskRef("", "", ""), "", None, gated=False)

    def run(self) -> None:
        turn = self._work_alone if self._options.picks_own_work else self._work_on_task
        try:
            while not (self._gate.is_closed or self._crew.is_asked_to_stop()) and turn():
                pass
        finally:
            self._gate.leave(self._seat)
        if self._errors:
            self._gate.halt(self._errors[-1][1], "")

    def _work_alone(self) -> bool:
        """An iteration of a preset that picks its own work. False ends the run."""
        if not self._gate.enter(self._seat, "developer"):
            return False
        self._latest = self._head()
        outcome, _ = self._iterate(None, self._own_work)
        if self._board.has_erased_receipts:
            self._board.record()
        if (reason := outcome.said("loop-complete")) is not None:
            self._gate.refusal = ("complete", reason, "")
        elif blocked := self._strikes[""].blocked:
            self._gate.refusal = ("blocked", f"It stopped because {blocked}.", "")
        return self._gate.refusal is None

    def _work_on_task(self) -> bool:
        """Work on the next task, as far as one iteration goes. False ends the run."""
        graph = self._board.graph()
        self._crew.report_progress(graph)
        works = self._board.store.by_task(graph)
        unit = self._choose(graph, works)
        if unit is None:
            return False
        work = works.get(unit.top.id)
        only_needs_checks = work and work.is_resumable(unit) and work.stage != "develop"
        is_seated = only_needs_checks or self._gate.enter(self._seat, "developer")
        if not (is_seated or (self._gate.accepts_work and work and work.awaits_acceptance)):
            return False
        owes_check = self._checks.before_work(work)
        ref, status = unit.ref, unit.status
        for claim in self._board.claim({ref: status}, gated=self._checks.are_wanted):
            result = _Result("unfinished")
            start = self._latest = self._head()
            claim.work.base = claim.work.base or start
            if owes_check:
                claim.work.owes_check = True
                self._board.store.save(claim.work)
            self._crew.announce(claim)
            try:
                result = self._advance(claim) if is_seated else _Result("done", "accepted", "done")
            finally:
                self._settle(claim, result, start)
        return True

    def _choose(self, graph: Graph, works: Mapping[str, Work]) -> Task | None:
        # After two errors on one task, another gets a turn before the third ends the run.
        tried = [task_id for task_id, _ in self._errors[-2:]]
        failing = {tried[0]} if len(tried) == 2 and tried[0] == tried[1] else set()
        task_id = self._options.task_id
        other = next_unit(graph, works, task_id, self._ended | failing)
        return other or (next_unit(graph, works, task_id, self._ended) if failing else None)

    def _advance(self, claim: Claim) -> _Result:
        work, strikes = claim.work, self._strikes[claim.unit.id]
        if work.stage != "develop":
            return self._check(claim, claim.unit.top) or self._not_yet(strikes)
        _, graph = self._iterate(claim.unit, work)
        unit = graph.locate(claim.unit.ref)
        if unit is None:
            return _Result("unfinished", "it is no longer in the tasks file")
        if unit.top.status in statuses.SAID_FINISHED:
            if not work.gated:
                return _Result(unit.top.status)
            return self._check(claim, unit.top) or self._not_yet(strikes)
        if unit.status in ("pending", "in-progress"):
            return self._not_yet(strikes)
        self._ended.add(unit.id)
        work.last_answer = work.feedback = ""
        if unit.status == "blocked":
            return _Result("blocked", "it was set to blocked")
        return _Result("unfinished", f"{unit.id} is {unit.status}")

    def _check(self, claim: Claim, task: Task) -> _Result | None:
        """None when the work goes back to the developer."""
        work = claim.work
        work.stage, work.feedback = "review", ""
        self._board.store.save(work)
        review = self._checks.judge(self._seat, task, work, self._strikes[claim.unit.id])
        if review.kind == "passed":
            return _Result("done", "", "done")
        if review.kind == "stopped":
            self._ended.add(task.id)
            return _Result("unfinished", "it still has to be checked", "review")
        if review.kind == "unscored":
            work.retry = True
            return _Result("blocked", review.reason)
        self._board.reopen(claim, review.feedback)
        if self._options.iterations is None:
            self._gate.allow_one_more()
        return None

    def _not_yet(self, strikes: Strikes) -> _Result:
        if verdict := strikes.verdict():
            return _Result("blocked", verdict)
        return _Result("failed", self._errors[-1][1]) if self._errors else _Result("unfinished")

    def _iterate(self, unit: Task | None, work: Work) -> tuple[Outcome, Graph]:
        """Run the developer. Returns the tasks as it left them, too."""
        start, before = self._latest, unit.graph if unit else self._board.graph()
        work.awaits_acceptance = False
        outcome, setup = self._crew.developer.iterate(
            self._seat, self._run.project.root, unit, work, self._resumable
        )
        self._latest = self._head()
        graph = self._board.graph()
        self._board.restore_receipts(before, graph)
        unit_id = unit.id if unit else ""
        progressed = _statuses(before, unit_id) != _statuses(graph, unit_id)
        progressed = progressed or self._has_committed_since(start)
        self._strikes[unit_id].count(outcome, progressed=progressed)
        if outcome.failed:
            self._errors.append((unit_id, outcome.error))
            if len(self._errors) >= MOST_FAILURES:
                self._gate.halt(f"Three errors in a row. The last: {outcome.error}", "")
        elif outcome.kind == "success":
            self._errors.clear()
        is_mistaken = unit and outcome.said("loop-complete") is not None and _has_more(graph, unit)
        self._remember_session(outcome, setup, usable=progressed and not is_mistaken)
        return outcome, graph

    def _has_committed_since(self, start: str) -> bool:
        """A commit that only sweeps up our claim in the tasks file is no work."""
        if start == self._latest or not (start and self._mainline):
            return start != self._latest
        changed = self._mainline.git.maybe("diff", "--name-only", "-z", start, self._latest)
        return changed != f"{self._mainline.tasks_path}\0"

    def _remember_session(self, outcome: Outcome, setup: Setup, *, usable: bool) -> None:
        has_room = outcome.context_tokens < self._run.settings.resume_max_context_tokens
        wanted = self._options.reuse_session and not self._run.sandbox
        self._resumable = None
        if wanted and usable and has_room and outcome.kind == "success" and outcome.session:
            self._resumable = Resumable(outcome.session, setup)

    def _settle(self, claim: Claim, result: _Result, start: str) -> None:
        work = claim.work
        span = f"{start}..{self._latest}" if start and self._latest not in (start, "") else ""
        blocked = result.outcome == "blocked"
        if blocked and self._checks.is_left_failing(work):
            work.retry = True
            self._gate.halt(
                f"Task {claim.unit.id} left the check failing, and others would be blamed for it.",
                "Fix or revert its commits, or run this again to let it try once more.",
            )
        release = (
            Release.set_aside(claim, result.reason) if blocked else Release(claim, result.status)
        )
        self._board.record([release], span and f"Commits: {span}")
        commits = span and self._mainline and self._mainline.git.maybe("rev-list", "--count", span)
        self._crew.report(claim, result.outcome, result.reason, int(commits or 0), is_kept=False)
        is_over = blocked or result.outcome in statuses.SAID_FINISHED
        if is_over:
            self._ended.add(claim.unit.id)
        has_news = work.feedback or work.last_answer or work.stage != "develop" or work.gated
        # What reviewers found, and where its diff begins, hold if it is opened again.
        is_kept = work.retry or (has_news and not is_over) or (blocked and work.feedback)
        self._board.let_go(claim, forget=not is_kept)

    def _head(self) -> str:
        return (self._mainline and self._mainline.git.commit_id("HEAD")) or ""


def _statuses(graph: Graph, claimed_id: str) -> list[tuple[str, str]]:
    """Handing the claim back changes nothing."""
    unchanged = [(claimed_id, "pending"), (claimed_id, "in-progress")]
    return [pair for task in graph.walk() if (pair := (task.id, task.status)) not in unchanged]


def _has_more(graph: Graph, unit: Task) -> bool:
    now = graph.locate(unit.ref)
    return queries.next_task(graph) is not None or bool(now and now.status == "in-progress")

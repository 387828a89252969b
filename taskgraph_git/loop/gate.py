"""What an agent must pass before it may start: a free worker, the limits and both caps."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from taskgraph_git.agent.backend import Outcome, Request
from taskgraph_git.loop.options import Options
from taskgraph_git.run.commands import Site
from taskgraph_git.run.run import Run
from taskgraph_git.spend.bands import Setup
from taskgraph_git.spend.budget import Shares
from taskgraph_git.spend.ledger import run_ids
from taskgraph_git.spend.view import NOT_AN_ATTEMPT, RunView
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.money import CENT, dollars
from taskgraph_git.tasks.own_task import KEY_VARIABLE, UNLANDED_VARIABLE, key_for

_POLL_SECONDS = 0.2
# The longest limit of a subscription is a week.
_LONGEST_WAIT_SECONDS = 8 * 24 * 3600
_ERRORS_IN_A_ROW = 3
_GUESSED_COST = 50 * CENT


class CheckIn(NamedTuple):
    spent: int
    predicted: int
    cap: int


class Answer(NamedTuple):
    choice: str  # "stop", "continue", "raise" or "accept"
    cap: int = 0


Ask = Callable[[CheckIn], Answer]


@dataclass(eq=False)
class Seat:
    """A worker, and a share of the budget for the next agent."""

    role: str = ""  # Empty while it is given up.
    worker: int = 0
    budget: int | None = None
    used: bool = False
    iteration: int | None = None
    is_parallel: bool = False

    def request(
        self, prompt: str, folder: Path, setup: Setup, task: Task | None, gated: bool = True
    ) -> Request:
        return Request(
            self.role,
            prompt,
            Site(
                folder,
                {
                    KEY_VARIABLE: key_for(task) if task else "",
                    UNLANDED_VARIABLE: "1" if gated else "",
                },
            ),
            setup,
            self.budget,
            task=task.top.ref if task else None,
            task_id=task.id if task else "",
            title=task.title if task else "",
            iteration=self.iteration,
            worker=self.worker,
            is_parallel=self.is_parallel,
        )


class Gate:
    def __init__(self, run: Run, options: Options, limit: int | None, ask: Ask | None) -> None:
        self._run, self._ask = run, ask
        self.limit, self.max_cost = limit, options.max_cost
        self._changed = threading.Condition()
        self.on_change: Callable[[], None] = lambda: None
        self.open_tasks = 1
        self.halted = False
        self.accepts_work = False
        # Why an agent was turned away for good: a status, a reason and a next step.
        self.refusal: tuple[str, str, str] | None = None
        self._is_parallel = bool(options.workers)
        self._workers = options.workers or 1
        self._shares = Shares(run.budget) if run.budget else None
        self._seated: list[Seat] = []
        self._waiting = self._admitted = self._numbered = self._outages = 0
        self._failed_reviews = 0
        self._asking = False
        self._paused_until = 0.0

    @property
    def free_workers(self) -> int:
        """For new tasks. Work that is under way comes first."""
        return 0 if self._waiting else self._workers - len(self._seated)

    @property
    def is_closed(self) -> bool:
        return self.halted or self._run.interrupted.is_set()

    @property
    def is_paused(self) -> bool:
        return time.time() < self._paused_until

    def halt(self, reason: str, hint: str) -> None:
        """Start no more agents, and end the run as an error."""
        with self._changed:
            if not self.halted:
                self.halted, self.refusal = True, ("error", reason, hint)
            self._notify()

    def enter(self, seat: Seat, role: str, *, wait: bool = True) -> bool:
        """Seat the next agent of a task. False when it may not run, or would have to wait."""
        with self._changed:
            if seat.role == role and not seat.used and not self.is_closed:
                return True
            self.leave(seat)
            self._waiting += wait
            try:
                while (verdict := self._consider(seat, role)) is None and wait:
                    self._changed.wait(_POLL_SECONDS)
            finally:
                self._waiting -= wait
            if wait:
                self.on_change()
            return bool(verdict)

    def leave(self, seat: Seat) -> None:
        with self._changed:
            if seat.role:
                self._seated.remove(seat)
                self._admitted -= seat.role == "developer" and not seat.used
                self._free_share(seat)
                seat.role = ""
                self._notify()

    def begin(self, seat: Seat) -> None:
        with self._changed:
            seat.used = True
            if seat.role == "developer":
                seat.iteration = self._numbered = self._numbered + 1

    def allow_one_more(self) -> None:
        self.limit = self.limit and self.limit + 1
        self._announce()

    def settle(self, seat: Seat, outcomes: list[Outcome]) -> None:
        """Learn from the agents that ran on this seat, and return what they did not spend."""
        with self._changed:
            self._free_share(seat)
            for outcome in outcomes:
                self._react(outcome)
            first = outcomes[0]
            if seat.role == "qa":
                has_failed = all(outcome.failed for outcome in outcomes)
                self._failed_reviews = self._failed_reviews + 1 if has_failed else 0
                if self._failed_reviews >= _ERRORS_IN_A_ROW:
                    self.halt(f"Three reviews in a row failed: {first.error}", "Fix that first.")
            if seat.role == "developer" and first.kind in NOT_AN_ATTEMPT and not first.counted:
                self._admitted -= 1
                self._numbered -= seat.iteration == self._numbered
            elif seat.role == "developer" and self._shares and first.cost and not first.failed:
                self._shares.learn(first.cost, cut_off=first.kind == "budget")

    def _notify(self) -> None:
        self._changed.notify_all()
        self.on_change()

    def _free_share(self, seat: Seat) -> None:
        if self._shares and seat.budget:
            self._shares.reserved -= seat.budget
        seat.budget = None

    def _react(self, outcome: Outcome) -> None:
        self._outages = self._outages + 1 if outcome.kind == "outage" else 0
        if outcome.kind == "refused":
            self.halt(outcome.error, outcome.hint)
        elif self._outages >= _ERRORS_IN_A_ROW:
            self.halt(f"Three errors in a row: {outcome.error}", "Run this again later.")
        elif outcome.kind == "limit":
            now = time.time()
            # A reset that has passed and changed nothing must not start a tight loop.
            is_stale = self._paused_until and self._paused_until < now > (outcome.resets_at or 0)
            if not outcome.resets_at or outcome.resets_at > now + _LONGEST_WAIT_SECONDS or is_stale:
                self.halt(
                    f"Usage limit reached: {outcome.error}", "Run this again after it resets."
                )
            elif outcome.resets_at + 1 > self._paused_until:
                self._paused_until = outcome.resets_at + 1
                self._run.emit("paused", until=self._paused_until)

    def _consider(self, seat: Seat, role: str) -> bool | None:
        """True once seated, False when it never will be, and None for not yet."""
        if self.is_closed:
            return False
        if self.is_paused and self._run.marker.stop.exists():
            return self._refuse("stopped")
        if self._asking or self.is_paused or len(self._seated) >= self._workers:
            return None
        if role == "developer" and self.limit is not None and self._admitted >= self.limit:
            return self._refuse("iteration-limit")
        if role == "developer" and self._is_too_early_for_another():
            return None
        if self._shares:
            idle = min(self._workers - len(self._seated), self.open_tasks)
            if not self._shares.offer(self._run.spent, idle):
                return None if self._shares.reserved else self._refuse("budget")
        if not self._is_within_max_cost(role) or self.is_closed:
            return False
        if self._shares:
            seat.budget = self._shares.offer(self._run.spent, idle)
            if not seat.budget:
                return None
            self._shares.reserved += seat.budget
        taken = {other.worker for other in self._seated}
        seat.worker = next(n for n in (seat.worker, *range(1, 65)) if n and n not in taken)
        seat.role, seat.used, seat.is_parallel = role, False, self._is_parallel
        self._seated.append(seat)
        self._admitted += role == "developer"
        return True

    def _refuse(self, status: str, reason: str = "", hint: str = "") -> bool:
        self.refusal = self.refusal or (status, reason, hint)
        return False

    def _is_too_early_for_another(self) -> bool:
        """Until an iteration has ended there is no dearest one, and a guess has to do."""
        if not (self.max_cost and self._seated) or self._predict("developer") > self._run.spent:
            return False
        return self._run.spent + self._usual_cost * (len(self._seated) + 1) > self.max_cost

    @cached_property
    def _usual_cost(self) -> int:
        project = self._run.project
        recent = (RunView.read(project, run, calls=False) for run in run_ids(project)[-6:])
        agents = [agent for view in recent for agent in view.agents.values()]
        costs = [agent.counted for agent in agents if agent.role == "developer" and agent.counted]
        return sum(costs) // len(costs) if costs else _GUESSED_COST

    def _is_within_max_cost(self, role: str) -> bool:
        if self.max_cost is None or (self.accepts_work and role == "integrator"):
            return True
        if self.accepts_work:
            return False
        question = CheckIn(self._run.spent, self._predict(role), self.max_cost)
        if question.predicted <= question.cap:
            return True
        has_stopped = self.refusal is not None and self.refusal[0] == "max-cost"
        answer = Answer("stop") if has_stopped else self._check_in(question)
        if answer.cap > self.max_cost:
            self.max_cost = answer.cap
            self._announce()
        if answer.choice == "raise":
            return self._is_within_max_cost(role)
        self.accepts_work = answer.choice == "accept"
        ahead = f", and going on could take that to {dollars(question.predicted)}"
        reason = (
            f"{dollars(question.spent)} is spent{ahead * (question.predicted > question.spent)}"
        )
        reason += f", past the cap of {dollars(question.cap)}."
        return answer.choice == "continue" or self._refuse("max-cost", reason)

    def _predict(self, role: str) -> int:
        """What is spent, plus the dearest such step so far for this one and each that runs."""
        with self._run.lock:
            steps = [
                sum(agent.counted for agent in agents if role in ("developer", agent.role))
                for agents in self._run.view.iterations.values()
            ]
        running = sum(other.role == role for other in self._seated)
        return self._run.spent + max(steps, default=0) * (1 + running)

    def _check_in(self, question: CheckIn) -> Answer:
        if self._ask is None:
            return Answer("stop")
        # Agents that are running must be able to finish while the user thinks.
        self._asking = True
        self._changed.release()
        try:
            return self._ask(question)
        finally:
            self._changed.acquire()
            self._asking = False
            self._notify()

    def _announce(self) -> None:
        self._run.emit("limits", iterations=self.limit, maxCost=self.max_cost)

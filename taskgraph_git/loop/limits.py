"""What an agent must pass before it may start: a free worker, the limits and both caps.

Nothing here blocks, and only the scheduler's thread calls it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import count

from taskgraph_git.agent.backend import Outcome, OutcomeKind
from taskgraph_git.agent.pauses import Pauses
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.loop.max_cost import Ask, MaxCost
from taskgraph_git.loop.options import Options
from taskgraph_git.run.run import Ending, Run
from taskgraph_git.spend.budget import Shares

_ERRORS_IN_A_ROW = 3


@dataclass(frozen=True)
class Permit:
    """A worker, and a share of the budget, for one agent or one round of reviewers."""

    role: str
    worker: int
    budget: int | None = None


class Denial(Enum):
    NOT_YET = auto()
    FOR_GOOD = auto()


class Limits:
    def __init__(self, run: Run, options: Options, iterations: int | None, ask: Ask | None) -> None:
        self._run, self._options, self._mode = run, options, options.mode
        self._iterations = iterations
        self._workers = options.workers or 1
        self._shares = Shares(run.budget) if run.budget else None
        self._max_cost = MaxCost(run, options, ask, self._announce)
        self._permits: list[Permit] = []
        self._admitted = self._numbered = self._outages = self._failed_reviews = 0
        self._pauses = Pauses(run)
        self.open_tasks = 1
        self.is_halted = False
        self.ending: Ending | None = None  # Why an agent was turned away for good.
        # The latest developers that failed in a row, as task id and message.
        self.errors: list[tuple[str, str]] = []

    @property
    def free_workers(self) -> int:
        return self._workers - len(self._permits)

    @property
    def is_closed(self) -> bool:
        return self.is_halted or self._run.interrupted.is_set()

    @property
    def accepts_work(self) -> bool:
        """The user has chosen to land what there is, and to pay for no more reviews."""
        return self._max_cost.accepts_work

    @property
    def is_short_of_money(self) -> bool:
        """Whether a cap is likely to end the run before all open tasks have had their turn."""
        caps = [cap for cap in (self._run.budget, self._max_cost.cap) if cap]
        return bool(caps) and self._max_cost.forecast(self.open_tasks) > min(caps)

    def is_asked_to_stop(self) -> bool:
        is_asked = self._run.marker.stop.exists()
        if is_asked:
            self.refuse(Ending("stopped"))
        return is_asked

    def refuse(self, ending: Ending) -> Denial:
        self.ending = self.ending or ending
        return Denial.FOR_GOOD

    def halt(self, reason: str, hint: str = "") -> None:
        """Start no more agents, and end the run as an error."""
        if not self.is_halted:
            self.is_halted, self.ending = True, Ending("error", reason, hint)

    def admit(self, role: str, last_worker: int = 0) -> Permit | Denial:
        if denial := self._denial(role):
            return denial
        budget = None
        if self._shares:
            budget = self._shares.offer(self._run.spent, min(self.free_workers, self.open_tasks))
            if not budget:
                return Denial.NOT_YET if self._shares.reserved else self.refuse(Ending("budget"))
        is_first = role == "developer" and not self._admitted
        if not (is_first or self._max_cost.allows(role, {p.worker: p.role for p in self._permits})):
            ending = self._max_cost.ending
            return self.refuse(ending) if ending else Denial.NOT_YET
        if self._shares and budget:
            self._shares.reserved += budget
        self._permits.append(Permit(role, self._free_worker(last_worker), budget))
        if role == "developer":
            self._admitted += 1
        return self._permits[-1]

    def next_iteration(self) -> int:
        self._numbered += 1
        return self._numbered

    def allow_one_more(self) -> None:
        """The default limit counts the open work, to which work that goes back adds."""
        if self._iterations and self._options.iterations is None:
            self._iterations += 1
            self._announce()

    def give_back(
        self, permit: Permit, outcomes: Sequence[Outcome] = (), task_id: str = "", number: int = 0
    ) -> None:
        """Learn from the agents that ran on it. `number` is a developer's iteration."""
        self._permits.remove(permit)
        if self._shares and permit.budget:
            self._shares.reserved -= permit.budget
        for outcome in outcomes:
            self._react(outcome)
        if permit.role == "qa" and outcomes:
            self._learn_from_reviewers(outcomes)
        if permit.role != "developer":
            return
        if outcomes and (outcomes[0].was_an_attempt or outcomes[0].counted):
            self._learn_from_developer(outcomes[0], task_id)
            return
        self._admitted -= 1
        if outcomes and number == self._numbered:
            self._numbered -= 1

    def _denial(self, role: str) -> Denial | None:
        is_developer, is_paused = role == "developer", self._pauses.seconds_left > 0
        if self.is_closed:
            return Denial.FOR_GOOD
        if (is_paused or (is_developer and self._mode.in_place)) and self.is_asked_to_stop():
            return Denial.FOR_GOOD
        if is_paused or not self.free_workers or self._max_cost.is_asking():
            return Denial.NOT_YET
        if is_developer and self._iterations is not None and self._admitted >= self._iterations:
            return self.refuse(Ending("iteration-limit"))
        return None

    def _free_worker(self, preferred: int) -> int:
        taken = {permit.worker for permit in self._permits}
        if preferred and preferred not in taken:
            return preferred
        return next(worker for worker in count(1) if worker not in taken)

    def _learn_from_developer(self, outcome: Outcome, task_id: str) -> None:
        if self._shares and outcome.cost and not outcome.failed:
            self._shares.learn(outcome.cost, cut_off=outcome.kind is OutcomeKind.BUDGET)
        if outcome.succeeded:
            self.errors.clear()
        elif outcome.failed and self._mode.errors_end_the_run:
            self.errors.append((task_id, outcome.error))
            if len(self.errors) >= _ERRORS_IN_A_ROW:
                self.halt(f"Three errors in a row. The last: {outcome.error}")

    def _learn_from_reviewers(self, outcomes: Sequence[Outcome]) -> None:
        have_failed = all(outcome.failed for outcome in outcomes)
        self._failed_reviews = self._failed_reviews + 1 if have_failed else 0
        if self._failed_reviews >= _ERRORS_IN_A_ROW:
            self.halt(f"Three reviews in a row failed: {outcomes[0].error}", "Fix that first.")

    def _react(self, outcome: Outcome) -> None:
        self._outages = self._outages + 1 if outcome.kind is OutcomeKind.OUTAGE else 0
        if outcome.kind is OutcomeKind.REFUSED:
            self.halt(outcome.error, outcome.hint)
        elif self._outages >= _ERRORS_IN_A_ROW:
            self.halt(f"Three errors in a row: {outcome.error}", "Run this again later.")
        try:
            self._pauses.learn_from(outcome)
        except TaskgraphError as error:
            self.halt(error.message, error.hint)

    def _announce(self) -> None:
        self._run.emit("limits", iterations=self._iterations, maxCost=self._max_cost.cap)

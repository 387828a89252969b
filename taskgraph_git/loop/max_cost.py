"""--max-cost: checking in with the user before the cap could be passed."""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import cached_property
from typing import NamedTuple

from taskgraph_git.loop.options import Options
from taskgraph_git.run.run import Ending, Run
from taskgraph_git.spend.ledger import run_ids
from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks.money import DOLLAR, dollars

_GUESSED_COST = 2 * DOLLAR
_RUNS_TO_LEARN_FROM = 6


class CheckIn(NamedTuple):
    spent: int
    predicted: int
    cap: int


class Answer(NamedTuple):
    choice: str  # "stop", "continue", "raise" or "accept"
    cap: int = 0


Ask = Callable[[CheckIn], Answer]


class MaxCost:
    def __init__(
        self, run: Run, options: Options, ask: Ask | None, on_raise: Callable[[], None]
    ) -> None:
        self._run, self._ask, self._on_raise = run, ask, on_raise
        self.cap, self._reviewers = options.max_cost, options.reviewers
        self.accepts_work = False
        self.ending: Ending | None = None  # Set once the run is to stop at the cap.
        self._may_pass_once = False
        self._asked: tuple[CheckIn, Future[Answer]] | None = None

    def is_asking(self) -> bool:
        if self._asked and self._asked[1].done():
            question, answer = self._asked
            self._asked = None
            self._follow(question, answer.result())
        return self._asked is not None

    def allows(self, role: str, busy: Mapping[int, str]) -> bool:
        """`busy` has each taken worker's role. If not, it waits for them or asks the user."""
        if self.cap is None:
            return True
        if self.accepts_work:
            return role == "integrator"
        with self._run.lock:
            spent, step = self._spent(), self._step(role)
            to_come = sum(self._still_to_come(*worker) for worker in busy.items())
        if spent + to_come + step <= self.cap:
            return True
        if busy and not self._may_pass_once:
            return False  # They may turn out cheaper than we think.
        question = CheckIn(spent, spent + step, self.cap)
        if self._may_pass_once:
            self._may_pass_once = False
            return True
        if self._ask is None or self.ending:
            self._follow(question, Answer("stop"))
        else:
            # In a thread, so that running agents can finish and land while the user thinks.
            answer: Future[Answer] = Future()
            self._run.emit("checking_in")
            threading.Thread(target=_put, args=(self._ask, question, answer), daemon=True).start()
            self._asked = (question, answer)
        return False

    def forecast(self, iterations: int) -> int:
        """The run's total after so many more."""
        with self._run.lock:
            return self._spent() + iterations * self._step("developer")

    def _follow(self, question: CheckIn, answer: Answer) -> None:
        if answer.cap > question.cap:
            self.cap = answer.cap
            self._on_raise()
        if answer.choice == "continue":
            self._may_pass_once = True
        elif answer.choice != "raise":
            self.accepts_work = answer.choice == "accept"
            reason = f"{dollars(question.spent)} is spent"
            if question.predicted > question.spent:
                reason += f", and going on could take that to {dollars(question.predicted)}"
            reason += f", past the cap of {dollars(question.cap)}."
            self.ending = self.ending or Ending("max-cost", reason)

    def _spent(self) -> int:
        return sum(agent.likely_micros for agent in self._run.view.agents.values())

    def _still_to_come(self, worker: int, role: str) -> int:
        agents = self._run.view.agents.values()
        so_far = sum(a.likely_micros for a in agents if a.worker == worker and not a.outcome)
        return max(self._step(role) - so_far, 0)

    def _step(self, role: str) -> int:
        """The dearest such step of this run. For a developer that is a whole iteration."""
        ended, running = [], [0]
        for iteration in self._run.view.iterations.values():
            agents = [agent for agent in iteration if role in ("developer", agent.role)]
            cost = sum(agent.likely_micros for agent in agents)
            if agents and agents[0].outcome and (cost or agents[0].cost_known):
                ended.append(cost)
            else:
                running.append(cost)
        at_once = self._reviewers if role == "qa" else 1
        usual = max(ended) if ended else at_once * self._earlier_costs.get(role, _GUESSED_COST)
        return max(usual, *running)

    @cached_property
    def _earlier_costs(self) -> dict[str, int]:
        """The mean cost of an agent in each role, over the last few runs."""
        project, costs = self._run.project, defaultdict(list)
        for run_id in run_ids(project)[-_RUNS_TO_LEARN_FROM:]:
            for agent in RunView.read(project, run_id, calls=False).agents.values():
                if agent.counted and agent.cost_known:
                    costs[agent.role].append(agent.counted)
        return {role: sum(each) // len(each) for role, each in costs.items()}


def _put(ask: Ask, question: CheckIn, answer: Future[Answer]) -> None:
    try:
        answer.set_result(ask(question))
    except Exception as error:
        answer.set_exception(error)

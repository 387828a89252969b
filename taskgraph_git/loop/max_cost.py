"""--max-cost: checking in with the user before the cap could be passed."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property
from typing import NamedTuple

from taskgraph_git.run.run import Ending, Run
from taskgraph_git.spend.ledger import run_ids
from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks.money import CENT, dollars

_GUESSED_COST = 50 * CENT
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
        self, run: Run, cap: int | None, ask: Ask | None, on_raise: Callable[[], None]
    ) -> None:
        self._run, self._ask, self._on_raise = run, ask, on_raise
        self.cap = cap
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

    def allows(self, role: str, running: int) -> bool:
        """`running` counts the agents in the same role. If not, the user may be asked."""
        if self.cap is None:
            return True
        if self.accepts_work:
            return role == "integrator"
        question = CheckIn(self._run.spent, self._predict(role, running), self.cap)
        if question.predicted <= question.cap:
            return True
        if self._may_pass_once:
            self._may_pass_once = False
            return True
        if self._ask is None or self.ending:
            self._follow(question, Answer("stop"))
        else:
            # In a thread, so that running agents can finish and land while the user thinks.
            answer: Future[Answer] = Future()
            threading.Thread(target=_put, args=(self._ask, question, answer), daemon=True).start()
            self._asked = (question, answer)
        return False

    def is_too_early_for_another(self, busy_workers: int) -> bool:
        """Until an iteration has ended, its cost is guessed from earlier runs."""
        spent = self._run.spent
        if not (self.cap and busy_workers) or self._predict("developer", 0) > spent:
            return False
        return spent + self._usual_cost * (busy_workers + 1) > self.cap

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

    def _predict(self, role: str, running: int) -> int:
        """What is spent, plus the dearest such step so far for this one and each that runs."""
        with self._run.lock:
            steps = [
                sum(agent.counted for agent in agents if role in ("developer", agent.role))
                for agents in self._run.view.iterations.values()
            ]
        return self._run.spent + max(steps, default=0) * (1 + running)

    @cached_property
    def _usual_cost(self) -> int:
        project = self._run.project
        recent = run_ids(project)[-_RUNS_TO_LEARN_FROM:]
        views = [RunView.read(project, run_id, calls=False) for run_id in recent]
        agents = [agent for view in views for agent in view.agents.values()]
        costs = [agent.counted for agent in agents if agent.role == "developer" and agent.counted]
        return sum(costs) // len(costs) if costs else _GUESSED_COST


def _put(ask: Ask, question: CheckIn, answer: Future[Answer]) -> None:
    try:
        answer.set_result(ask(question))
    except Exception as error:
        answer.set_exception(error)

"""One iteration: a developer's run on a task. Sequential and parallel runs share it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from taskgraph_git.agent.backend import Outcome, Session
from taskgraph_git.agent.backends import backend_for
from taskgraph_git.agent.invoke import Agents
from taskgraph_git.agent.prompting import developer_instructions, instructions, with_data
from taskgraph_git.config import Settings
from taskgraph_git.loop.gate import Gate, Seat
from taskgraph_git.loop.options import Options
from taskgraph_git.loop.work import Work
from taskgraph_git.spend.bands import Setup, setup_for
from taskgraph_git.spend.view import NOT_AN_ATTEMPT
from taskgraph_git.tasks.export import task_for_prompt, task_in_brief
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.scores import Scores

MOST_FAILURES = 3
_MOST_IDLE_RUNS = 2
_ANSWER_KEPT = 2000


def developer_setup(score: float | None, options: Options, settings: Settings) -> Setup:
    return (
        Setup(options.model)
        .over(setup_for(score, backend_for(settings).bands))
        .over(settings.role("developer"))
    )


class Resumable(NamedTuple):
    session: Session
    setup: Setup


class Developer:
    def __init__(self, agents: Agents, options: Options, gate: Gate) -> None:
        self._agents = agents
        self._run, self._options, self._gate = agents.run, options, gate
        text = developer_instructions(options.prompt, has_task=not options.picks_own_work)
        self._prefix = with_data(text, check=options.verify)

    def iterate(
        self,
        seat: Seat,
        folder: Path,
        task: Task | None,
        work: Work,
        previous: Resumable | None = None,
    ) -> tuple[Outcome, Setup]:
        run = self._run
        score = Scores(run.project, task.graph).of(task) if task else None
        setup = developer_setup(score, self._options, run.settings)
        prompt = self._prompt(task, work)
        self._gate.begin(seat)
        request = seat.request(prompt, folder, setup, task, work.gated)
        request = replace(request, score=score, reuses_sessions=self._options.reuse_session)
        outcome = None
        if previous and previous.setup == setup:
            resumed = f"{instructions('resumed')}\n{prompt}"
            outcome = self._agents.invoke(replace(request, resume=previous.session, prompt=resumed))
        if outcome is None or outcome.kind == "no-session":
            outcome = self._agents.invoke(request)
        self._gate.settle(seat, [outcome])
        if outcome.kind not in NOT_AN_ATTEMPT:
            account = outcome.answer if outcome.kind == "success" else f"Stopped: {outcome.error}"
            work.last_answer = f"{work.last_answer}\n{account}".strip()[-_ANSWER_KEPT:]
        return outcome, setup

    def _prompt(self, task: Task | None, work: Work) -> str:
        if task is None:
            return with_data(self._prefix, earlier_attempt=work.last_answer)
        parent = task.parent and task_for_prompt(task.parent)
        if parent and task.parent:
            parent["subtasks"] = [task_in_brief(sibling) for sibling in task.parent.subtasks]
        needed = (task.graph.find(task_id) for task_id in task.dependencies)
        return with_data(
            self._prefix,
            task=task_for_prompt(task),
            part_of=parent,
            depends_on=[task_in_brief(other) for other in needed if other],
            earlier_attempt=work.last_answer,
            feedback=work.feedback,
        )


@dataclass
class Strikes:
    """Why a task should not be paid for again in this run."""

    max_iterations: int
    iterations: int = 0
    idle_runs: int = 0
    failures: int = 0
    last_failure: str = ""
    blocked: str = ""

    def count(self, outcome: Outcome, *, progressed: bool) -> None:
        if outcome.kind not in ("success", "error", "budget"):
            return
        self.iterations += 1
        self.idle_runs = self.idle_runs + 1 if outcome.kind == "success" and not progressed else 0
        if (reason := outcome.said("loop-blocked")) is not None:
            self.blocked = f"the agent is blocked: {reason[:500] or 'it gave no reason'}"
        elif self.idle_runs >= _MOST_IDLE_RUNS:
            denied = f" (denied: {', '.join(outcome.denied[:3])})" if outcome.denied else ""
            self.blocked = f"two runs in a row made no commit and changed no status{denied}"

    def fail(self, reason: str) -> None:
        self.failures += 1
        self.last_failure = reason

    def verdict(self) -> str:
        if self.failures >= MOST_FAILURES:
            return f"it failed three times: {self.last_failure}"
        if self.iterations >= self.max_iterations:
            last = f" ({self.last_failure})" if self.last_failure else ""
            limit = f"{self.max_iterations} iteration{'s' * (self.max_iterations > 1)}"
            return self.blocked or f"it reached the limit of {limit}{last}"
        return self.blocked

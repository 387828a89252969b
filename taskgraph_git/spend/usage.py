"""Totals over all runs, and the leaderboard."""

import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from statistics import mean

from taskgraph_git.errors import UsageError
from taskgraph_git.spend.ledger import Ledger, run_ids
from taskgraph_git.spend.tokens import ModelUse, Tokens
from taskgraph_git.spend.view import COMPLETED, AgentView, RunView, TaskView
from taskgraph_git.tasks.file import DEFAULT_TAG, TasksFile
from taskgraph_git.tasks.graph import TaskRef
from taskgraph_git.tasks.project import Project

GROUPINGS = ("provider", "model", "role", "task", "day", "run")
NO_TASK = "(no task)"


def all_runs(project: Project, since: float = 0) -> Iterator[RunView]:
    for run_id in run_ids(project):
        if Ledger(project, run_id).path.stat().st_mtime >= since:
            yield RunView.read(project, run_id, calls=False)


@dataclass
class Total:
    key: str
    title: str = ""
    micros: int = 0
    tokens: Tokens = field(default_factory=Tokens)
    agents: int = 0
    unknown: int = 0  # Agents that reported no cost.

    def add(self, micros: int, tokens: Tokens, agent: AgentView) -> None:
        self.micros += micros
        self.tokens = self.tokens.plus(tokens)
        self.agents += 1
        self.unknown += not agent.cost_known


def totals(project: Project, by: str, since: float = 0) -> tuple[list[Total], Total]:
    """A row for each group, and the total of them all."""
    rows: dict[str, Total] = {}
    everything = Total("total")
    names = _TaskNames(project.read()) if by == "task" else None
    for view in all_runs(project, since):
        for agent in view.agents.values():
            if not agent.outcome or agent.started < since:
                continue
            tokens = agent.tokens
            everything.add(agent.counted, tokens, agent)
            if by in ("model", "provider"):
                shares = [((getattr(u, by), ""), u.micros, u.tokens) for u in _uses(agent)]
            elif names:
                on_task = agent.receipt.micros if agent.receipt else 0
                shares = [(names.of(agent.task), on_task, tokens)] if agent.receipt else []
                if agent.counted > on_task or not shares:
                    shares.append(
                        ((NO_TASK, ""), agent.counted - on_task, Tokens() if shares else tokens)
                    )
            else:
                day = (
                    time.strftime("%Y-%m-%d", time.localtime(agent.started)) if by == "day" else ""
                )
                name = (view.id, view.command) if by == "run" else (day or agent.role, "")
                shares = [(name, agent.counted, tokens)]
            for (key, title), micros, used in shares:
                (rows.get(key) or rows.setdefault(key, Total(key, title))).add(micros, used, agent)
    in_order = by in ("day", "run")
    return sorted(
        rows.values(), key=lambda row: (0 if in_order else -row.micros, row.key)
    ), everything


def _uses(agent: AgentView) -> list[ModelUse]:
    """Its cost by model. What was counted in place of an unknown cost belongs to none."""
    rest = agent.counted - sum(use.micros for use in agent.models)
    unknown = [ModelUse("unknown", "unknown", rest, Tokens())]
    return (
        agent.models + unknown if rest or not (agent.models or agent.cost_known) else agent.models
    )


class _TaskNames:
    """Tasks as they are called now, which a merge may have changed."""

    def __init__(self, file: TasksFile) -> None:
        self._file = file
        self._known: dict[TaskRef, tuple[str, str]] = {}

    def of(self, ref: TaskRef | None) -> tuple[str, str]:
        if ref is None:
            return NO_TASK, ""
        if ref not in self._known:
            task = self._file.locate(ref)
            prefix = "" if ref.tag == DEFAULT_TAG else f"{ref.tag}/"
            name = (task.id, task.title) if task else (f"{ref.id} (removed)", ref.title)
            self._known[ref] = (prefix + name[0], name[1])
        return self._known[ref]


@dataclass
class Standing:
    key: str
    costs: list[int] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    first_time: int = 0

    @property
    def average_micros(self) -> int:
        return round(mean(self.costs))

    @property
    def score(self) -> float | None:
        return mean(self.scores) if self.scores else None

    @property
    def first_time_share(self) -> float:
        return self.first_time / len(self.costs)

    def reaches(self, bar: float) -> bool:
        """By QA score; without reviews, by the share that landed first time."""
        return (100 * self.first_time_share if self.score is None else self.score) >= bar


def decided_tasks(views: Iterable[RunView]) -> Iterator[TaskView]:
    """Tasks that were completed or given up, each with its agents from every run that it took."""
    begun: dict[tuple[str, str], TaskView] = {}
    for view in views:
        for task in view.tasks.values():
            before_adoption = (task.ref.tag, f"{task.ref.id} {task.ref.title}")
            key = (task.ref.tag, task.ref.uid) if task.ref.uid else before_adoption
            if earlier := begun.pop(key, None) or begun.pop(before_adoption, None):
                task.agents, task.scores = (
                    earlier.agents + task.agents,
                    earlier.scores + task.scores,
                )
            if task.outcome in COMPLETED:
                yield task
            else:
                begun[key] = task
    yield from (task for task in begun.values() if task.outcome in ("blocked", "failed"))


def leaderboard(views: Iterable[RunView], by: str) -> list[Standing]:
    """Cheapest first. A task counts, with all its roles, for the setup that developed it."""
    standings: dict[str, Standing] = {}
    for task in decided_tasks(views):
        first = next((a for a in task.agents if a.role == "developer" and a.models), None)
        if first is None or not all(agent.cost_known for agent in task.agents):
            continue
        effort = f", {first.setup.effort} effort" if first.setup.effort and by == "setup" else ""
        key = first.models[0].provider if by == "provider" else first.model + effort
        standing = standings.setdefault(key, Standing(key))
        standing.costs.append(task.micros)
        standing.scores += task.scores[-1:]
        standing.first_time += task.first_time
    return sorted(standings.values(), key=lambda standing: standing.average_micros)


def parse_since(typed: str | None) -> float:
    """The moment that a date, "today", or a span such as 7d names."""
    word = (typed or "").strip().lower()
    if span := re.fullmatch(r"([0-9]{1,6}) ?([hdw])", word):
        return time.time() - int(span[1]) * 3600 * {"h": 1, "d": 24, "w": 168}[span[2]]
    try:
        moment = date.today().isoformat() if word == "today" else word.upper()
        return datetime.fromisoformat(moment).timestamp() if word else 0
    except ValueError, OverflowError:
        raise UsageError(
            f'--since cannot be "{typed}".', "Write it like 2027-01-31, today, 12h, 7d or 4w."
        ) from None

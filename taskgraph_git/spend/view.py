"""A run as its events tell it. Status lines, the dashboard and the reports all read this."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from taskgraph_git.spend.bands import Setup
from taskgraph_git.spend.ledger import Ledger
from taskgraph_git.spend.tokens import ModelUse, Tokens
from taskgraph_git.tasks.graph import TaskRef
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.project import Project
from taskgraph_git.tasks.receipts import Spend


class Call(NamedTuple):
    time: float
    model: str
    micros: int
    tokens: Tokens


@dataclass
class AgentView:
    id: str
    role: str
    task: TaskRef | None
    started: float
    setup: Setup
    iteration: int | None
    worker: int
    score: float | None
    session: str | None  # "fresh" or "resumed", where sessions are reused.
    calls: dict[str, Call] = field(default_factory=dict)
    action: str = ""
    # The rest is known once it has ended.
    outcome: str | None = None
    error: str = ""
    counted: int = 0
    cost_known: bool = True
    turns: int = 0
    duration_ms: int = 0
    models: list[ModelUse] = field(default_factory=list)
    receipt: Spend | None = None

    @property
    def micros(self) -> int:
        """What it counts for in the run; an estimate while it works."""
        return self.counted if self.outcome else sum(call.micros for call in self.calls.values())

    @property
    def likely_micros(self) -> int:
        """Unlike `micros`, it keeps the estimate for an agent that died without a report."""
        if self.outcome and self.cost_known:
            return self.counted
        return max(self.counted, sum(call.micros for call in self.calls.values()))

    @property
    def tokens(self) -> Tokens:
        parts: list[Any] = self.models if self.outcome else [*self.calls.values()]
        return Tokens().plus(*(part.tokens for part in parts))

    @property
    def model(self) -> str:
        """The model that did most of the work."""
        if self.models:
            return max(self.models, key=lambda use: use.micros).model
        return next((call.model for call in self.calls.values()), self.setup.model or "default")

    def priced_calls(self) -> list[Call]:
        """Its API calls, with our estimates scaled to add up to the reported cost."""
        calls = [*self.calls.values()]
        estimated = sum(call.micros for call in calls)
        if not (self.outcome and self.cost_known and estimated):
            return calls
        scaled = [c._replace(micros=c.micros * self.counted // estimated) for c in calls]
        rest = self.counted - sum(call.micros for call in scaled[:-1])
        return [*scaled[:-1], scaled[-1]._replace(micros=rest)]


@dataclass
class TaskView:
    ref: TaskRef
    started: float
    dependencies: list[str] = field(default_factory=list)
    phase: str = ""
    agents: list[AgentView] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)  # One for each round of review.
    outcome: str | None = None
    ended: float | None = None
    reason: str = ""
    branch: str | None = None
    commits: int = 0
    will_retry: bool = False
    needs_attention: bool = False
    checked_code: str = ""  # The key of what its last check ran on.
    answer: str = ""  # Of its last developer.
    findings: list[str] | None = None  # Of the last round of review.
    files: list[str] | None = None
    # What a person should look at, by flag: the files or titles concerned.
    flags: dict[str, list[str]] = field(default_factory=dict)

    def answers_to(self, ref: TaskRef) -> bool:
        return self.ref.uid == ref.uid and bool(ref.uid or self.ref.title == ref.title)

    @property
    def micros(self) -> int:
        return sum(agent.receipt.micros for agent in self.agents if agent.receipt)

    @property
    def turns(self) -> int:
        return sum(agent.turns for agent in self.agents)

    @property
    def was_worked_on(self) -> bool:
        """False if it was only planned."""
        has_news = self.ended is not None or self.files is not None
        return has_news or any(agent.role != "planner" for agent in self.agents)

    @property
    def first_time(self) -> bool:
        """Whether one developer run, and no integrator, was enough."""
        roles = [agent.role for agent in self.agents if agent.receipt]
        once = roles.count("developer") == 1 and "integrator" not in roles
        return once and self.outcome in COMPLETED


COMPLETED = ("done", "review")


class RunView:
    def __init__(self, run_id: str) -> None:
        self.id = run_id
        self.command = "loop"
        self.tag = ""
        self.typed: list[str] = []  # The arguments that started it.
        self.typed_check: str | None = None  # Its --verify.
        self.has_begun = False  # Its loop has.
        self.started = self.latest = 0.0
        self.budget: int | None = None
        self.max_cost: int | None = None
        self.workers = 0  # 0 for the sequential loop.
        self.limit: int | None = None
        self.finished_tasks = self.all_tasks = 0
        self.resumes_at = 0.0
        self.flaky_checks = 0
        self.agents: dict[str, AgentView] = {}
        self.tasks: dict[str, TaskView] = {}
        self.status: str | None = None
        self.reason = self.hint = ""

    @classmethod
    def read(cls, project: Project, run_id: str, *, calls: bool = True) -> RunView:
        view = cls(run_id)
        for event in Ledger(project, run_id).events(calls=calls):
            # A line from another version, or a damaged one, costs only itself.
            with suppress(LookupError, TypeError, ValueError, OverflowError):
                view.apply(event)
        return view

    @property
    def micros(self) -> int:
        return sum(agent.micros for agent in self.agents.values())

    @property
    def unattributed(self) -> int:
        """The part of the total that is in no task's `spend`."""
        return self.micros - sum(task.micros for task in self.tasks.values())

    @property
    def unknown_costs(self) -> int:
        return sum(not agent.cost_known for agent in self.agents.values())

    @property
    def is_lower_bound(self) -> bool:
        return any(not (agent.cost_known or agent.counted) for agent in self.agents.values())

    @property
    def tokens(self) -> Tokens:
        return Tokens().plus(*(agent.tokens for agent in self.agents.values()))

    @property
    def turns(self) -> int:
        return sum(agent.turns for agent in self.agents.values())

    @property
    def iterations(self) -> dict[int, list[AgentView]]:
        """Each developer run, with the reviews and integration that followed from it."""
        grouped: dict[int, list[AgentView]] = {}
        for agent in self.agents.values():
            if agent.iteration and (agent.outcome not in NOT_AN_ATTEMPT or agent.counted):
                grouped.setdefault(agent.iteration, []).append(agent)
        return grouped

    @property
    def completed(self) -> int:
        return sum(task.outcome in COMPLETED for task in self.tasks.values())

    def apply(self, event: Json) -> None:
        if read := getattr(self, f"_on_{event['type']}", None):
            moment = float(event["time"])
            self.started = self.started or moment
            self.latest = max(self.latest, moment)
            read(event)

    def _task(self, event: Json) -> TaskView:
        """A merge during the run can give a task another id, and its id to another task."""
        ref = _ref_in(event)
        key, retitled = ref.id, None
        while known := self.tasks.get(key):
            if known.answers_to(ref):
                return known
            key, retitled = key + "'", known if known.phase and not ref.uid else retitled
        moved = (task for task in self.tasks.values() if task.phase and task.answers_to(ref))
        known = None if event["type"] == "task_started" else next(moved, retitled)
        return known or self.tasks.setdefault(key, TaskView(ref, self.latest))

    def _on_run_started(self, event: Json) -> None:
        self.command, self.tag = str(event["command"]), str(event["tag"])
        self.budget = _whole(event.get("budget"))
        self.typed = _texts(event.get("typed", ()))

    def _on_loop_started(self, event: Json) -> None:
        self.workers, self.has_begun = int(event["workers"]), True
        self.typed_check = str(event.get("typedCheck") or "") or None
        self._on_limits(event)

    def _on_limits(self, event: Json) -> None:
        self.limit, self.max_cost = _whole(event["iterations"]), _whole(event["maxCost"])

    def _on_progress(self, event: Json) -> None:
        self.finished_tasks, self.all_tasks = int(event["finished"]), int(event["all"])

    def _on_paused(self, event: Json) -> None:
        self.resumes_at = float(event["until"])

    def _on_flaky(self, event: Json) -> None:
        self.flaky_checks += 1
        for task in self.tasks.values():
            if task.checked_code and task.checked_code == event.get("code"):
                task.flags["flaky-check"] = [str(event["command"])]

    def _on_answered(self, event: Json) -> None:
        task = self._task(event)
        earlier = task.answer if event.get("adds") else ""
        task.answer = "\n".join(filter(None, dict.fromkeys((earlier, str(event["text"])))))

    def _on_proposed(self, event: Json) -> None:
        self._task(event).flags.setdefault("new-tasks", []).append(str(event["text"]))

    def _on_changed(self, event: Json) -> None:
        task = self._task(event)
        # A branch is described whole each time, and work in the checkout by subtask.
        earlier = TaskView(task.ref, 0) if self.workers else task
        task.files = sorted({*(earlier.files or ()), *_texts(event["files"])})
        for flag, key in (("tests-removed", "removedTests"), ("tests-skipped", "skippedTests")):
            task.flags[flag] = sorted({*earlier.flags.get(flag, ()), *_texts(event[key])})
        task.flags["files-left-out"] = _texts(event["leftOut"])

    def _on_task_started(self, event: Json) -> None:
        task = self._task(event)
        task.dependencies = [*map(str, event["dependencies"])]
        task.outcome, task.ended, task.phase = None, None, "starting"

    def _on_phase(self, event: Json) -> None:
        task = self._task(event)
        task.phase, task.checked_code = str(event["phase"]), str(event.get("code") or "")

    def _on_reviewed(self, event: Json) -> None:
        if event["score"] is not None:
            self._task(event).scores.append(float(event["score"]))
            self._task(event).findings = _texts(event.get("findings", ()))

    def _on_task_ended(self, event: Json) -> None:
        task = self._task(event)
        task.outcome, task.ended, task.phase = str(event["outcome"]), self.latest, ""
        # A branch is counted whole each time, and work in the checkout by iteration.
        earlier = 0 if self.workers else task.commits
        task.reason, task.commits = str(event["reason"]), earlier + int(event["commits"])
        task.branch = event["branch"] and str(event["branch"])
        task.will_retry = bool(event["retry"])
        task.needs_attention = bool(event.get("needsAttention"))

    def _on_approved(self, event: Json) -> None:
        task = self._task(event)
        task.outcome, task.reason, task.branch = "done", "", None

    def _on_agent_started(self, event: Json) -> None:
        task = self._task(event) if event["task"] else None
        agent = self.agents[str(event["agent"])] = AgentView(
            str(event["agent"]),
            str(event["role"]),
            _ref_in(event) if task else None,
            float(event["time"]),
            Setup(*(event[key] and str(event[key]) for key in ("model", "effort"))),
            _whole(event["iteration"]),
            int(event["worker"]),
            event["score"],
            event["session"],
        )
        if task:
            task.agents.append(agent)
            task.phase = agent.role

    def _on_call(self, event: Json) -> None:
        tokens = Tokens(*map(int, event["tokens"]))
        call = Call(float(event["time"]), str(event["model"]), int(event["micros"]), tokens)
        self.agents[event["agent"]].calls[event["call"]] = call

    def _on_action(self, event: Json) -> None:
        self.agents[event["agent"]].action = str(event["text"])

    def _on_agent_ended(self, event: Json) -> None:
        if event["agent"] not in self.agents:
            # Its first line was lost, and its cost still counts.
            blank = dict.fromkeys(("model", "effort", "iteration", "score", "session"))
            self._on_agent_started({**blank, "worker": 0, **event})
        agent = self.agents[event["agent"]]
        agent.counted, agent.cost_known = int(event["micros"]), bool(event["costKnown"])
        agent.outcome, agent.error = str(event["outcome"]), str(event["error"])
        agent.turns, agent.duration_ms = int(event["turns"]), int(event["durationMs"])
        agent.receipt = Spend(*map(int, event["receipt"])) if event["receipt"] else None
        agent.models = [
            ModelUse(str(model), str(provider), int(micros), Tokens(*map(int, tokens)))
            for model, provider, micros, tokens in event["models"]
        ]

    def _on_run_ended(self, event: Json) -> None:
        self.status = str(event["status"])
        self.reason, self.hint = str(event["reason"]), str(event["hint"])
        for task in self.tasks.values():
            task.outcome, task.phase = task.outcome or ("unfinished" if task.phase else None), ""


# Claude Code could not work, through no fault of the task.
NOT_AN_ATTEMPT = ("refused", "limit", "throttled", "no-session")


def _ref_in(event: Json) -> TaskRef:
    tag, task_id, title, uid = event["task"]
    return TaskRef(str(tag), str(task_id), str(title), uid and str(uid))


def _whole(value: Any) -> int | None:
    return None if value is None else int(value)


def _texts(values: Any) -> list[str]:
    return [str(value) for value in values]

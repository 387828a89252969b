"""Running one agent to its end, and booking what it cost."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from taskgraph_git.agent import books, watchdog
from taskgraph_git.agent.backend import (
    EXTRA_USAGE,
    INTERRUPTED,
    AgentEvent,
    Backend,
    Command,
    Exit,
    ExtraUsage,
    Outcome,
    OutcomeKind,
    Request,
    Retry,
    Text,
    Thinking,
    ToolCall,
    Usage,
)
from taskgraph_git.agent.backends import backend_for
from taskgraph_git.agent.logs import LogReader
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.run.commands import end_of, environment, launch
from taskgraph_git.run.run import Run
from taskgraph_git.spend.prices import Prices
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.project import Project
from taskgraph_git.tasks.receipts import Spend

_SECONDS_AFTER_RESULT = 2
_SHOWN = 2000


def refuse_if_called_by_an_agent(project: Project) -> None:
    if project.report:
        raise TaskgraphError(
            "An agent of the loop cannot run a paid command: its cost would escape the cap.",
            "Write the text yourself, with add-task --title, add-subtask or edit.",
        )


class Agents:
    """The agents of one run."""

    def __init__(self, run: Run, max_turns: int | None = None) -> None:
        self.run, self.backend = run, backend_for(run.settings)
        if shutil.which(self.backend.program[0]) is None:
            raise TaskgraphError(
                f"{self.backend.name} was not found: "
                f"there is no program {self.backend.program[0]}.",
                f"Install it with `{self.backend.install_command}`, "
                "or set loop.agentCommand in the config.",
            )
        if [os.path.basename(word) for word in self.backend.program] == [self.backend.usual_name]:
            self.backend.version()
        self._max_turns = max_turns
        self._prices = Prices(run.project)
        self._has_any_started = False

    @contextmanager
    def active(self, command: str) -> Iterator[None]:
        """Inside this, agents may run, and are stopped even if this process is killed."""
        with self.run.active(command, watchdog.__name__):
            for text in self.backend.billing_notices():
                self.run.notice(text)
            yield
            if self.run.sandbox:
                self.backend.tidy_up(self.run.project.root, was_cut_off=False)

    def invoke(self, request: Request) -> Outcome:
        """Run the agent once. Its cost is safely in the ledger when this returns."""
        request = self._confined(request)
        command = self.backend.command(request, self._max_turns)
        name = os.urandom(5).hex()
        log = self.run.ledger.logs / f"{name}.jsonl"
        with disk.open_private(log.with_suffix(".md"), "wb") as file:
            file.write(request.prompt.encode(errors="replace"))
        start = self._announce(name, request)
        watch = _Watch(self.run, self.backend, self._prices, request, log)
        try:
            outcome = self._run_to_the_end(request, command, log, watch)
        except OSError as error:
            cause = f"{self.backend.program[0]} could not be started: {error.strerror}."
            hint = "Check loop.agentCommand and PATH."
            outcome = Outcome(OutcomeKind.REFUSED, cause, hint, cost=0)
        mask = self.run.secrets.mask
        outcome.answer, outcome.error = mask(outcome.answer), mask(outcome.error)
        outcome.denied = [mask(use) for use in outcome.denied]
        ending = self.run.emit("agent_ended", **books.ending_of(start, outcome, watch.elapsed_ms))
        outcome.counted = ending["micros"]
        if ending["receipt"]:
            outcome.receipt = (name, Spend(*ending["receipt"]).as_receipt())
        return outcome

    def _confined(self, request: Request) -> Request:
        sandbox, site = self.run.sandbox, request.site
        confinement = sandbox.for_agent(site.folder, site.env) if sandbox else None
        return replace(request, confinement=confinement, withheld=tuple(self.run.secrets.withheld))

    def _announce(self, name: str, request: Request) -> Json:
        if request.task:
            self.run.has_unrecorded_spend = True
        session = None
        if request.reuses_sessions or request.resume:
            session = "resumed" if request.resume else "fresh"
        return self.run.emit(
            "agent_started",
            agent=name,
            role=request.role,
            task=request.task,
            taskId=request.task_id,
            title=request.title,
            **request.setup._asdict(),
            score=request.score,
            iteration=request.iteration,
            worker=request.worker,
            budget=request.budget,
            parallel=request.is_parallel,
            session=session,
            resumedAt=request.resume and request.resume.cost,
        )

    def _run_to_the_end(
        self, request: Request, command: Command, log: Path, watch: _Watch
    ) -> Outcome:
        own = {"TASKGRAPH_ROLE": request.role, "TASKGRAPH_TASK_ID": request.task_id}
        run, folder, argv = self.run, request.site.folder, command.argv
        env = environment(run, request.site.with_env({**command.env, **own}))
        errors = log.with_suffix(".err")
        with ExitStack() as stack:
            if run.sandbox:
                env = run.sandbox.environment(env)
            if run.sandbox and run.sandbox.is_whole:
                argv = stack.enter_context(run.sandbox.around(argv, folder, env, is_agent=True))
            # Its output goes to a file, which keeps the cost if we are killed.
            streams = (
                stack.enter_context(log.with_suffix(".md").open("rb")),
                stack.enter_context(disk.open_private(log, "wb")),
                stack.enter_context(disk.open_private(errors, "wb")),
            )
            code = launch(run, log.stem, argv, folder, env, streams, watch.should_stop)
        if run.sandbox:
            self.backend.tidy_up(folder, was_cut_off=bool(code or watch.stopped))
        watch.read(finished=True)
        resumed_at = request.resume.cost if request.resume else None
        outcome = watch.transcript.outcome(Exit(code, end_of(errors), watch.stopped, resumed_at))
        if watch.transcript.started:
            self._has_any_started = True
        elif outcome.kind is OutcomeKind.REFUSED and self._has_any_started:
            outcome.kind = OutcomeKind.ERROR  # It has started before, so its setup is sound.
        return outcome


class _Watch:
    """Turns a working agent's log into the run's events, and tells when it must be stopped."""

    def __init__(
        self, run: Run, backend: Backend, prices: Prices, request: Request, log: Path
    ) -> None:
        self._run, self._backend, self._prices = run, backend, prices
        self._agent, self._reader = log.stem, LogReader(log)
        self._began = self._quiet_since = time.monotonic()
        self.transcript = backend.transcript(request)
        self._stop_file = request.stop_file
        self.stopped = ""
        self._is_extra_usage = False

    @property
    def elapsed_ms(self) -> int:
        return round((time.monotonic() - self._began) * 1000)

    def should_stop(self) -> bool:
        self.read()
        limit = self._run.settings.timeout_ms
        if self._run.interrupted.is_set() or (self._stop_file and self._stop_file.exists()):
            self.stopped = INTERRUPTED
        elif self._is_extra_usage and not self._run.has_cap:
            self.stopped = EXTRA_USAGE
        elif self.elapsed_ms > limit:
            self.stopped = (
                f"{self._backend.name} timed out after {limit / 1000:g}s (loop.timeoutMs)"
            )
        else:
            self.stopped = self.transcript.reason_to_stop
        is_quiet = time.monotonic() - self._quiet_since > _SECONDS_AFTER_RESULT
        return bool(self.stopped) or (self.transcript.has_result and is_quiet)

    def read(self, *, finished: bool = False) -> None:
        calls: dict[str, Usage] = {}
        for line in self._reader.new_lines(finished=finished):
            had_result = self.transcript.has_result
            events = list(self.transcript.events(line))
            if not had_result or any(isinstance(event, Usage) for event in events):
                self._quiet_since = time.monotonic()
            for event in events:
                if isinstance(event, Usage):
                    calls[event.call] = event
                else:
                    self._show(event)
        for usage in calls.values():
            call, model, tokens, hour_writes = usage
            micros = self._prices.estimate(model, tokens, hour_writes)
            self._run.emit(
                "call", agent=self._agent, micros=micros, call=call, model=model, tokens=tokens
            )

    def _show(self, event: AgentEvent) -> None:
        match event:
            case Text(text, is_subagent=False):
                self._run.emit(
                    "text", agent=self._agent, text=self._run.secrets.mask(text)[:_SHOWN]
                )
            case ToolCall(text):
                self._run.emit(
                    "action", agent=self._agent, text=self._run.secrets.mask(text)[:_SHOWN]
                )
            case Retry(cause):
                self._run.emit("action", agent=self._agent, text=f"Retrying after {cause}")
            case Thinking():
                self._run.emit("action", agent=self._agent, text="Thinking")
            case ExtraUsage():
                self._is_extra_usage = True
                self._run.notice_once(
                    "Your subscription is used up, and has moved to paid extra usage."
                )

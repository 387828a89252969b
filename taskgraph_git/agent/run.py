"""One run of a command that spends money: its events, its agents and its total."""

import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from taskgraph_git.agent import accounts, processes
from taskgraph_git.agent.active import Marker
from taskgraph_git.agent.outcome import Outcome, judge
from taskgraph_git.agent.request import Request, command_line
from taskgraph_git.agent.sandbox import Sandbox, SandboxedGit
from taskgraph_git.agent.settings import Settings
from taskgraph_git.agent.warden import GIT_MARK
from taskgraph_git.agent.watch import FLEETING, Watch
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.executable import own_executable
from taskgraph_git.git.command import Git, scrubbed_environment
from taskgraph_git.spend.ledger import Ledger, new_run_id
from taskgraph_git.spend.prices import Prices
from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.own_task import KEY_VARIABLE, UNLANDED_VARIABLE
from taskgraph_git.tasks.project import Project

Listener = Callable[[Json, RunView], None]

_OUTPUT_KEPT = 12_000
_RUNS_WITH_LOGS = 50


class CommandResult(NamedTuple):
    ok: bool
    output: str


class Run:
    def __init__(
        self,
        project: Project,
        tag: str,
        settings: Settings,
        *,
        budget: int | None = None,
        max_turns: int | None = None,
        sandboxed: bool = False,
    ) -> None:
        if shutil.which(settings.agent_command[0]) is None:
            raise TaskgraphError(
                f"Claude Code was not found: there is no program {settings.agent_command[0]}.",
                "Install it with `npm install -g @anthropic-ai/claude-code`, "
                "or set loop.agentCommand in the config.",
            )
        self.project, self.tag, self.settings = project, tag, settings
        self.budget, self.max_turns = budget, max_turns
        self.id = new_run_id()
        self.view = RunView(self.id)
        self.marker = Marker(project, self.id)
        self.listeners: list[Listener] = []
        self.interrupted = threading.Event()
        self.lock = threading.RLock()  # Held while `view` changes.
        self.spent = 0
        self.parallel = False
        # Set while spend is in the ledger alone, so that the next run puts it in the tasks file.
        self.has_unrecorded_spend = False
        self.ending = ("finished", "", "")
        self.sandbox = Sandbox(project, settings) if sandboxed else None
        self.ledger = Ledger(project, self.id)
        self._prices = Prices(project)
        self._variable = processes.mark_variable(self.id)
        self._any_started = False

    @contextmanager
    def active(self, command: str) -> Iterator[None]:
        """Inside this, agents may run, and are stopped even if this process is killed."""
        with ExitStack() as held:
            held.enter_context(disk.locked(self.marker.alive))
            watched = held.enter_context(disk.locked(self.marker.watched))
            warden = subprocess.Popen(
                [sys.executable, "-Pm", "taskgraph_git.agent.warden", self.project.root, self.id],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[watched.fileno()],
                start_new_session=True,
            )
            held.enter_context(warden)
            self._prepare_logs()
            self.emit("run_started", command=command, tag=self.tag, budget=self.budget)
            try:
                yield
            except TaskgraphError as error:
                self.ending = ("error", error.message, error.hint)
                raise
            except BaseException as error:
                self.ending = ("error", str(error), "")
                raise
            finally:
                status, reason, hint = self.ending
                if self.interrupted.is_set():
                    status, reason, hint = "interrupted", reason * (status == "error"), ""
                self.emit("run_ended", status=status, reason=reason, hint=hint)
                warden.kill()
                if not self.has_unrecorded_spend:
                    self.marker.remove()

    def emit(self, kind: str, **fields: Any) -> Json:
        with self.lock:
            if kind in FLEETING:
                event = {"type": kind, "time": time.time(), **fields}
            else:
                event = self.ledger.append(kind, durable=kind == "agent_ended", **fields)
            self.view.apply(event)
            for listener in self.listeners:
                listener(event, self.view)
        return event

    def notice(self, text: str) -> None:
        self.emit("notice", text=text)

    def git(self, folder: Path) -> Git:
        # Automatic clean-up would race with the other workers.
        quiet = {"gc.auto": "0", "maintenance.auto": "false", "reftable.lockTimeout": "5000"}
        env = {self._variable: GIT_MARK, "GIT_OPTIONAL_LOCKS": "0"}
        if self.sandbox:
            return SandboxedGit(self.sandbox, folder, env, quiet)
        return Git(folder, env, quiet)

    def agent(self, request: Request) -> Outcome:
        """Run Claude Code once. Its cost is safely in the ledger when this returns."""
        name = os.urandom(5).hex()
        log, prompt, errors = (self.ledger.logs / f"{name}.{e}" for e in ("jsonl", "md", "err"))
        prompt.write_text(request.prompt, errors="replace")
        resumed_at = request.resume.cost if request.resume else None
        session = "resumed" if request.resume else "fresh"
        self.has_unrecorded_spend |= request.task is not None
        start = self.emit(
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
            parallel=self.parallel,
            session=session if request.reuses_sessions else None,
            resumedAt=resumed_at,
        )
        watch = Watch(log, partial(self.emit, agent=name), self._prices, self.settings.timeout_ms)
        should_stop = partial(watch.should_stop, self.interrupted)
        env = {"TASKGRAPH_ROLE": request.role, "TASKGRAPH_TASK_ID": request.task_id}
        # With background tasks, Claude Code stays alive for ten minutes after its result.
        env["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
        env[KEY_VARIABLE] = request.task_key
        if request.unlanded:
            env[UNLANDED_VARIABLE] = "1"
        argv = command_line(request, self.settings, self.max_turns)
        try:
            # Its output goes to a file, which keeps the cost if we are killed.
            with prompt.open("rb") as stdin, log.open("wb") as stdout, errors.open("wb") as stderr:
                streams = (stdin, stdout, stderr)
                code = self._supervise(argv, request.folder, env, streams, name, should_stop)
        except OSError as error:
            cause = f"{argv[0]} could not be started: {error.strerror}."
            outcome = Outcome("refused", cause, "Check loop.agentCommand and PATH.", cost=0)
        else:
            watch.read(finished=True)
            outcome = judge(
                watch.transcript,
                exit_code=code,
                stderr=_end_of(errors),
                stopped=watch.stopped,
                resumed_at_cost=resumed_at,
            )
            if outcome.kind == "refused" and self._any_started and not watch.transcript.started:
                outcome.kind = "error"  # It has started before, so this is no fault of the setup.
        with self.lock:
            self._any_started |= watch.transcript.started
            ending = accounts.ending_of(start, outcome, watch.elapsed_ms)
            self.spent += outcome.counted
            self.emit("agent_ended", **ending)
        return outcome

    def shell(
        self,
        command: str,
        folder: Path,
        env: Mapping[str, str] | None = None,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> CommandResult:
        """Run one of the project's commands, under the same limits as an agent."""
        name = os.urandom(5).hex()
        log = self.ledger.logs / f"{name}.out"
        deadline = time.monotonic() + self.settings.timeout_ms / 1000

        def should_stop() -> bool:
            return self.interrupted.is_set() or cancelled() or time.monotonic() > deadline

        with log.open("wb") as output:
            streams = (subprocess.DEVNULL, output, output)
            argv = ["/bin/sh", "-c", command]
            code = self._supervise(argv, folder, env or {}, streams, name, should_stop)
        late = "\nStopped at loop.timeoutMs." if time.monotonic() > deadline else ""
        return CommandResult(code == 0 and not should_stop(), (_end_of(log) + late).strip())

    def _supervise(
        self,
        argv: Sequence[str],
        folder: Path,
        extra: Mapping[str, str],
        streams: Any,
        name: str,
        should_stop: Callable[[], bool],
    ) -> int:
        env = scrubbed_environment()
        for inherited in (UNLANDED_VARIABLE, KEY_VARIABLE, "TASKGRAPH_TASK_ID", "TASKGRAPH_ROLE"):
            env.pop(inherited, None)
        env |= {"TASKGRAPH_PROJECT_ROOT": str(self.project.root), "TASKGRAPH_TAG": self.tag}
        env["PATH"] = f"{self.ledger.logs / 'bin'}{os.pathsep}{env.get('PATH', os.defpath)}"
        env |= {"PWD": str(folder), **{key: value for key, value in extra.items() if value}}
        with ExitStack() as stack:
            if self.sandbox:
                argv, env = stack.enter_context(self.sandbox.around(argv, folder, env))
            return processes.supervise(
                argv, folder, env, streams, (self._variable, name), should_stop
            )

    def _prepare_logs(self) -> None:
        # A folder of its own, because ours also holds a `python` that is not the project's.
        (self.ledger.logs / "bin").mkdir(parents=True)
        self.ledger.logs.chmod(0o700)
        (self.ledger.logs / "bin" / "taskgraph").symlink_to(own_executable())
        for old in sorted(self.ledger.logs.parent.iterdir())[:-_RUNS_WITH_LOGS]:
            if not Marker(self.project, old.name).watched.exists():
                shutil.rmtree(old, ignore_errors=True)


def _end_of(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _OUTPUT_KEPT, 0))
        return file.read().decode(errors="replace")

"""One run of a command that spends money: its id, its ledger and its events."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from taskgraph_git.config import Settings
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.executable import own_executable
from taskgraph_git.git.command import Git
from taskgraph_git.git.messages import Messages
from taskgraph_git.run import processes
from taskgraph_git.run.markers import Marker
from taskgraph_git.run.sandbox import Sandbox, SandboxedGit
from taskgraph_git.run.secrets import Secrets
from taskgraph_git.spend.ledger import Ledger, new_run_id
from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.project import Project

# These events move the displays, and would only make the ledger long.
_FLEETING = ("action", "text")
_FREE_TEXTS = frozenset({"text", "reason", "hint", "error", "output", "command"})
_RUNS_WITH_LOGS = 50
_PRIVATE_FOLDERS = ("kept", "ledger", "logs", "work")
_GIT_CONFIG = {
    # Automatic clean-up would race with the other workers.
    "gc.auto": "0",
    "maintenance.auto": "false",
    "reftable.lockTimeout": "5000",
    # A new worktree has no submodules to recurse into.
    "submodule.recurse": "false",
    "i18n.commitEncoding": "UTF-8",
    "i18n.logOutputEncoding": "UTF-8",
}


class Ending(NamedTuple):
    """Why a run ended, and what to do next."""

    status: str
    reason: str = ""
    hint: str = ""


class Run:
    def __init__(
        self,
        project: Project,
        tag: str,
        settings: Settings,
        *,
        budget: int | None = None,
        max_cost: int | None = None,
        sandbox: Sandbox | None = None,
    ) -> None:
        self.project, self.tag, self.settings = project, tag, settings
        self.budget, self.sandbox = budget, sandbox
        self.has_cap = bool(budget or max_cost)
        self.id = new_run_id()
        self.ledger = Ledger(project, self.id)
        self.marker = Marker(project, self.id)
        self.secrets = Secrets(Git(project.root), settings.pass_env)
        # Scripts for agents and commands. They can read this, and not the logs.
        self.helpers = project.state_dir / "guards" / self.id
        self.view = RunView(self.id)
        self.lock = threading.RLock()  # Held while `view` changes.
        self.spent = 0
        self.interrupted = threading.Event()
        self.ending = Ending("finished")
        # Set while spend is in the ledger alone, so that the next run puts it in the tasks file.
        self.has_unrecorded_spend = False
        self._queues: list[SimpleQueue[Json]] = []
        self._noticed: set[str] = set()

    @contextmanager
    def active(self, command: str, watchdog: str) -> Iterator[None]:
        """Inside this, agents may run. If this process is killed, the module `watchdog` runs."""
        with (
            disk.locked(self.marker.alive),
            disk.locked(self.marker.watched) as watched,
            processes.watchdog(watchdog, [str(self.project.root), self.id], holding=watched),
        ):
            self._prepare_logs()
            typed = [self.secrets.mask(word) for word in sys.argv[1:]]
            self.emit("run_started", command=command, tag=self.tag, budget=self.budget, typed=typed)
            try:
                yield
            except TaskgraphError as error:
                self.ending = Ending("error", error.message, error.hint)
                raise
            except BaseException as error:
                self.ending = Ending("error", str(error))
                raise
            finally:
                self._end()

    def subscribe(self) -> SimpleQueue[Json]:
        """A queue of all later events. It has no limit, so a slow reader holds up nobody."""
        queue: SimpleQueue[Json] = SimpleQueue()
        self._queues.append(queue)
        return queue

    def emit(self, kind: str, **fields: Any) -> Json:
        for name in fields.keys() & _FREE_TEXTS:
            fields[name] = self.secrets.mask(fields[name])
        with self.lock:
            if kind in _FLEETING:
                event = {"type": kind, "time": time.time(), **fields}
            else:
                event = self.ledger.append(kind, durable=kind == "agent_ended", **fields)
            if kind == "agent_ended":
                self.spent += event["micros"]
            self.view.apply(event)
            for queue in self._queues:
                queue.put(event)
        return event

    def notice(self, text: str) -> None:
        self.emit("notice", text=text)

    def notice_once(self, text: str) -> None:
        with self.lock:
            if text not in self._noticed:
                self._noticed.add(text)
                self.notice(text)

    def git(self, folder: Path) -> Git:
        env = {processes.mark_variable(self.id): processes.GIT_MARK, "GIT_OPTIONAL_LOCKS": "0"}
        git = Git(folder, env, _GIT_CONFIG)
        return SandboxedGit(self.sandbox, git) if self.sandbox and self.is_wholly_confined else git

    def for_hooks(self, git: Git) -> Git:
        """The same git for a worktree's hooks, which run an agent's code as a check does."""
        git = git.without(self.secrets.withheld)
        if self.sandbox and not self.is_wholly_confined and self.sandbox.confines("git commit"):
            return SandboxedGit(self.sandbox, git)
        return git

    @cached_property
    def messages(self) -> Messages:
        """For the commits that we make on the user's branch."""
        git = self.for_hooks(self.git(self.project.checkout or self.project.root))
        return Messages(git, self.settings.commit_message)

    @property
    def is_wholly_confined(self) -> bool:
        return self.sandbox is not None and self.sandbox.is_whole

    def let_read(self, paths: Iterable[Path]) -> None:
        if self.sandbox:
            self.sandbox.let_read(paths)

    def path_with_own_command(self, path: str) -> str:
        return f"{self.helpers / 'bin'}{os.pathsep}{path}"

    def _end(self) -> None:
        ending = self.ending
        if self.interrupted.is_set():
            ending = Ending("interrupted", ending.reason if ending.status == "error" else "")
        self.emit("run_ended", **ending._asdict())
        shutil.rmtree(self.helpers, ignore_errors=True)
        if not self.has_unrecorded_spend:
            self.marker.remove()

    def _prepare_logs(self) -> None:
        # A folder of its own, because ours also holds a `python` that is not the project's.
        (self.helpers / "bin").mkdir(parents=True)
        (self.helpers / "bin" / "taskgraph").symlink_to(own_executable())
        self.ledger.logs.mkdir(parents=True)
        for name in _PRIVATE_FOLDERS:
            (self.project.state_dir / name).mkdir(exist_ok=True)
            (self.project.state_dir / name).chmod(0o700)
        self.ledger.logs.chmod(0o700)
        for old in sorted(self.ledger.logs.parent.iterdir())[:-_RUNS_WITH_LOGS]:
            if not Marker(self.project, old.name).watched.exists():
                shutil.rmtree(old, ignore_errors=True)
                shutil.rmtree(self.helpers.with_name(old.name), ignore_errors=True)

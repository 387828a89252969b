"""Starting an agent, or one of the project's commands, as a part of a run."""

import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from taskgraph_git.git.command import scrubbed_environment
from taskgraph_git.run import processes
from taskgraph_git.run.run import Run
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.own_task import AGENT_VARIABLES

_OUTPUT_KEPT = 12_000


class Site(NamedTuple):
    """Where a process runs: its folder, and the variables that differ there. "" unsets one."""

    folder: Path
    env: Mapping[str, str] = {}

    def with_env(self, more: Mapping[str, str]) -> "Site":
        return Site(self.folder, {**self.env, **more})

    def for_worker(self, number: int) -> "Site":
        return self.with_env({"TASKGRAPH_WORKER": str(number)})


class CommandResult(NamedTuple):
    ok: bool
    output: str


def shell(
    run: Run, command: str, site: Site, is_cancelled: Callable[[], bool] = lambda: False
) -> CommandResult:
    """Run one of the project's commands, under the same limits as an agent."""
    name = os.urandom(5).hex()
    log = run.ledger.logs / f"{name}.out"
    deadline = time.monotonic() + run.settings.timeout_ms / 1000

    def should_stop() -> bool:
        return run.interrupted.is_set() or is_cancelled() or time.monotonic() > deadline

    with disk.open_private(log, "wb") as output:
        streams = (subprocess.DEVNULL, output, output)
        code = launch(run, name, ["/bin/sh", "-c", command], site, streams, should_stop)
    said = end_of(log)
    if time.monotonic() > deadline:
        said += "\nStopped at loop.timeoutMs."
    return CommandResult(code == 0 and not should_stop(), said.strip())


def launch(
    run: Run,
    name: str,
    argv: Sequence[str],
    site: Site,
    streams: processes.Streams,
    should_stop: Callable[[], bool],
) -> int:
    """Run a program to its end, in the sandbox if there is one. Returns its exit code."""
    env = _environment(run, site)
    with ExitStack() as stack:
        if run.sandbox:
            argv, env = stack.enter_context(run.sandbox.around(argv, site.folder, env))
        mark = (processes.mark_variable(run.id), name)
        return processes.supervise(argv, site.folder, env, streams, mark, should_stop)


def _environment(run: Run, site: Site) -> dict[str, str]:
    env = scrubbed_environment()
    for name, value in {**dict.fromkeys(AGENT_VARIABLES, ""), **site.env}.items():
        if value:
            env[name] = value
        else:
            env.pop(name, None)
    return env | {
        "TASKGRAPH_PROJECT_ROOT": str(run.project.root),
        "TASKGRAPH_TAG": run.tag,
        "PATH": run.path_with_own_command(env.get("PATH", os.defpath)),
        "PWD": str(site.folder),
    }


def end_of(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _OUTPUT_KEPT, 0))
        return file.read().decode(errors="replace")

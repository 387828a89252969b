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
    sees_checkout: bool = False
    first_on_path: Path | None = None  # It stays first, whatever the user's shell files add.

    def with_env(self, more: Mapping[str, str]) -> Site:
        return self._replace(env={**self.env, **more})

    def for_worker(self, number: int) -> Site:
        return self.with_env({"TASKGRAPH_WORKER": str(number)})


class CommandResult(NamedTuple):
    ok: bool
    output: str


def shell(
    run: Run,
    command: str,
    site: Site,
    is_cancelled: Callable[[], bool] = lambda: False,
    *,
    is_ours: bool = False,
) -> CommandResult:
    """Run one of the project's commands, under the same limits as an agent.

    One that `is_ours` looks at the user's tools as they are, so only --sandbox confines it.
    """
    name = os.urandom(5).hex()
    log = run.ledger.logs / f"{name}.out"
    deadline = time.monotonic() + run.settings.timeout_ms / 1000

    def should_stop() -> bool:
        return run.interrupted.is_set() or is_cancelled() or time.monotonic() > deadline

    argv, env, sandbox = ["/bin/sh", "-c", command], environment(run, site), run.sandbox
    with ExitStack() as stack:
        if sandbox and sandbox.confines(command) and (sandbox.is_whole or not is_ours):
            env = sandbox.environment(env)
            inside = sandbox.around(argv, site.folder, env, sees_checkout=site.sees_checkout)
            argv = stack.enter_context(inside)
        output = stack.enter_context(disk.open_private(log, "wb"))
        streams = (subprocess.DEVNULL, output, output)
        code = launch(run, name, argv, site.folder, env, streams, should_stop)
    said = run.secrets.mask(end_of(log))
    if time.monotonic() > deadline:
        said += "\nStopped at loop.timeoutMs."
    return CommandResult(code == 0 and not should_stop(), said.strip())


def launch(
    run: Run,
    name: str,
    argv: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    streams: processes.Streams,
    should_stop: Callable[[], bool],
) -> int:
    """Run a program to its end. Returns its exit code."""
    mark = (processes.mark_variable(run.id), name)
    return processes.supervise(argv, folder, env, streams, mark, should_stop)


def environment(run: Run, site: Site) -> dict[str, str]:
    """Without the variables that look like secrets, unless the site itself sets them."""
    env = scrubbed_environment()
    for name in run.secrets.withheld:
        env.pop(name, None)
    env |= run.secrets.stand_ins
    for name, value in {**dict.fromkeys(AGENT_VARIABLES, ""), **site.env}.items():
        if value:
            env[name] = value
        else:
            env.pop(name, None)
    path = run.path_with_own_command(env.get("PATH", os.defpath))
    return env | {
        "TASKGRAPH_PROJECT_ROOT": str(run.project.root),
        "TASKGRAPH_TAG": run.tag,
        "PATH": f"{site.first_on_path}{os.pathsep}{path}" if site.first_on_path else path,
        "PWD": str(site.folder),
    }


def end_of(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _OUTPUT_KEPT, 0))
        return file.read().decode(errors="replace")

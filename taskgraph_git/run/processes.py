"""Finding and ending a process with all its descendants.

An agent starts each shell command in a new session, and `nohup` children outlive it, so a
process group is not enough. They all inherit the environment, which therefore carries a mark.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import psutil

# How long an interrupted agent has to report its cost.
GRACE_SECONDS = 3
_POLL_SECONDS = 0.1
# The mark of our own git commands, which are left to finish.
GIT_MARK = "git"

Streams = tuple[IO[bytes] | int, IO[bytes], IO[bytes]]


def mark_variable(run_id: str) -> str:
    """The run is part of the name, so that a run inside an agent keeps the outer mark too."""
    return f"TASKGRAPH_RUN_{run_id.replace('-', '_')}"


class Family:
    """The processes whose mark passes `is_member`, and all that they started."""

    def __init__(
        self, variable: str, is_member: Callable[[str], bool], older: Collection[int] = ()
    ) -> None:
        self._variable = variable
        self._is_member = is_member
        self._older = older
        self._known: set[psutil.Process] = set()
        self.sessions: set[int] = set()

    def members(self) -> list[psutil.Process]:
        """Those that are alive. One that was seen before counts even after losing its parent."""
        strangers: dict[psutil.Process, int] = {}
        for process in self._candidates():
            with suppress(psutil.Error, OSError):
                if os.getsid(process.pid) in self.sessions or self._is_marked(process):
                    self._known.add(process)
                else:
                    strangers[process] = process.ppid()
        self._known = {process for process in self._known if _is_alive(process)}
        while True:
            parents = {process.pid for process in self._known}
            children = {p for p, parent in strangers.items() if parent in parents} - self._known
            if not children:
                return [*self._known]
            self._known |= children

    def interrupt(self) -> None:
        """Only SIGINT makes an agent report its cost. The sandbox must outlive that report."""
        for process in self.members():
            with suppress(psutil.Error):
                if process.name() != "bwrap":
                    process.send_signal(signal.SIGINT)

    def wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.members() and time.monotonic() < deadline:
            time.sleep(0.02)

    def kill(self) -> None:
        # A process can fork between being listed and being killed.
        for _ in range(100):
            members = self.members()
            if not members:
                return
            for process in members:
                with suppress(psutil.Error):
                    process.kill()
            time.sleep(0.005)

    def _is_marked(self, process: psutil.Process) -> bool:
        try:
            mark = process.environ().get(self._variable)
        except psutil.AccessDenied:
            return False
        return mark is not None and self._is_member(mark)

    def _candidates(self) -> Iterator[psutil.Process]:
        for pid in psutil.pids():
            if pid not in self._older and pid != os.getpid():
                with suppress(psutil.Error):
                    yield psutil.Process(pid)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def is_waiting_in(name: str, folder: Path) -> bool:
    """Whether someone else runs that program in that folder, and it has started another."""
    processes = [p.info for p in psutil.process_iter(["pid", "ppid", "name", "cwd"])]
    parents = {info["ppid"] for info in processes}
    return any(
        (info["name"], info["cwd"]) == (name, str(folder)) and info["ppid"] != os.getpid()
        for info in processes
        if info["pid"] in parents
    )


def supervise(
    argv: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    streams: Streams,
    mark: tuple[str, str],
    should_stop: Callable[[], bool],
) -> int:
    """Run a program until it exits or `should_stop`. Nothing that it started survives it."""
    variable, name = mark
    family = Family(variable, lambda found: found == name, older=set(psutil.pids()))
    stdin, stdout, stderr = streams
    process = subprocess.Popen(
        argv,
        cwd=folder,
        env={**env, variable: name},
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        start_new_session=True,
    )
    family.sessions.add(process.pid)
    # Popen.wait with a timeout polls, and would notice the exit up to 50 ms late.
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    try:
        while waiter.is_alive() and not should_stop():
            waiter.join(_POLL_SECONDS)
    finally:
        if waiter.is_alive():
            family.interrupt()
            waiter.join(GRACE_SECONDS)
        family.kill()
        waiter.join()
    return process.returncode


@contextmanager
def watchdog(module: str, arguments: Sequence[str], *, holding: IO[str]) -> Iterator[None]:
    """Run a Python module if this process dies inside the block. It inherits the lock `holding`."""
    # The pipe closes when we die. A shell waits for that, so Python starts only if it is needed.
    wait_then_run = ["/bin/sh", "-c", 'read -r _; exec "$@"', "taskgraph-watchdog"]
    with subprocess.Popen(
        [*wait_then_run, sys.executable, "-Pm", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=[holding.fileno()],
        start_new_session=True,
    ) as process:
        try:
            yield
        finally:
            process.kill()

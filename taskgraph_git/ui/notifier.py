"""loop.notifyCommand. It reads the run's events from a queue, and so cannot hold the run up."""

import json
import os
import signal
import subprocess
import threading
import time
from contextlib import suppress
from tempfile import TemporaryFile
from typing import NamedTuple

from taskgraph_git.agent.pauses import USAGE_LIMIT
from taskgraph_git.git.command import scrubbed_environment
from taskgraph_git.run.run import Run
from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.ui.run_words import headline, run_cost, summary_line
from taskgraph_git.ui.text import count, one_line

_SECONDS_TO_RUN = 30
_SECONDS_AT_THE_END = 5
# For quick commands to get their messages in order.
_SECONDS_TO_WAIT = 1
_TEXT_KEPT = 1000
_CAPS = ("budget", "max-cost", "iteration-limit")


class Message(NamedTuple):
    event: str
    task: str | None
    text: str


def messages_for(event: Json, view: RunView) -> list[Message]:
    kind = event["type"]
    if kind == "task_ended" and event["outcome"] in ("blocked", "held"):
        task_id, title = event["task"][1:3]
        cause = event["reason"].partition("\n")[0].removesuffix(":")
        return [Message("blocked", task_id, f"Task {task_id} ({title[:80]}) needs you: {cause}")]
    if kind == "paused" and event["cause"] == USAGE_LIMIT:
        until = time.strftime("%a %H:%M", time.localtime(event["until"]))
        return [Message("limit", None, f"{USAGE_LIMIT}. The run waits until {until}.")]
    if kind == "checking_in":
        return [Message("limit", None, f"At {run_cost(view)}, the run asks whether to go on.")]
    return _at_the_end(view) if kind == "run_ended" else []


def _at_the_end(view: RunView) -> list[Message]:
    waiting = sum(task.outcome in ("blocked", "held", "failed") for task in view.tasks.values())
    facts = [summary_line(view)]
    if waiting:
        facts.append(f"{count(waiting, 'task needs', 'tasks need')} you")
    if view.status == "error":
        facts.append(view.reason.partition("\n")[0])
    ended = Message("ended", None, " · ".join(facts))
    if view.status in _CAPS:
        return [Message("limit", None, f"{headline(view)}, at {run_cost(view)}."), ended]
    if view.reason.startswith(USAGE_LIMIT):
        return [Message("limit", None, view.reason), ended]
    return [ended]


class Notifier:
    def __init__(self, run: Run, command: str) -> None:
        self._run, self._command = run, command
        self._running: dict[threading.Thread, subprocess.Popen[bytes]] = {}
        self.failure = ""  # Of the first command that failed.

    def __call__(self, event: Json, view: RunView) -> None:
        for message in messages_for(event, view):
            try:
                self._send(message._replace(text=one_line(message.text)[:_TEXT_KEPT]))
            except OSError as error:
                self._note_failure(str(error))

    def close(self) -> None:
        """Give the last commands a moment, and leave none behind."""
        deadline = time.monotonic() + _SECONDS_AT_THE_END
        for watcher, process in list(self._running.items()):
            watcher.join(max(deadline - time.monotonic(), 0))
            if watcher.is_alive():
                self._give_up_on(process)

    def _send(self, message: Message) -> None:
        with TemporaryFile() as line:
            line.write(json.dumps(message._asdict()).encode() + b"\n")
            line.seek(0)
            process = subprocess.Popen(
                ["/bin/sh", "-c", self._command],
                cwd=self._run.project.root,
                env=scrubbed_environment(),
                stdin=line,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        is_slow = any(watcher.is_alive() for watcher in self._running)
        watcher = threading.Thread(target=self._watch, args=[process], daemon=True)
        self._running[watcher] = process
        watcher.start()
        watcher.join(0 if is_slow else _SECONDS_TO_WAIT)

    def _watch(self, process: subprocess.Popen[bytes]) -> None:
        try:
            if code := process.wait(_SECONDS_TO_RUN):
                self._note_failure(f"it exited with {code}")
        except subprocess.TimeoutExpired:
            self._give_up_on(process)
            process.wait()

    def _give_up_on(self, process: subprocess.Popen[bytes]) -> None:
        self._note_failure("it took too long, and was stopped")
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    def _note_failure(self, cause: str) -> None:
        self.failure = self.failure or f"loop.notifyCommand failed: {cause}."

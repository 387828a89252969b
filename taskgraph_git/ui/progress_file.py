"""The progress file: a line for each iteration, across runs."""

import os
import time
from contextlib import suppress
from pathlib import Path

from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.ui.run_words import agent_facts, summary_line
from taskgraph_git.ui.text import one_line


class ProgressFile:
    def __init__(self, path: Path, *, follow_link: bool) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Opened once, so that no agent can make us write elsewhere by leaving a link here.
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | (0 if follow_link else os.O_NOFOLLOW)
        self._descriptor = os.open(path, flags, 0o600)
        if not follow_link:
            os.fchmod(self._descriptor, 0o600)

    def __call__(self, event: Json, view: RunView) -> None:
        if event["type"] == "loop_started":
            self._write(f"# Run {view.id} · {time.strftime('%Y-%m-%d %H:%M')} · tag {view.tag}")
        elif event["type"] == "run_ended":
            self._write(f"# {summary_line(view)}")
            os.close(self._descriptor)
        elif event["type"] == "task_ended" and event["outcome"] != "unfinished":
            reason = f": {event['reason']}" if event["reason"] else ""
            self._write(f"Task {event['task'][1]} {event['outcome']}{reason}")
        elif event["type"] == "agent_ended" and event["outcome"] != "no-session":
            agent = view.agents[event["agent"]]
            name = f"Iteration {agent.iteration}" if agent.role == "developer" else agent.role
            about = [
                "error" if agent.outcome in ("outage", "budget") else agent.outcome,
                agent.task and view.workers and f"task {agent.task.id}",
                agent.score and f"complexity {agent.score}",
            ]
            facts = " · ".join(str(fact) for fact in (*about, *agent_facts(agent)) if fact)
            self._write(f"# {name}: {facts}")

    def _write(self, line: str) -> None:
        with suppress(OSError):  # The ledger is the record; this is only a convenience.
            os.write(self._descriptor, f"{one_line(line)}\n".encode())

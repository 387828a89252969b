"""The ledger: a file of JSON lines for each run. Every report is drawn from these events."""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.project import Project


def new_run_id() -> str:
    """Ids sort by the time at which their runs began."""
    now = time.time()
    stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(now))
    return f"{stamp}-{int(now % 1 * 256):02x}{os.urandom(2).hex()}"


def run_ids(project: Project) -> list[str]:
    """Oldest first."""
    return sorted(path.stem for path in (project.state_dir / "ledger").glob("*.jsonl"))


def find_run(project: Project, typed: str) -> str:
    """The run that `typed` begins or ends."""
    found = [run for run in run_ids(project) if run.startswith(typed) or run.endswith(typed)]
    if len(found) != 1:
        raise TaskgraphError(
            f'{"Several runs match" if found else "There is no run"} "{typed}".',
            "`taskgraph usage --by run` lists them.",
        )
    return found[0]


class Ledger:
    def __init__(self, project: Project, run_id: str) -> None:
        self.path: Path = project.state_dir / "ledger" / f"{run_id}.jsonl"
        self.logs = project.state_dir / "logs" / run_id

    def append(self, kind: str, *, durable: bool = False, **fields: Any) -> Json:
        event = {"type": kind, "time": round(time.time(), 3), **fields}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with disk.open_private(self.path, "ab+") as file:
            # A crash can leave half a line, which must not swallow this one.
            torn = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
            line = json.dumps(event, separators=(",", ":")).encode() + b"\n"
            file.write(b"\n" + line if torn else line)
            if durable:
                os.fsync(file.fileno())
        return event

    def events(self, *, calls: bool = True) -> Iterator[Json]:
        """Every readable event. Most lines are single API calls, which totals can do without."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            for line in file:
                if calls or not line.startswith(b'{"type":"call"'):
                    try:
                        event = json.loads(line)
                    except ValueError, RecursionError:
                        continue
                    if isinstance(event, dict):
                        yield event

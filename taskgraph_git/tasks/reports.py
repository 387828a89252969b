"""An agent's folder, to which its commands write in place of the tasks file."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
lazy import shutil

from taskgraph_git.tasks import disk
from taskgraph_git.tasks.graph import Task, TaskRef

REPORT_VARIABLE = "TASKGRAPH_REPORT"


class ReportFolder:
    """It holds the statuses of the agent's own task, and a copy of the file for other edits."""

    def __init__(self, state_dir: Path, name: str) -> None:
        self.path = state_dir / "reports" / name
        self.edited = self.path / "tasks.json"
        self.unedited = self.path / "before.json"
        self.lock = self.path / "lock"
        self.no_changes = self.path / "no-changes"  # It exists once the agent has said so.
        self._statuses = self.path / "statuses.json"

    @classmethod
    def of_this_process(cls, state_dir: Path) -> ReportFolder | None:
        """None unless the caller is an agent of that very project."""
        named = Path(os.environ.get(REPORT_VARIABLE, ""))
        folder = cls(state_dir, named.name)
        return folder if folder.path == named else None

    def statuses(self) -> list[tuple[TaskRef, str]]:
        """In the order in which they were set."""
        try:
            stored = json.loads(self._statuses.read_bytes())
            return [(TaskRef(*ref), str(status)) for ref, status in stored]
        except FileNotFoundError, ValueError, TypeError:
            return []  # An agent that damaged its report has made none.

    def add_statuses(self, tasks: Iterable[Task]) -> None:
        entries = [*self.statuses(), *((task.ref, task.status) for task in tasks)]
        disk.replace_file(self._statuses, json.dumps(entries).encode())

    def save_edits(self, before: bytes, after: bytes) -> None:
        if not self.edited.exists():
            disk.replace_file(self.unedited, before)
        disk.replace_file(self.edited, after)

    def empty(self) -> None:
        self.remove()
        self.path.mkdir(parents=True)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

"""Running tasks as commands show them.

A loop leaves the tasks file alone while it works, so that `git pull` can change it. The status and
the new receipts of a claimed task are in its journal, and are laid over the file from there.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from taskgraph_git.tasks import disk, fields
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.graph import Graph, Task, TaskRef
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.receipts import Spend, add_receipt

# On a claimed task, a change to one of these is a person's decision that the loop let go.
DECISIONS = fields.WITHDRAWN | {"done"}


def journal_path(state_dir: Path, name: str) -> Path:
    return state_dir / "work" / f"{name}.json"


def journals(state_dir: Path) -> Iterator[tuple[Path, bytes]]:
    for path in sorted((state_dir / "work").glob("*.json")):
        try:
            yield path, path.read_bytes()
        except FileNotFoundError:
            continue  # It has just landed.


def parts_of(task: Task) -> dict[str, Task]:
    """The task under "", and its subtasks under their own ids, as journals name them."""
    return {"": task, **{subtask.own_id: subtask for subtask in task.subtasks}}


class Changes:
    """What people have done to a claimed task's statuses since the claim."""

    def __init__(self, state_dir: Path, name: str, prior: Mapping[str, Any]) -> None:
        self._prior = prior
        # The file cannot show that a person set a status to what it already says.
        self._path = state_dir / "decisions" / f"{name}.json"
        self.stop_file = self._path.with_suffix(".stop")  # Its agent is not to be waited for.

    def was_typed(self, key: str, part: Task) -> bool:
        """Whether a person's `set-status` gave it the status that it has."""
        return self._typed().get(key) == part.status

    def has_changed(self, key: str, part: Task) -> bool:
        return part.status != fields.status_of(self._prior.get(key)) or self.was_typed(key, part)

    def is_decided(self, key: str, part: Task) -> bool:
        return part.status in DECISIONS and self.has_changed(key, part)

    def note(self, statuses: Mapping[str, str]) -> None:
        disk.replace_file(self._path, json.dumps({**self._typed(), **statuses}).encode())

    def forget(self) -> None:
        self._path.unlink(missing_ok=True)
        self.stop_file.unlink(missing_ok=True)

    def _typed(self) -> Json:
        return disk.read_json(self._path) or {}


def lay_over(state_dir: Path, file: TasksFile) -> None:
    """Show claimed tasks as they stand. The file must not be saved afterwards."""
    for journal, task, changes in _journals_in(state_dir, file, "claimed"):
        parts = parts_of(task)
        for key, status in journal.get("statuses", {}).items():
            if key in parts and not changes.is_decided(key, parts[key]):
                parts[key].edit()["status"] = status
        for receipt_id, receipt in journal.get("receipts", {}).items():
            add_receipt(task, receipt_id, Spend.from_receipt(receipt))


def note_decisions(state_dir: Path, file: TasksFile, tasks: Iterable[Task]) -> None:
    """Tell the loops that a person has set the status of these."""
    named = set(tasks)
    for _, task, changes in _journals_in(state_dir, file, "claimed", "hold"):
        if typed := {key: part.status for key, part in parts_of(task).items() if part in named}:
            changes.note(typed)


def _journals_in(
    state_dir: Path, file: TasksFile, *keys: str
) -> Iterator[tuple[Json, Task, Changes]]:
    """Those in which one of the keys is set."""
    for journal, ref in _readable_journals(state_dir):
        if any(map(journal.get, keys)) and (task := file.locate(ref)):
            yield journal, task, Changes(state_dir, journal["name"], journal["prior"])


def journals_with_a_branch(state_dir: Path, graph: Graph) -> Iterator[tuple[Json, Task]]:
    """Each with its task. The branch exists once the journal has a `base`."""
    for journal, ref in _readable_journals(state_dir):
        if journal.get("branch") and ref.tag == graph.tag and (task := graph.locate(ref)):
            yield journal, task


def _readable_journals(state_dir: Path) -> Iterator[tuple[Json, TaskRef]]:
    """The loop names a damaged journal. It must not stop `list`."""
    for _, data in journals(state_dir):
        try:
            journal = json.loads(data)
            ref = TaskRef(*journal["ref"][:4])
        except ValueError, LookupError, TypeError:
            continue
        if "name" in journal and "prior" in journal:
            yield journal, ref

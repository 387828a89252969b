"""The record of a task's unlanded work. It is the journal from which a later run carries on."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from taskgraph_git.tasks import disk
from taskgraph_git.tasks.file import DEFAULT_TAG
from taskgraph_git.tasks.graph import Graph, Task, TaskRef
from taskgraph_git.tasks.project import Project, file_name_for


@dataclass
class Work:
    ref: TaskRef
    name: str
    branch: str | None  # None for work in the user's own checkout.
    stage: str = "develop"  # Then "review", "land", and "integrate" after a conflict.
    claimed: bool = False
    # Statuses as they were stored before the claim, by subtask id; "" is the task's own.
    prior: dict[str, Any] = field(default_factory=dict)
    # The task or subtask that the claim set in progress.
    unit: str = ""
    # Subtasks that are done on the branch, and stand in review until it lands.
    finished_subtasks: list[str] = field(default_factory=list)
    # Whether "done" from its agent only means that it is ready for the checks.
    gated: bool = True
    base: str = ""
    head: str = ""
    has_worktree: bool = False
    # The user's branch, for which the work was begun.
    onto: str = ""
    # A commit of unfinished work that passed no hook, and is undone before work goes on.
    parked: str = ""
    # What setup changed in the worktree, and the state in which it left each file.
    local_files: dict[str, str] = field(default_factory=dict)
    # While a merge is in progress in the worktree: the commit being merged, and its conflicts.
    merging: str = ""
    conflicts: list[str] = field(default_factory=list)
    feedback: str = ""
    last_answer: str = ""
    # Only the reviewers stand between it and landing, so the user may accept it as it is.
    awaits_acceptance: bool = False
    # It was set aside after failures, and the next run tries it again.
    retry: bool = False
    # In the user's checkout, the check passed before this work began, so a failure is its own.
    owes_check: bool = False
    reviewed: bool = False

    @property
    def has_branch(self) -> bool:
        return bool(self.branch and self.base)

    def is_for_another(self, branch: str | None, task: Task) -> bool:
        """Finished for another branch of the user's, where its task stands in review."""
        is_finished = self.has_branch and self.stage != "develop"
        return is_finished and self.onto != branch and task.status == "pending"

    def is_resumable(self, task: Task) -> bool:
        waits = task.status == "review" and self.stage != "develop"
        return not self.claimed and (waits or (task.status == "blocked" and self.retry))


def usual_name(tag: str, task_id: str) -> str:
    prefix = "" if tag == DEFAULT_TAG else f"{file_name_for(tag)[:80]}-"
    return f"{prefix}task-{file_name_for(task_id)[:80]}"


class WorkStore:
    def __init__(self, project: Project) -> None:
        self._folder: Path = project.state_dir / "work"

    def all(self) -> list[Work]:
        found = []
        for path in sorted(self._folder.glob("*.json")):
            try:
                stored = json.loads(path.read_bytes())
            except FileNotFoundError:
                continue  # It has just landed.
            found.append(Work(**stored | {"ref": TaskRef(*stored["ref"])}))
        return found

    def by_task(self, graph: Graph) -> dict[str, Work]:
        """By the id that each task has now, which a merge may have changed."""
        located = ((graph.locate(w.ref), w) for w in self.all() if w.ref.tag == graph.tag)
        return {task.id: work for task, work in located if task}

    def has(self, name: str) -> bool:
        return (self._folder / f"{name}.json").exists()

    def save(self, work: Work) -> None:
        disk.replace_file(self._folder / f"{work.name}.json", json.dumps(asdict(work)).encode())

    def remove(self, work: Work) -> None:
        (self._folder / f"{work.name}.json").unlink(missing_ok=True)

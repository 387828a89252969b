"""Journals: one file for each task's unlanded work, from which a later run carries on."""

import json
from collections.abc import Collection
from dataclasses import asdict, fields, replace
from itertools import count
from pathlib import Path

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.loop.work import Action, Hold, Stage, Strikes, Work
from taskgraph_git.tasks import disk, running
from taskgraph_git.tasks.file import DEFAULT_TAG
from taskgraph_git.tasks.graph import Graph, Task, TaskRef
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.project import Project, file_name_for
from taskgraph_git.workspace.base import Place
lazy from taskgraph_git.loop.lifecycle import statuses_for

# For commands, which cannot import the lifecycle.
_STATUSES = "statuses"


class Journals:
    def __init__(self, project: Project) -> None:
        self._project = project

    def all(self) -> list[Work]:
        return [self._parse(path, data) for path, data in running.journals(self._project.state_dir)]

    def by_task(self, graph: Graph) -> dict[str, Work]:
        """By the id that each task has now, which a merge may have changed."""
        found = {}
        for work in self.all():
            if work.ref.tag == graph.tag and (task := graph.locate(work.ref)):
                found[task.id] = self._with_approval(work, task)
        return found

    def _with_approval(self, work: Work, task: Task) -> Work:
        """Such work stands in review already, so only the typing of that status shows it."""
        if work.hold is not Hold.ATTENTION or work.claimed or task.status != "review":
            return work
        changes = running.Changes(self._project.state_dir, work.name, work.prior)
        return replace(work, is_approved=work.is_approved or changes.was_typed("", task))

    def new(self, task: Task, branches: Collection[str] | None) -> Work:
        """With `branches`, the names that are in use, the work gets a branch of its own."""
        tag = task.graph.tag
        prefix = "" if tag == DEFAULT_TAG else f"{file_name_for(tag)[:80]}-"
        name = usual = f"{prefix}task-{file_name_for(task.id)[:80]}"
        for copy in count(2):
            if not (self._path(name).exists() or f"taskgraph/{name}" in (branches or ())):
                break
            name = f"{usual}-{copy}"
        return Work(task.ref, name, None if branches is None else f"taskgraph/{name}")

    def save(self, work: Work) -> None:
        journal = asdict(work)
        journal = {**journal.pop("unknown"), **journal.pop("place"), **journal}
        journal[_STATUSES] = statuses_for(work)
        disk.replace_file(self._path(work.name), json.dumps(journal).encode())

    def remove(self, work: Work) -> None:
        self._path(work.name).unlink(missing_ok=True)

    def _path(self, name: str) -> Path:
        return running.journal_path(self._project.state_dir, name)

    def _parse(self, path: Path, data: bytes) -> Work:
        try:
            journal = json.loads(data)
            if "hold" not in journal:
                self._migrate_from_format_1(journal)
            return _work_from(journal)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise TaskgraphError(
                f"The journal {path} is damaged, or from a later version of taskgraph: {error}.",
                "Upgrade, or move the file away. Any work stays on its taskgraph/ branch.",
            ) from None

    def _migrate_from_format_1(self, journal: Json) -> None:
        journal["hold"] = Hold.FAILED if journal.pop("retry", False) else None
        journal["subtasks"] = dict.fromkeys(journal.pop("finished_subtasks", ()), "done")
        journal["has_loose_work"] = journal["has_worktree"]
        if journal["branch"]:
            journal["folder"] = str(self._project.folder / "worktrees" / journal["name"])
        else:
            journal["own_commits"] = None


def _work_from(journal: Json) -> Work:
    journal.pop(_STATUSES, None)
    place = Place(**_take(journal, Place))
    values = _take(journal, Work)
    values["ref"] = TaskRef(*values["ref"][:4])
    values["strikes"] = Strikes(**_take(values.get("strikes", {}), Strikes))
    for name, kind in (("stage", Stage), ("hold", Hold), ("action", Action)):
        if values.get(name):
            values[name] = kind(values[name])
    return Work(**values, place=place, unknown=journal)


def _take(stored: Json, shape: type) -> Json:
    """Remove and return the values for which the dataclass has fields."""
    names = [field.name for field in fields(shape) if field.name not in ("place", "unknown")]
    values = {name: stored.pop(name) for name in names if name in stored}
    return {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}

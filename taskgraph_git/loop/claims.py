"""Which loop has which task. A claim is a file lock, so it dies with its holder."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import IO, Protocol

from taskgraph_git.git.command import Git
from taskgraph_git.loop.lifecycle import keeps_journal
from taskgraph_git.loop.store import Journals
from taskgraph_git.loop.work import Work
from taskgraph_git.tasks.claims import claims_folder, is_locked, try_lock
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.project import Project
from taskgraph_git.tasks.running import Changes


class Claims(Protocol):
    def take(self, chosen: Task, begin: Callable[[Work, Task], Work]) -> Work | None:
        """Claim a task or subtask, unless it has changed since it was chosen."""
        ...

    def release(self, work: Work) -> None:
        """Work that is still claimed keeps its journal, from which the next run recovers it."""
        ...

    def abandoned(self) -> list[tuple[Work, Task]]:
        """Take over what dead runs held, and kept work whose task has been finished since."""
        ...


def task_branches(git: Git) -> list[str]:
    return git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/taskgraph/").splitlines()


class FileClaims:
    def __init__(self, project: Project, tag: str, branches: Collection[str] | None = None) -> None:
        """With `branches`, the names that are in use, new work gets a branch of its own."""
        self._project, self._tag, self._branches = project, tag, branches
        self._journals = Journals(project)
        self._locks: dict[str, IO[str]] = {}

    def take(self, chosen: Task, begin: Callable[[Work, Task], Work]) -> Work | None:
        with self._project.lock():
            graph = self._project.read().graph(self._tag)
            unit = graph.find(chosen.id)
            if unit is None or (unit.ref, unit.status) != (chosen.ref, chosen.status):
                return None
            work = self._journals.by_task(graph).get(unit.top.id)
            if work and (work.claimed or is_locked(self._path(work))):
                return None
            # What a sequential run began is on the user's branch.
            if work and not work.has_branch and (work.branch is None) != (self._branches is None):
                self._journals.remove(work)
                work = work.begun_as(self._journals.new(unit.top, self._branches))
            work = work or self._journals.new(unit.top, self._branches)
            if not self._hold(work, unit.top):
                return None
            self._changes(work).forget()
            work = begin(work, unit)
            self._journals.save(work)
            return work

    def release(self, work: Work) -> None:
        with self._project.lock():
            if work.claimed or keeps_journal(work):
                self._journals.save(work)
            else:
                self._journals.remove(work)
            if not work.claimed:
                self._changes(work).forget()
            self._path(work).unlink(missing_ok=True)
            self._locks.pop(work.name).close()

    def abandoned(self) -> list[tuple[Work, Task]]:
        found = []
        with self._project.lock():
            for path in claims_folder(self._project, self._tag).glob("*"):
                if not is_locked(path):
                    path.unlink()
            graph = self._project.read().graph(self._tag)
            for task_id, work in self._journals.by_task(graph).items():
                task = graph.get(task_id)
                if (work.claimed or work.action or task.finished) and self._hold(work, task):
                    found.append((work, task))
        return found

    def _hold(self, work: Work, task: Task) -> bool:
        """Lock the work, unless a live loop has it. The caller holds the project's lock."""
        lock = try_lock(self._path(work))
        if lock:
            lock.truncate(0)
            lock.write(task.id)
            lock.flush()
            self._locks[work.name] = lock
        return lock is not None

    def _changes(self, work: Work) -> Changes:
        return Changes(self._project.state_dir, work.name, work.prior)

    def _path(self, work: Work) -> Path:
        return claims_folder(self._project, work.ref.tag) / work.name

"""The loop's side of the tasks file: claiming tasks, giving them back, and recording spend."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import IO, NamedTuple

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.loop import statuses
from taskgraph_git.loop.mainline import Mainline, Position
from taskgraph_git.loop.work import Work, WorkStore, usual_name
from taskgraph_git.run.run import Run
from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks import edits, marks
from taskgraph_git.tasks.claims import claims_folder, try_lock
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.graph import Graph, Task, TaskRef
from taskgraph_git.tasks.receipts import Spend, add_receipt, receipts_of

_TRIES = 20


@dataclass(eq=False)
class Claim:
    work: Work
    unit: Task  # As it was when it was claimed.
    lock: IO[str]


class Release(NamedTuple):
    claim: Claim
    status: str | None = None
    note: str = ""

    @classmethod
    def set_aside(cls, claim: Claim, reason: str) -> "Release":
        return cls(claim, "blocked", f"Set aside by the loop: {reason[:1000]}")


def subject_of(task: Task) -> str:
    """The task as one line of a commit message."""
    printable = "".join(c if c.isprintable() else " " for c in f"{task.id}: {task.title}"[:200])
    line = " ".join(printable.split())
    return f"task {line[:59]}…" if len(line) > 60 else f"task {line}"


class Board:
    def __init__(self, run: Run, mainline: Mainline | None) -> None:
        self._run, self._project, self._mainline = run, run.project, mainline
        self.store = WorkStore(run.project)
        # Runs whose spend must be in the file: this one, and any that was killed.
        self.paying: list[RunView] = [run.view]
        self._erased: list[tuple[TaskRef, str, Spend]] = []

    def graph(self) -> Graph:
        return self._project.read().graph(self._run.tag)

    def task_of(self, claim: Claim) -> Task | None:
        return self.graph().locate(claim.work.ref)

    def claim(
        self,
        chosen: Mapping[TaskRef, str],
        *,
        branches: Collection[str] | None = None,
        gated: bool = True,
    ) -> list[Claim]:
        """Take those tasks that still have the status with which they were chosen.

        With `branches`, the names that are in use, each gets a branch of its own.
        """
        claims = []
        with self._project.editing() as file:
            graph = file.graph(self._run.tag)
            works = self.store.by_task(graph)
            for ref, status in chosen.items():
                unit = graph.find(ref.id)
                if unit is None or (unit.ref, unit.status) != (ref, status):
                    continue
                work = works.get(unit.top.id)
                if work and work.claimed:
                    continue
                if work and work.branch is None and branches is not None:
                    self.store.remove(work)
                    work = None
                work = work or self._new_work(unit.top, branches)
                if claim := self.hold(work, unit):
                    if not work.is_resumable(unit.top) and not work.merging:
                        work.stage = "develop"
                    work.ref, work.gated = unit.top.ref, gated
                    statuses.take(unit, work)
                    self.store.save(work)
                    claims.append(claim)
        return claims

    def hold(self, work: Work, unit: Task) -> Claim | None:
        """Lock the work, unless a live loop has it."""
        lock = try_lock(claims_folder(self._project, work.ref.tag) / work.name)
        if lock is None:
            return None
        lock.truncate(0)
        lock.write(unit.top.id)
        lock.flush()
        return Claim(work, unit, lock)

    def let_go(self, claim: Claim, *, forget: bool) -> None:
        with self._project.lock():
            if forget:
                self.store.remove(claim.work)
            else:
                self.store.save(claim.work)
            (claims_folder(self._project, claim.work.ref.tag) / claim.work.name).unlink(True)
            claim.lock.close()

    def reopen(self, claim: Claim, feedback: str) -> None:
        """Send finished work back to the developer."""
        with self._project.editing() as file:
            task = file.graph(self._run.tag).locate(claim.work.ref)
            if task and task.status in statuses.SAID_FINISHED:
                edits.set_field(task, "status", "in-progress")
        claim.work.stage, claim.work.feedback = "develop", feedback
        self.store.save(claim.work)

    @property
    def has_erased_receipts(self) -> bool:
        return bool(self._erased)

    def restore_receipts(self, before: Graph, after: Graph) -> None:
        """Have those of earlier runs put back, where an agent has reset the file past them."""
        for task in before.tasks:
            if (had := receipts_of(task.raw)) and (now := after.locate(task.ref)):
                lost = had.keys() - receipts_of(now.raw).keys()
                self._erased += [(task.ref, key, Spend.from_receipt(had[key])) for key in lost]

    def record(self, releases: Sequence[Release] = (), detail: str = "") -> None:
        """Give the tasks back, put all spend in the file, and commit that file alone."""
        if self._mainline is None:
            self._update_live(releases)
            return
        with self._mainline.lock():
            self.record_locked(releases, detail)

    def record_locked(self, releases: Sequence[Release] = (), detail: str = "") -> None:
        mainline = self._mainline
        assert mainline
        for _ in range(_TRIES):
            at = mainline.position()
            if at.checked_out or not mainline.tracks_tasks:
                file = self._update_live(releases)
            else:
                file = self._update_elsewhere(at, releases)
            if mainline.commit_tasks(at, file.render(), _message(releases, detail)):
                return
        raise TaskgraphError(
            f"The tasks file could not be committed: {mainline.name} keeps changing or is locked.",
            "Run this again when nothing else is writing to it.",
        )

    def _update_live(self, releases: Sequence[Release]) -> TasksFile:
        """Save the live file. Returns it as it is to be committed: without the claims."""
        with self._project.lock():
            file = self._project.read()
            pending = [release for release in releases if release.claim.work.claimed]
            for claim, status, note in pending:
                if task := file.locate(claim.work.ref):
                    statuses.give_back(task, claim.work, status, note)
            self._add_receipts(file)
            self._project.save(file)
            for release in pending:
                release.claim.work.claimed = False
                self.store.save(release.claim.work)
            for work in self.store.all():
                if work.claimed and (task := file.locate(work.ref)):
                    statuses.hide_claim(task, work)
        return file

    def _update_elsewhere(self, at: Position, releases: Sequence[Release]) -> TasksFile:
        """The user has switched branch, so the live file is no longer the one to record in."""
        assert self._mainline
        with self._project.editing() as live:
            for release in releases:
                if release.claim.work.claimed and (task := live.locate(release.claim.work.ref)):
                    statuses.hide_claim(task, release.claim.work)
        spec = f"{at.tip}:{self._mainline.tasks_path}"
        file = TasksFile(self._mainline.git.output("cat-file", "--filters", spec))
        for claim, status, note in releases:
            if task := file.locate(claim.work.ref):
                statuses.give_back(task, claim.work, status, note)
            claim.work.claimed = False
            self.store.save(claim.work)
        self._add_receipts(file)
        return file

    def _add_receipts(self, file: TasksFile) -> None:
        """All of them every time, because an agent can stash or reset the file."""
        with self._run.lock:
            agents = [agent for view in self.paying for agent in view.agents.values()]
        owed = [(a.task, a.id, a.receipt) for a in agents if a.task and a.receipt]
        for ref, receipt_id, spend in (*self._erased, *owed):
            if task := file.locate(ref):
                add_receipt(task, receipt_id, spend)

    def _new_work(self, task: Task, branches: Collection[str] | None) -> Work:
        usual = usual_name(self._run.tag, task.id)
        names = (usual if copy == 1 else f"{usual}-{copy}" for copy in count(1))
        name = next(
            name
            for name in names
            if not self.store.has(name) and f"taskgraph/{name}" not in (branches or ())
        )
        return Work(task.ref, name, None if branches is None else f"taskgraph/{name}")


def _message(releases: Sequence[Release], detail: str) -> str:
    tasks = [release.claim.unit.top for release in releases]
    if not tasks:
        return "Update the tasks file\n"
    subject = subject_of(tasks[0]) if len(tasks) == 1 else f"{len(tasks)} tasks"
    return "\n".join([f"Record {subject}\n", *map(marks.trailer, tasks), detail]).rstrip() + "\n"

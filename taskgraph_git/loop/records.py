"""Putting what became of tasks, and what they cost, into the tasks file and into git."""

from collections.abc import Callable, Sequence

from taskgraph_git.land.target import LocalBranch, Style
from taskgraph_git.loop.lifecycle import SET_ASIDE, own_key, statuses_for
from taskgraph_git.loop.work import Hold, Work
from taskgraph_git.run.run import Run
from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks import edits, marks, notes
from taskgraph_git.tasks.fields import OPEN
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.graph import Graph, Task, TaskRef
from taskgraph_git.tasks.project import Project
from taskgraph_git.tasks.receipts import Spend, add_receipt, receipts_of
from taskgraph_git.tasks.running import Changes, parts_of

_NOTE_KEPT = 1000


class Records:
    def __init__(self, run: Run, target: LocalBranch | None, *, merges: bool) -> None:
        """With no `target`, as outside a repository, the file is only written."""
        # A task's own commit then holds its records, and nothing is committed for it besides.
        self.go_with_the_code = merges and target is not None and target.style is not Style.MERGE
        self._run, self._project, self._target = run, run.project, target
        # Runs whose spend must be in the file: this one, and any that was killed.
        self.paying: list[RunView] = [run.view]
        self._erased: list[tuple[TaskRef, str, Spend]] = []
        self._waiting: dict[str, tuple[Work, str]] = {}

    def release(self, works: Sequence[tuple[Work, str]]) -> None:
        """Each comes with its task's subject. Those that end at one time share a commit."""
        if self._target is None:
            with self._project.editing() as file:
                self.write(file, [work for work, _ in works])
            return
        self._waiting.update({work.name: (work, subject) for work, subject in works})
        with self._target.lock():
            batch = list(self._waiting.copy().values())
            if works and not any(work.name in self._waiting for work, _ in works):
                return  # Another worker's commit has covered them.
            ended = [work for work, _ in batch]
            self._target.record(lambda file: self.write(file, ended), _message(batch))
            for work, _ in batch:
                del self._waiting[work.name]

    def edit(self, change: Callable[[TasksFile], None]) -> None:
        def with_receipts(file: TasksFile) -> None:
            change(file)
            self._add_receipts(file, [])

        target = self._target
        if target is None or (self.go_with_the_code and target.position().checked_out):
            with self._project.editing() as file:
                with_receipts(file)
            return
        with target.lock():
            target.record(with_receipts, _message([]))

    def note_erased_receipts(self, before: Graph, after: Graph) -> bool:
        """Have those put back that an agent has reset the file past. True if there are any."""
        known = len(self._erased)
        for task in before.tasks:
            had = receipts_of(task.raw)
            if had and (now := after.locate(task.ref)):
                lost = had.keys() - receipts_of(now.raw).keys()
                self._erased += [(task.ref, key, Spend.from_receipt(had[key])) for key in lost]
        return len(self._erased) > known

    def write(self, file: TasksFile, works: Sequence[Work]) -> None:
        tasks = []
        for work in works:
            if task := file.locate(work.ref):
                _write_statuses(self._project, task, work)
                _note_lesson(task, work)
                tasks.append(task)
        self._add_receipts(file, tasks)

    def _add_receipts(self, file: TasksFile, ending: Sequence[Task]) -> None:
        """All of them every time, because an agent can stash or reset the file."""
        with self._run.lock:
            agents = [agent for view in self.paying for agent in view.agents.values()]
            busy = [part.ref for part in self._run.view.tasks.values() if part.phase]
        paid_later = set(map(file.locate, busy)).difference(ending) if self.go_with_the_code else ()
        owed = [(a.task, a.id, a.receipt) for a in agents if a.task and a.receipt]
        for ref, receipt_id, spend in (*self._erased, *owed):
            if (task := file.locate(ref)) and task not in paid_later:
                add_receipt(task, receipt_id, spend)


def _write_statuses(project: Project, task: Task, work: Work) -> None:
    """Those that the work ends with. What a person has decided meanwhile stays."""
    changes = Changes(project.state_dir, work.name, work.prior)
    parts, own = parts_of(task), own_key(work)
    for key, status in statuses_for(work).items():
        part = parts.get(key)
        if part is None or changes.is_decided(key, part):
            continue
        is_news = key == own and status not in OPEN
        if part.status != status and (is_news or not changes.has_changed(key, part)):
            edits.set_field(part, "status", status)
        if key == own and work.hold in (*SET_ASIDE, Hold.ATTENTION):
            edits.add_note(part, notes.SET_ASIDE + _one_line(work.reason))
    if work.branch is None and "done" in work.subtasks.values() and task.status == "pending":
        edits.set_field(task, "status", "in-progress")  # So that its other subtasks are ready.


def _note_lesson(task: Task, work: Work) -> None:
    """On its own task, so that tasks that run side by side never write to the same place."""
    is_on_the_branch = work.landed or (work.branch is None and "done" in work.subtasks.values())
    note = notes.LEARNED + work.lesson
    if work.lesson and is_on_the_branch and note not in task.text("details"):
        edits.add_note(task, note, by_agent=True)


def _one_line(reason: str) -> str:
    """What follows is a command's output, which may hold anything and must not be committed."""
    return reason.partition("\n")[0][:_NOTE_KEPT].removesuffix(":")


def _message(works: Sequence[tuple[Work, str]]) -> str:
    if not works:
        return "Update the tasks file\n"
    title = works[0][1].partition("\n")[0] if len(works) == 1 else f"{len(works)} tasks"
    lines = [f"Record {title}", ""]
    for work, subject in works:
        lines.append(subject.strip().rpartition("\n")[2])
        place = work.place
        if work.branch is None:
            # Only its own: the user may have committed to the same branch meanwhile.
            lines += [f"{marks.COMMITS}{commit}" for commit in place.own_commits or ()]
        elif work.landed and place.fork:
            # If the user has merged it, no other commit says which were the task's.
            lines.append(f"{marks.COMMITS}{place.fork}..{place.head}")
    return "\n".join(lines) + "\n"


def subject_for(task: Task) -> str:
    """The end of the message of any commit that we make for the task."""
    return f"{marks.subject_of(task)}\n\n{marks.trailer(task)}\n"

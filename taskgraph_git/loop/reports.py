"""Taking in what an agent has said about its task, and what it has changed in other tasks."""

import os
from collections.abc import Collection

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.loop.events import Event, Kind
from taskgraph_git.loop.records import Records
from taskgraph_git.loop.work import Work
from taskgraph_git.merge.files import merge_files
from taskgraph_git.merge.rules import Rules
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.fields import OPEN, SAID_FINISHED, WITHDRAWN
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.graph import Graph, Task, TaskRef
from taskgraph_git.tasks.reports import REPORT_VARIABLE, ReportFolder
from taskgraph_git.tasks.running import Changes, parts_of
from taskgraph_git.workspace.base import Place, TaskEdits, Workspace

_UNDER_WAY = ("in-progress", "review", "done")


class Report:
    def __init__(self, run: Run, records: Records, work: Work) -> None:
        self._run, self._records, self._work = run, records, work
        self.folder = ReportFolder(run.project.state_dir, work.name)
        self._made_by_hand: list[tuple[TaskRef, str]] = []

    @property
    def variables(self) -> dict[str, str]:
        return {REPORT_VARIABLE: str(self.folder.path)}

    def reset(self) -> None:
        """Make it ready for an agent. A killed run may have left edits in it."""
        self.merge_edits()
        self.folder.empty()

    def close(self) -> None:
        self.merge_edits()
        self.folder.remove()

    def merge_edits(self, workspace: Workspace | None = None) -> None:
        """Those made with commands, and any made by hand in the workspace."""
        if workspace and (edits := workspace.collect()):
            self._merge(edits)
            workspace.drop_task_edits()
        if self.folder.edited.is_file() and self.folder.unedited.is_file():
            self._merge(
                TaskEdits(self.folder.unedited.read_bytes(), self.folder.edited.read_bytes())
            )
            self.folder.edited.unlink()

    def take_from_live_file(self) -> None:
        """An agent in the checkout can set its status by hand, which is a report too."""
        project, work = self._run.project, self._work
        changes = Changes(project.state_dir, work.name, work.prior)
        with project.editing() as file:
            task = file.locate(work.ref)
            for key, part in parts_of(task).items() if task else ():
                is_by_hand = changes.has_changed(key, part) and not changes.was_typed(key, part)
                if key in work.prior and is_by_hand and part.status in _UNDER_WAY:
                    self._take_status(part, work.prior[key])

    def tidy_live_file(self, before: Graph, stored: Graph, place: Place) -> None:
        """An agent in the checkout can write secrets and new tasks there by hand."""
        run, path = self._run, self._run.project.tasks_path
        if run.secrets.source_of_one_in(path.read_bytes()):
            with run.project.editing() as file:
                masked = self._without_secrets(TaskEdits(b"", path.read_bytes()))
                file.replace(TasksFile(masked).value)
        # Our commands give a task a uid, and a pull or a switch of branch can bring any.
        new = [task for task in stored.tasks if not (task.ref.uid or before.locate(task.ref))]
        if new and place.head in (place.before, *(place.own_commits or ())):
            with run.project.editing() as file:
                for task in filter(None, (file.locate(each.ref) for each in new)):
                    self._defer(task)

    def statuses(self, task: Task) -> dict[str, str]:
        """Of the task under "", and of its subtasks under their own ids."""
        keys = {part: key for key, part in parts_of(task).items()}
        found = {}
        for ref, status in (*self.folder.statuses(), *self._made_by_hand):
            if (part := task.graph.locate(ref)) in keys:
                found[keys[part]] = status
        return found

    def _merge(self, edits: TaskEdits) -> None:
        run, name = self._run, f"Task {self._work.ref.id}" if self._work.has_task else "The agent"
        try:
            base = TasksFile(edits.before)
            theirs = TasksFile(self._without_secrets(edits), "its tasks file")
            self._defer_new_tasks(base, theirs)
            if self._work.has_task and run.tag in base.tags and run.tag in theirs.tags:
                self._take_statuses_out(base, theirs)
        except TaskgraphError as error:
            copy = run.ledger.logs / f"{self._work.name}-{os.urandom(2).hex()}-tasks.json"
            copy.write_bytes(edits.after)
            run.notice(f"{name}: {error.message} Its copy is kept as {copy}.")
            return

        def merge_into(live: TasksFile) -> None:
            merged = merge_files(base.value, live.value, theirs.value, Rules(exact_spend=True))
            live.replace(merged.value)
            if merged.clashes:
                run.notice(f"{name} changed tasks in ways that clash. See `taskgraph resolve`.")

        if theirs.value != base.value:
            self._records.edit(merge_into)

    def _without_secrets(self, edits: TaskEdits) -> bytes:
        before, after = (os.fsdecode(data) for data in edits)
        return os.fsencode(self._run.secrets.mask(after, unless_in=before))

    def _defer_new_tasks(self, base: TasksFile, theirs: TasksFile) -> None:
        """What is worth paying for is a person's decision."""
        for tag in theirs.tags:
            for task in list(theirs.graph(tag).tasks):
                old = base.graph(tag).locate(task.ref) if tag in base.tags else None
                if old is None:
                    self._defer(task)
                elif old.status not in OPEN and task.status in OPEN:
                    task.edit()["status"] = old.raw["status"]

    def _defer(self, task: Task) -> None:
        self._run.notice(f'"{task.title}" was added while an agent worked, and is deferred.')
        if self._work.has_task:
            self._run.emit("proposed", task=self._work.ref, text=task.title)
        task.edit()["status"] = "deferred"

    def _take_statuses_out(self, base: TasksFile, theirs: TasksFile) -> None:
        old_graph, new_graph = base.graph(self._run.tag), theirs.graph(self._run.tag)
        own = new_graph.locate(self._work.ref)
        for task in list(new_graph.walk()):
            old = old_graph.locate(task.ref)
            if task.status == (old.status if old else "pending"):
                continue
            stored = old.raw.get("status") if old else "pending"
            if task.top is own:
                self._take_status(task, stored)
            elif self._work.gated and task.status in SAID_FINISHED:
                _put_back(task, stored)  # Its code has passed no check of its own.

    def _take_status(self, task: Task, stored: object) -> None:
        self._made_by_hand.append((task.ref, task.status))
        _put_back(task, stored)


def _put_back(task: Task, stored: object) -> None:
    raw = task.edit()
    raw["status"] = stored
    if stored is None:
        del raw["status"]


def subtask_event(work: Work, statuses: dict[str, str]) -> Event:
    values = {key: status for key, status in statuses.items() if key not in ("", work.unit)}
    if work.unit and statuses.get(work.unit, "pending") not in OPEN:
        values[work.unit] = statuses[work.unit]
    if work.unit and statuses.get("") in WITHDRAWN:
        values[""] = statuses[""]
    return Event(Kind.SUBTASKS_REPORTED, values=values)


def verdict_in(
    work: Work, task: Task, statuses: dict[str, str], known_subtasks: Collection[str]
) -> Event | None:
    """What the agent has said of the task or subtask that it was given, if anything."""
    of_task, of_unit = statuses.get(""), statuses.get(work.unit, "pending")
    if of_task in SAID_FINISHED:
        new = [part for part in task.subtasks if part.own_id not in known_subtasks]
        still_open = [part.id for part in new if statuses.get(part.own_id, part.status) in OPEN]
        if still_open:
            return Event(
                Kind.MISTAKE, f"it has new subtasks that are open: {', '.join(still_open)}"
            )
        return Event(Kind.FINISHED, status=of_task)
    if of_unit == "blocked":
        return Event(Kind.GAVE_UP, "it was set to blocked")
    if work.unit and (of_unit not in OPEN or of_task in WITHDRAWN):
        return Event(Kind.SUBTASK_ENDED, f"{task.id}.{work.unit} is {of_unit}")
    if of_unit in WITHDRAWN:
        return Event(Kind.WITHDRAWN, f"it was set to {of_unit}", status=of_unit)
    return None

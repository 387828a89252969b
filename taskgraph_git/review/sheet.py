"""The review: an entry for each task that needs a person, or that recent runs worked on."""

from dataclasses import dataclass
from typing import NamedTuple

from taskgraph_git.agent.answers import admission_in
from taskgraph_git.git.command import Git
from taskgraph_git.git.task_commits import files_in_spans
from taskgraph_git.review.hints import Hints
from taskgraph_git.review.needs import Kind, Need, Needs
from taskgraph_git.review.patches import change_of
from taskgraph_git.spend.stories import LOOPS, Stories, Story
from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks import notes
from taskgraph_git.tasks.fields import OPEN
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.project import Project
from taskgraph_git.tasks.receipts import spend_of

# A night may take several runs, and the morning adds more.
_SECONDS_OF_A_NIGHT = 24 * 3600
FLAGS = {
    "tests-removed": "tests removed",
    "tests-skipped": "tests skipped",
    "incomplete": "incomplete",
    "no-changes": "no changes",
    "files-left-out": "files left out",
    "flaky-check": "flaky check",
    "new-tasks": "new tasks proposed",
}
_OUTCOMES = {Kind.HELD: "held", Kind.APPROVAL: "review", Kind.STOPPED: "unfinished"}


@dataclass(frozen=True)
class Entry:
    id: str
    title: str
    outcome: str
    need: Need | None
    flags: dict[str, list[str]]  # By a key of FLAGS, what it is about.
    files: list[str]
    micros: int
    branch: str | None
    story: Story


class Sheet(NamedTuple):
    tag: str
    entries: list[Entry]
    last_run: RunView | None


class Review:
    def __init__(self, project: Project, graph: Graph) -> None:
        self._project, self._graph = project, graph
        self._stories = Stories(project)
        self.hints = Hints(project, graph, self._stories)
        self._needs = Needs(project, graph, self.hints)

    def of_recent_runs(self, since: float | None = None) -> Sheet:
        """With no `since`, back to a day before the last run that worked on a task."""
        tasks: list[Task] = []
        for run in self._stories.runs():
            if since is not None and run.latest < since:
                break
            parts = self._stories.parts_in(run, self._graph)
            if since is None and parts and run.command in LOOPS:
                since = run.started - _SECONDS_OF_A_NIGHT
            tasks[:0] = parts
        return self._sheet([*self._needs.all(), *tasks])

    def of_run(self, run: RunView) -> Sheet:
        return self._sheet(list(self._stories.parts_in(run, self._graph)))

    def of_task(self, task: Task) -> Sheet:
        return self._sheet([task.top])

    def _sheet(self, tasks: list[Task]) -> Sheet:
        entries = sorted(map(self._entry, dict.fromkeys(tasks)), key=_rank)
        return Sheet(self._graph.tag, entries, self._stories.last_loop(self._graph.tag))

    def _entry(self, task: Task) -> Entry:
        story, need, work = (
            self._stories.of(task),
            self._needs.of(task),
            self._needs.works.get(task.id),
        )
        outcome, spend = self._outcome(task, need, story), spend_of(task.raw)
        files = story.files
        if work is None and outcome in ("unfinished", "undone"):
            files = None  # What the ledger knows of has been discarded or taken back.
        if files is None and (spend or outcome == "done" or (work and work.has_branch)):
            files = self._files_in_git(task)
        return Entry(
            task.id,
            task.title,
            outcome,
            need,
            _flags(task, story, files),
            files or [],
            spend.micros if spend else 0,
            work.branch if work and work.has_branch else None,
            story,
        )

    def _outcome(self, task: Task, need: Need | None, story: Story) -> str:
        """In the words of a run's summary."""
        if task.id in self._needs.running:
            return "running"
        if need and need.kind is Kind.FAILED and task.status != "blocked":
            return "failed"
        if need:
            return _OUTCOMES.get(need.kind, "blocked")
        if task.status == "pending" and story.last:
            return "undone" if story.last.outcome == "undone" else "unfinished"
        return task.status

    def _files_in_git(self, task: Task) -> list[str] | None:
        project = self._project
        spans, doubt = change_of(project, task)
        if doubt or not spans:
            return None
        return files_in_spans(Git(project.root), spans, project.tasks_path_in_git)


def _flags(task: Task, story: Story, files: list[str] | None) -> dict[str, list[str]]:
    found = {flag: about for flag, about in story.flags.items() if about}
    is_finished = task.status in ("done", "review")
    missing = [admission_in(story.answer)]
    missing += [
        f"subtask {part.id} is {part.status}" for part in task.subtasks if part.status in OPEN
    ]
    if is_finished and any(missing):
        found["incomplete"] = list(filter(None, missing))
    if is_finished and files == []:
        found["no-changes"] = notes.reasons_for_no_changes(task)[-1:]
    return {flag: found[flag] for flag in FLAGS if flag in found}


def _rank(entry: Entry) -> tuple[int, bool, bool]:
    urgency = list(Kind).index(entry.need.kind) if entry.need else len(Kind)
    return urgency, entry.outcome != "done", not entry.flags

"""What this clone's runs have made of a task, put together from as many of them as it takes."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from taskgraph_git.spend.ledger import run_ids
from taskgraph_git.spend.view import RunView, TaskView
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.project import Project
from taskgraph_git.tasks.receipts import spend_of

# The commands that work through tasks, and whose flags a hint repeats.
LOOPS = ("loop", "go")


@dataclass
class Story:
    last: TaskView | None = None
    run: RunView | None = None  # The one in which its last developer worked.
    answer: str = ""
    score: float | None = None
    findings: list[str] = field(default_factory=list)
    files: list[str] | None = None
    flags: dict[str, list[str]] = field(default_factory=dict)

    def add_earlier(self, part: TaskView) -> None:
        self.last = self.last or part
        self.answer = self.answer or part.answer
        if self.score is None and part.scores:
            self.score, self.findings = part.scores[-1], part.findings or []
        if self.files is None:
            self.files = part.files
        # Work that was only approved has no worktree, and so shows nothing as left out.
        left_out = self.flags.get("files-left-out") or part.flags.get("files-left-out", [])
        self.flags = part.flags | self.flags | {"files-left-out": left_out}

    def add_landed_part(self, part: TaskView) -> None:
        """An earlier sequential run has put that on the branch, finished or not."""
        self.files = sorted({*(self.files or ()), *(part.files or ())})
        for flag in ("tests-removed", "tests-skipped"):
            self.flags[flag] = sorted({*self.flags.get(flag, ()), *part.flags.get(flag, ())})


class Stories:
    def __init__(self, project: Project, live: RunView | None = None) -> None:
        """A ledger is read when it is first needed, and once. `live` is the caller's own run."""
        self._project, self._live = project, live
        self._run_ids = [name for name in run_ids(project) if not (live and name == live.id)]
        self._views: dict[str, RunView] = {}
        self._parts: dict[str, tuple[Graph, dict[Task, TaskView]]] = {}

    def runs(self) -> Iterator[RunView]:
        """Newest first."""
        if self._live:
            yield self._live
        for run_id in reversed(self._run_ids):
            if run_id not in self._views:
                self._views[run_id] = RunView.read(self._project, run_id, calls=False)
            yield self._views[run_id]

    def last_loop(self, tag: str) -> RunView | None:
        """One that was refused before it began does not count."""
        loops = (run for run in self.runs() if run.command in LOOPS and run.has_begun)
        return next((run for run in loops if run.tag == tag), None)

    def of(self, task: Task) -> Story:
        story, spend = Story(), spend_of(task.raw)
        untold = spend.iterations if spend else 0
        for run in self.runs():
            part = self.parts_in(run, task.graph).get(task)
            if part is None:
                continue
            if story.run is None:
                story.add_earlier(part)
            elif run.workers or part.outcome in ("done", "undone"):
                break
            else:
                story.add_landed_part(part)
            developers = sum(agent.role == "developer" for agent in part.agents)
            if developers:
                story.run, untold = story.run or run, untold - developers
            if story.run and untold <= 0:
                break
        if task.status == "done" and story.last and story.last.outcome not in ("done", None):
            story.files = None  # A person has set that, so only git knows what has landed.
        return story

    def parts_in(self, run: RunView, graph: Graph) -> dict[Task, TaskView]:
        """By the task that each is about now."""
        known = self._parts.get(run.id)
        if known and known[0] is graph:
            return known[1]
        parts = {}
        for part in run.tasks.values() if run.tag == graph.tag else ():
            if part.was_worked_on and (task := graph.locate(part.ref)):
                parts[task] = part
        self._parts[run.id] = (graph, parts)
        return parts

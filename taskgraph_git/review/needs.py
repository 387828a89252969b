"""Why a task waits for a person. `review`, `why`, `status` and the dashboard all ask here."""

from enum import StrEnum, auto
from typing import NamedTuple

from taskgraph_git.git.unlanded import done_but_unlanded
from taskgraph_git.loop.store import Journals
from taskgraph_git.loop.work import Hold, Work
from taskgraph_git.review.hints import Hints
from taskgraph_git.tasks import notes
from taskgraph_git.tasks.claims import claimed_ids
from taskgraph_git.tasks.fields import OPEN
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.project import Project
from taskgraph_git.tasks.receipts import spend_of


class Kind(StrEnum):
    """The most pressing first."""

    QUESTION = auto()
    HELD = auto()
    FAILED = auto()
    BLOCKED = auto()
    STOPPED = auto()
    APPROVAL = auto()


class Need(NamedTuple):
    kind: Kind
    cause: str
    steps: list[str]  # Commands, the likeliest first.


class Needs:
    def __init__(self, project: Project, graph: Graph, hints: Hints | None = None) -> None:
        self._graph, self._hints = graph, hints or Hints(project, graph)
        self.works = Journals(project).by_task(graph)
        held = claimed_ids(project, graph.tag)
        self.running = {key for key, work in self.works.items() if work.claimed and key in held}
        self._unlanded = done_but_unlanded(project, graph)

    def all(self) -> dict[Task, Need]:
        found = [(task, need) for task in self._graph.tasks if (need := self.of(task))]
        return dict(sorted(found, key=lambda pair: list(Kind).index(pair[1].kind)))

    def of(self, task: Task) -> Need | None:
        work = self.works.get(task.id)
        if task.id in self.running:
            return None
        if work and work.claimed:
            return Need(Kind.STOPPED, "its run was cut off", [self._hints.carry_on(task)])
        if task.id in self._unlanded:
            cause = f"it was set to done, but its work on {self._unlanded[task.id]} has not landed"
            return Need(Kind.HELD, cause, self._commands(task, "approve", "discard"))
        if task.finished:
            return None
        if cause := _why_set_aside(task, work):
            return self._of_set_aside(task, work, cause)
        if work:
            return self._of_kept(task, work)
        if task.status == "review" and spend_of(task.raw):
            cause = "it was left in review, and no work of it waits in this clone"
            return Need(Kind.APPROVAL, cause, [f"{self._hints.command('set-status', task)} done"])
        return None

    def _of_set_aside(self, task: Task, work: Work | None, cause: str) -> Need:
        retry = self._hints.command("retry", task)
        if cause.startswith(notes.ASKS):
            return Need(Kind.QUESTION, cause, [f"{retry} -m ANSWER"])
        steps = [f"{retry} -m HINT", *self._commands(task, "logs")]
        if work and work.hold is Hold.FAILED:
            return Need(Kind.FAILED, cause, [*steps, self._hints.carry_on(task)])
        return Need(Kind.BLOCKED, cause, steps)

    def _of_kept(self, task: Task, work: Work) -> Need | None:
        retry = f"{self._hints.command('retry', task)} -m HINT"
        if task.status == "review" and work.is_finished:
            steps = [*self._commands(task, "approve"), retry]
            if work.hold in (Hold.ATTENTION, Hold.OBSTRUCTED):
                return Need(Kind.HELD, work.reason, steps)
            return Need(Kind.APPROVAL, "its work is finished, and waits to land", steps)
        if work.hold is Hold.WITHDRAWN and task.status not in OPEN:
            return Need(Kind.STOPPED, work.reason, [retry, *self._commands(task, "attach")])
        # The run ended before it could try again.
        failure = work.strikes.last_error or work.strikes.last_failure
        if failure and task.status in OPEN and not (work.hold or work.is_recalled):
            return Need(Kind.FAILED, failure, [self._hints.carry_on(task), retry])
        return None

    def _commands(self, task: Task, *names: str) -> list[str]:
        return [self._hints.command(name, task) for name in names]


def _why_set_aside(task: Task, work: Work | None) -> str:
    """The journal has the whole cause. Another clone has only the note's one line."""
    for part in (task, *task.subtasks):
        if part.status != "blocked":
            continue
        if work and work.hold in (Hold.QUESTION, Hold.BLOCKED, Hold.FAILED):
            return work.reason
        if noted := notes.why_set_aside(part):
            return noted
    return ""

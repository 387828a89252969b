"""What the scheduler hands to a worker, and what it gets back. Both are plain data."""

from dataclasses import dataclass, field
from typing import NamedTuple

from taskgraph_git.agent.backend import Outcome, Request, Session
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.loop.events import Event
from taskgraph_git.loop.limits import Permit
from taskgraph_git.loop.records import subject_for
from taskgraph_git.loop.work import Work
from taskgraph_git.run.commands import Site
from taskgraph_git.run.run import Ending
from taskgraph_git.spend.bands import Setup
from taskgraph_git.tasks.export import task_for_prompt, task_in_brief
from taskgraph_git.tasks.graph import Task, TaskRef
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.own_task import KEY_VARIABLE, UNLANDED_VARIABLE, key_for


@dataclass(frozen=True)
class Assignment:
    """The task or subtask as a step needs it. It is blank for a preset that picks its own work."""

    payer: TaskRef | None = None
    id: str = ""
    title: str = ""
    key: str = ""
    subject: str = ""
    subtasks: tuple[str, ...] = ()
    task: Json | None = None
    part_of: Json | None = None
    depends_on: tuple[str, ...] = ()

    @classmethod
    def of(cls, unit: Task) -> Assignment:
        part_of = None
        if unit.parent:
            siblings = [task_in_brief(sibling) for sibling in unit.parent.subtasks]
            part_of = task_for_prompt(unit.parent) | {"subtasks": siblings}
        needed = (unit.graph.find(task_id) for task_id in unit.dependencies)
        return cls(
            payer=unit.top.ref,
            id=unit.id,
            title=unit.title,
            key=key_for(unit),
            subject=subject_for(unit.top),
            subtasks=tuple(subtask.own_id for subtask in unit.top.subtasks),
            task=task_for_prompt(unit),
            part_of=part_of,
            depends_on=tuple(task_in_brief(other) for other in needed if other),
        )


class Resumable(NamedTuple):
    session: Session
    setup: Setup


@dataclass(frozen=True)
class Step:
    """It does what `work.action` says."""

    work: Work
    assignment: Assignment
    permit: Permit | None = None
    iteration: int | None = None
    resumable: Resumable | None = None

    @property
    def worker(self) -> int:
        return self.permit.worker if self.permit else 0

    def request(self, prompt: str, site: Site, setup: Setup) -> Request:
        assert self.permit
        assignment = self.assignment
        own = {KEY_VARIABLE: assignment.key, UNLANDED_VARIABLE: "1" if self.work.gated else ""}
        return Request(
            self.permit.role,
            prompt,
            site.for_worker(self.worker).with_env(own),
            setup,
            self.permit.budget,
            task=assignment.payer,
            task_id=assignment.id,
            title=assignment.title,
            iteration=self.iteration,
            worker=self.worker,
            is_parallel=self.work.branch is not None,
        )


@dataclass
class Result:
    events: list[Event] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    resumable: Resumable | None = None
    # Why the run cannot go on.
    failure: Ending | None = None

    def fail(self, error: TaskgraphError) -> None:
        self.failure = Ending("error", error.message, error.hint)

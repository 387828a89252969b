"""Taking a task's claim for a person, so that no loop changes its work meanwhile."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import Git
from taskgraph_git.loop.claims import FileClaims, task_branches
from taskgraph_git.loop.store import Journals
from taskgraph_git.loop.work import Work
from taskgraph_git.review.hints import Hints
from taskgraph_git.tasks.claims import claimed_ids
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.project import Project

# A loop says that a task has ended before it has cleared its worktree away.
_SECONDS_TO_CLEAR_UP = 10
_POLL_SECONDS = 0.1


@dataclass
class Taken:
    """Its `work` is saved when the claim is let go."""

    work: Work


def refuse_agents(project: Project, command: str) -> None:
    if project.report:
        raise TaskgraphError(
            f"An agent of the loop cannot use `{command}`: that is a person's decision.",
            "Say in your answer what you would have them do.",
        )


def work_of(project: Project, task: Task) -> Work | None:
    return Journals(project).by_task(task.graph).get(task.top.id)


def is_held(project: Project, task: Task) -> bool:
    return task.top.id in claimed_ids(project, task.graph.tag)


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def refuse_if_busy(project: Project, task: Task) -> None:
    work, hints = work_of(project, task), Hints(project, task.graph)
    is_at_work = work is not None and work.claimed and not (work.hold or work.landed)
    if not wait_until(
        lambda: not is_held(project, task), 0 if is_at_work else _SECONDS_TO_CLEAR_UP
    ):
        raise TaskgraphError(
            f"Task {task.top.id} is being worked on.",
            f"Wait for that to end, or run `{hints.command('stop', task.top)}`.",
        )
    if (work := work_of(project, task)) and work.claimed:
        raise TaskgraphError(
            f"The run that had task {task.top.id} was cut off.",
            f"Let it carry on first: {hints.carry_on()}",
        )


@contextmanager
def taken(project: Project, task: Task) -> Iterator[Taken]:
    refuse_if_busy(project, task)
    work, tag = work_of(project, task), task.graph.tag
    claims = FileClaims(
        project, tag, task_branches(Git(project.root)) if work and work.branch else None
    )
    stored = project.read().locate(task.top.ref)
    work = claims.take(stored, lambda work, _: work) if stored else None
    if work is None:
        raise TaskgraphError(f"Task {task.top.id} has just changed.", "Run this again.")
    held = Taken(work)
    try:
        yield held
    finally:
        claims.release(held.work)

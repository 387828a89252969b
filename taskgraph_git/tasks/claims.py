"""Which tasks a running loop holds. A claim is a file lock, so it dies with its holder."""

import fcntl
from collections.abc import Callable
from pathlib import Path
from typing import IO

from taskgraph_git.tasks import edits, queries
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.people import ASSIGNEE, Person, assignee_of
from taskgraph_git.tasks.project import Project, file_name_for

# Gives the ids that cannot start for a reason that only git knows.
HeldBack = Callable[[Project, Graph], set[str]]


def try_lock(path: Path) -> IO[str] | None:
    """The open file, locked until it is closed; or None when another holder has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("a+")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def is_locked(path: Path) -> bool:
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def claims_folder(project: Project, tag: str) -> Path:
    return project.state_dir / "claims" / file_name_for(tag)


def claimed_ids(project: Project, tag: str) -> set[str]:
    """The top-level ids that live loops hold. Each claim file holds its task's id."""
    held: set[str] = set()
    for path in claims_folder(project, tag).glob("*"):
        try:
            if is_locked(path):
                held.add(path.read_text())
        except FileNotFoundError:
            continue  # Released just now.
    return held


def find_next(project: Project, tag: str | None, held_back: HeldBack) -> Task | None:
    graph = project.graph(tag)
    return queries.next_task(graph, claimed_ids(project, graph.tag) | held_back(project, graph))


def claim_next(
    project: Project, tag: str | None, user: Person | None, held_back: HeldBack
) -> Task | None:
    """The next task that is not someone else's, set in progress in the same locked write."""
    with project.editing_graph(tag) as graph:
        of_others = {
            task.id for task in graph.walk() if assignee_of(task) and not (user and user.has(task))
        }
        skip = of_others | claimed_ids(project, graph.tag) | held_back(project, graph)
        task = queries.next_task(graph, skip)
        if task:
            edits.set_status(task, "in-progress")
        if task and user and not assignee_of(task):
            edits.set_field(task, ASSIGNEE, user.email)
        return task

"""`retry` and `stop ID`. They start nothing: a loop acts on what they leave."""

from taskgraph_git.actions.taking import (
    is_held,
    refuse_agents,
    taken,
    wait_until,
    work_of,
)
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.loop.events import Event, Kind
from taskgraph_git.loop.lifecycle import advance
from taskgraph_git.loop.options import Mode
from taskgraph_git.review.hints import Hints
from taskgraph_git.spend.bands import Setup
from taskgraph_git.tasks import edits
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.project import Project
from taskgraph_git.tasks.running import Changes
from taskgraph_git.tasks.statuses import set_statuses

_SECONDS_TO_STOP = 20


def retry(project: Project, task: Task, text: str, model: str | None) -> None:
    """The text also becomes a note, which reaches other clones and the task's dependents."""
    refuse_agents(project, "retry")
    top, work = task.top, work_of(project, task)
    if top.status == "done" and not (work and work.has_branch and not work.landed):
        raise TaskgraphError(
            f"Task {top.id} is done.",
            f"To take its work back and have it done again: "
            f"{Hints(project, task.graph).command('undo', top)} -m TEXT",
        )
    with taken(project, task) as held:
        with project.editing_graph(task.graph.tag) as graph:
            _open_again(graph.get(task.id), held.work.unit, text)
        event = Event(Kind.RETRIED, text=text.strip(), setup=Setup(model))
        held.work = advance(held.work, event, Mode())


def _open_again(task: Task, claimed_subtask: str, text: str) -> None:
    top = task.top
    if text.strip():
        edits.add_note(task, text)
    for subtask in top.subtasks:
        was_set_aside = subtask.own_id == claimed_subtask and subtask.status == "blocked"
        if subtask is task or was_set_aside:
            edits.set_field(subtask, "status", "pending")
    has_begun = top.status == "in-progress" and any(s.status == "pending" for s in top.subtasks)
    if not has_begun:
        edits.set_field(top, "status", "pending")


def stop(project: Project, task: Task) -> bool:
    """Defer it, and interrupt its agent. False if its loop has not let go of it yet."""
    refuse_agents(project, "stop")
    work = work_of(project, task)
    if not (work and work.claimed and not work.landed and is_held(project, task)):
        raise TaskgraphError(
            f"Task {task.top.id} is not running.", "`taskgraph status` shows what is."
        )
    # In this order: once its agent has ended, the loop must know why.
    set_statuses(project, task.graph.tag, [task.top.id], "deferred")
    Changes(project.state_dir, work.name, work.prior).stop_file.touch()
    return wait_until(lambda: not is_held(project, task), _SECONDS_TO_STOP)

"""`retry`, `stop` and `discard`: a person's decisions that start no process."""

from typing import Annotated

import typer

from taskgraph_git.actions import discard as kept
from taskgraph_git.actions import steering
from taskgraph_git.actions.taking import refuse_agents
from taskgraph_git.cli.common import (
    IdArgument,
    JsonOption,
    ProjectOption,
    TagOption,
    YesOption,
    confirm,
    model_name,
    open_project,
    print_json,
)
from taskgraph_git.review.hints import Hints
from taskgraph_git.run.markers import markers
from taskgraph_git.tasks.project import Project
from taskgraph_git.ui.text import count, one_line


def retry(
    task_id: IdArgument,
    message: Annotated[
        str, typer.Option("--message", "-m", metavar="TEXT", help="Your answer, or a hint.")
    ] = "",
    model: Annotated[
        str | None, typer.Option("--model", metavar="NAME", help="The developer's model for it.")
    ] = None,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Open a task again, with an answer or a hint. The work that it has is kept."""
    opened = open_project(project)
    task = opened.graph(tag).get(task_id)
    steering.retry(opened, task, message, model_name(model))
    carry_on = Hints(opened, task.graph).unless_running(task)
    if as_json:
        print_json(id=task.id, status="pending", next=carry_on)
        return
    print(one_line(f"Task {task.id} is open again."))
    print(one_line(f"Next: {carry_on}") if carry_on else "The run that is going on takes it up.")


def stop(
    task_id: Annotated[
        str | None, typer.Argument(metavar="ID", help="Stop this task alone, at once.")
    ] = None,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Let the running tasks finish and land, then end the run. Or stop one task."""
    opened = open_project(project)
    if task_id is None:
        _stop_runs(opened, as_json)
        return
    task = opened.graph(tag).get(task_id).top
    has_stopped = steering.stop(opened, task)
    if as_json:
        print_json(id=task.id, status="deferred", stopped=has_stopped)
        return
    state = "is stopped" if has_stopped else "stops when its check or setup ends"
    print(one_line(f"Task {task.id} {state}. It is deferred, and its work is kept."))
    print(one_line(f"To go on with it: {Hints(opened, task.graph).command('retry', task)}"))


def _stop_runs(project: Project, as_json: bool) -> None:
    refuse_agents(project, "stop")
    live = [marker for marker in markers(project) if marker.is_live]
    for marker in live:
        marker.stop.touch()
    if as_json:
        print_json(stopping=[marker.run_id for marker in live])
    elif live:
        print("No new task will start. The run ends when those that are running have finished.")
    else:
        print("No run is going on.")


def discard(
    task_id: IdArgument,
    yes: YesOption = False,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Drop the branch that was kept for a task, and open the task again."""
    opened = open_project(project)
    found = kept.find(opened, task_id, tag)
    about = f"{found.work.branch}, with {count(kept.commits_on(opened, found.work), 'commit')}"
    if found.work.place.has_worktree:
        about += ", and for good any uncommitted files in its worktree"
    confirm(f"delete {about}", yes=yes)
    head = kept.discard(opened, found)
    if as_json:
        print_json(id=found.id, branch=found.work.branch, commit=head)
    else:
        print(
            f"Deleted {about}.\nTo get the commits back: git branch {found.work.branch} {head[:12]}"
        )

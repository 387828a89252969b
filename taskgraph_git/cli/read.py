"""Commands that only look at tasks, and `next`."""

import sys
from collections import Counter
from typing import Annotated

import typer

from taskgraph_git.cli.common import (
    IdArgument,
    JsonOption,
    ProjectOption,
    TagOption,
    open_project,
    print_json,
    split_list,
)
from taskgraph_git.tasks import fields, queries, running
from taskgraph_git.tasks.claims import claim_next, find_next
from taskgraph_git.tasks.clashes import open_records
from taskgraph_git.tasks.export import task_json
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.project import Project
from taskgraph_git.tasks.receipts import spend_of
from taskgraph_git.tasks.scores import Scores
from taskgraph_git.ui import task_views
from taskgraph_git.ui.text import count, diff_style, one_line, paint, safe
lazy from taskgraph_git.git.command import Git
lazy from taskgraph_git.git.task_commits import commits_of
lazy from taskgraph_git.git.unlanded import done_but_unlanded, held_back
lazy from taskgraph_git.git.user import current_user, require_user
lazy from taskgraph_git.review.needs import Need, Needs
lazy from taskgraph_git.review.patches import patch_of
lazy from taskgraph_git.tasks.shape import blockers_of, shape_of
lazy from taskgraph_git.ui import graph_views


def _graph_with_warning(project: Project, tag: str | None) -> Graph:
    """A clash on the tag or on the file has no task beside which it could be shown."""
    file = project.view()
    current = file.graph(project.current_tag(file, tag))
    if records := open_records(current.raw) or open_records(file.value):
        field = one_line(str(records[0]["field"]))
        print(f"Note: unsettled clash in {field}: run `taskgraph resolve`.", file=sys.stderr)
    return current


def list_tasks(
    status: Annotated[
        list[str] | None, typer.Option("--status", "-s", help="Only these, such as pending,review.")
    ] = None,
    ready: Annotated[bool, typer.Option("--ready", help="Only tasks that can start now.")] = False,
    mine: Annotated[bool, typer.Option("--mine", help="Only tasks assigned to you.")] = False,
    subtasks: Annotated[
        bool, typer.Option("--subtasks", "--with-subtasks", help="Show subtasks too.")
    ] = False,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the tasks."""
    opened = open_project(project)
    wanted = {fields.parse_status(word) for word in split_list(status)}
    current = _graph_with_warning(opened, tag)
    tasks = [task for task in current.tasks if not wanted or task.status in wanted]
    if ready:
        waiting = held_back(opened, current)
        tasks = [task for task in tasks if queries.is_ready(task) and task.id not in waiting]
    if mine:
        user = require_user(opened.root)
        tasks = [task for task in tasks if any(map(user.has, (task, *task.subtasks)))]
    if as_json:
        scores = Scores(opened, current)
        print_json(tag=current.tag, tasks=[task_json(task, scores) for task in tasks])
    else:
        print(task_views.listing(current, tasks, with_subtasks=subtasks))


def show(
    task_id: IdArgument,
    diff: Annotated[bool, typer.Option("--diff", help="Print its change, landed or not.")] = False,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a task, with what it has cost and its commits."""
    opened = open_project(project)
    task = _graph_with_warning(opened, tag).get(task_id)
    if diff:
        _show_diff(opened, task, as_json)
        return
    scores = Scores(opened, task.graph)
    commits = []
    if opened.checkout and (task.status != "pending" or spend_of(task.raw)):
        commits = commits_of(Git(opened.root), task)
    if as_json:
        listed = [commit._asdict() for commit in commits]
        print_json(found=True, task=task_json(task, scores), commits=listed)
    else:
        print(task_views.details(task, scores, commits))


def _show_diff(project: Project, task: Task, as_json: bool) -> None:
    patch = patch_of(project, task)
    if as_json:
        print_json(found=True, id=task.top.id, diff=patch)
    elif patch:
        print("\n".join(paint(line, diff_style(line)) for line in safe(patch).split("\n")), end="")
    else:
        print(one_line(f"No commit holds a change of task {task.top.id}."), file=sys.stderr)


def next_task(
    claim: Annotated[
        bool, typer.Option("--claim", help="Set it in progress, and assign it to you.")
    ] = False,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the best task to start now."""
    opened = open_project(project)
    if claim:
        task = claim_next(opened, tag, current_user(opened.root), held_back)
    else:
        task = find_next(opened, tag, held_back)
    if as_json:
        data = task_json(task, Scores(opened, task.graph)) if task else None
        print_json(found=task is not None, task=data)
    elif task:
        print(task_views.details(task, Scores(opened, task.graph)))
    else:
        print(task_views.nothing_ready(opened.graph(tag)))


def graph(
    everything: Annotated[bool, typer.Option("--all", help="Include finished tasks.")] = False,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print a Mermaid chart.")] = False,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show which tasks can run side by side, and the critical path."""
    opened = open_project(project)
    current = opened.graph(tag)
    tasks = [task for task in current.tasks if everything or not task.finished]
    shape = shape_of(tasks, Scores(opened, current))
    if as_json:
        nodes = [
            {"id": t.id, "title": t.title, "status": t.status, "dependencies": t.dependencies}
            for t in tasks
        ]
        print_json(
            tasks=nodes, levels=shape.levels, width=shape.width, criticalPath=shape.critical_path
        )
    else:
        print(graph_views.mermaid(tasks) if mermaid else graph_views.steps(current, shape))


def why(
    task_id: IdArgument,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Explain why a task can or cannot start."""
    opened = open_project(project)
    task = opened.graph(tag).get(task_id)
    unlanded = done_but_unlanded(opened, task.graph)
    blockers = blockers_of(task, unlanded)
    concerned = [task, *filter(None, (task.graph.find(blocker.id) for blocker in blockers))]
    needs = _needs_among(opened, concerned)
    if as_json:
        own = needs.get(task.top.id)
        print_json(
            id=task.id,
            status=task.status,
            ready=queries.is_ready(task) and not blockers,
            needs=own.cause if own else "",
            next=own.steps if own else [],
            waitingOn=[blocker._asdict() for blocker in blockers],
            unblocks=[other.id for other in queries.dependents_of(task)],
        )
    else:
        print(graph_views.why(task, blockers, needs))


def _needs_among(project: Project, tasks: list[Task]) -> dict[str, Need]:
    is_untouched = all(task.status == "pending" for task in tasks)
    if is_untouched and not any(running.journals(project.state_dir)):
        return {}  # This spares the usual case a slow import.
    needs = Needs(project, tasks[0].graph)
    return {task.top.id: need for task in tasks if (need := needs.of(task.top))}


def tags(project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """List the tags: separate task lists in one file."""
    opened = open_project(project)
    file = opened.view()
    current = opened.current_tag(file)
    statuses = {tag: Counter(task.status for task in file.graph(tag).tasks) for tag in file.tags}
    if as_json:
        rows = [
            {"name": tag, "current": tag == current, "tasks": seen.total(), "done": seen["done"]}
            for tag, seen in statuses.items()
        ]
        return print_json(current=current, tags=rows)
    columns = max(map(len, statuses), default=0)
    for tag, seen in statuses.items():
        summary = f"{count(seen.total(), 'task')}, {seen['done']} done"
        print(f"{'*' if tag == current else ' '} {one_line(tag):{columns}}  {summary}")
    return None

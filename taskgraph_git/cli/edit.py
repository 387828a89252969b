"""Commands that change tasks."""

import sys
from typing import Annotated, Any

import typer

from taskgraph_git.cli.common import (
    BudgetOption,
    IdArgument,
    JsonOption,
    PlannerModelOption,
    ProjectOption,
    TagOption,
    TrustOption,
    open_project,
    print_json,
    split_list,
)
from taskgraph_git.errors import UsageError
from taskgraph_git.git.unlanded import unlanded_notices
from taskgraph_git.tasks import edits, fields
from taskgraph_git.tasks.export import task_json
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.own_task import as_meant
from taskgraph_git.tasks.people import ASSIGNEE
from taskgraph_git.tasks.receipts import spend_of
from taskgraph_git.tasks.scores import Scores, report_path
from taskgraph_git.tasks.statuses import set_statuses
from taskgraph_git.ui.text import one_line, safe, spend_line, status_label
lazy from taskgraph_git.cli.plan import PlanFlags, add_planned_task
lazy from taskgraph_git.git.user import require_user

Title = Annotated[str | None, typer.Option("--title", help="One line that names the work.")]
Description = Annotated[str | None, typer.Option("--description", help="What is wanted, and why.")]
Details = Annotated[str | None, typer.Option("--details", help="How to go about it.")]
TestStrategy = Annotated[
    str | None, typer.Option("--test-strategy", help="How to tell that it works.")
]
Priority = Annotated[str | None, typer.Option("--priority", help="critical, high, medium or low.")]
Complexity = Annotated[
    int | None, typer.Option("--complexity", min=1, max=10, help="Picks the model and effort.")
]
DependsOn = Annotated[
    list[str] | None,
    typer.Option("--depends-on", "--dependencies", metavar="IDS", help="Ids, such as 1,2."),
]


def _given(
    title: str | None,
    description: str | None,
    details: str | None,
    test_strategy: str | None,
    priority: str | None = None,
    complexity: int | None = None,
) -> dict[str, Any]:
    if title is not None and not title.strip():
        raise UsageError("The title is empty.", "Give one line that names the work.")
    values = {
        "title": title,
        "description": description,
        "details": details,
        "testStrategy": test_strategy,
        "priority": None if priority is None else fields.parse_priority(priority),
        "complexity": complexity,
    }
    return {field: value for field, value in values.items() if value is not None}


def _confirm(task: Task, verb: str, as_json: bool) -> None:
    if as_json:
        print_json(task=task_json(task))
    else:
        print(one_line(f"{verb} {task.id}: {task.title}"))


def add_task(
    title: Title = None,
    description: Description = None,
    details: Details = None,
    test_strategy: TestStrategy = None,
    priority: Priority = None,
    complexity: Complexity = None,
    depends_on: DependsOn = None,
    prompt: Annotated[
        str | None, typer.Option("--prompt", help="Have the model write the task from this.")
    ] = None,
    model: PlannerModelOption = None,
    budget: BudgetOption = None,
    trust: TrustOption = False,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add a task. A --tag that does not exist yet is created."""
    values = _given(title, description, details, test_strategy, priority, complexity)
    if prompt is not None:
        flags = PlanFlags(model, budget, trust, tag, project, as_json)
        add_planned_task(prompt, values, split_list(depends_on), flags)
        return
    opened = open_project(project)
    with opened.editing_graph(tag, create=True) as graph:
        task = edits.add_task(graph, values, split_list(depends_on))
    _confirm(task, "Added task", as_json)
    if opened.report and not as_json:
        print("It is deferred until a person has looked at it.")


def add_subtask(
    parent: Annotated[str | None, typer.Argument(metavar="PARENT", help="The task's id.")] = None,
    title: Title = None,
    description: Description = None,
    details: Details = None,
    test_strategy: TestStrategy = None,
    depends_on: DependsOn = None,
    parent_option: Annotated[str | None, typer.Option("--parent", help="Same as PARENT.")] = None,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add a subtask to a task."""
    parent_id = parent or parent_option
    if not parent_id:
        raise UsageError("Name the parent task.", 'Like this: taskgraph add-subtask 3 --title "…"')
    values = _given(title, description, details, test_strategy)
    with open_project(project).editing_graph(tag) as graph:
        task = edits.add_subtask(graph.get(parent_id), values, split_list(depends_on))
    _confirm(task, "Added subtask", as_json)


def edit(
    task_id: IdArgument,
    title: Title = None,
    description: Description = None,
    details: Details = None,
    test_strategy: TestStrategy = None,
    priority: Priority = None,
    complexity: Complexity = None,
    assignee: Annotated[
        str | None,
        typer.Option("--assignee", metavar="WHO", help='An email address, a name, me, or "".'),
    ] = None,
    promote: Annotated[bool, typer.Option("--promote", help="Make a subtask a task.")] = False,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Change a task's fields."""
    values = _given(title, description, details, test_strategy, priority, complexity)
    if not values and not promote and assignee is None:
        raise UsageError("Nothing to change.", "Give a field, such as --title or --priority.")
    opened = open_project(project)
    if assignee is not None:
        is_me = assignee.strip().lower() == "me"
        values[ASSIGNEE] = require_user(opened.root).email if is_me else assignee.strip()
    with opened.editing_graph(tag) as graph:
        task = edits.promote(graph.get(task_id)) if promote else graph.get(task_id)
        edits.set_fields(task, values)
    if complexity and (score := Scores(opened, graph).of(task)) not in (None, complexity):
        report = opened.shown(report_path(opened, graph.tag))
        print(f"Note: the score of {score} in {report} wins over this one.", file=sys.stderr)
    _confirm(task, f"Promoted {task_id} to task" if promote else "Updated", as_json)


def remove_task(
    task_id: IdArgument,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
    _yes: Annotated[bool, typer.Option("--yes", "-y", hidden=True)] = False,
) -> None:
    """Remove a task or subtask, and every reference to it. Its id is not used again."""
    with open_project(project).editing_graph(tag) as graph:
        task = graph.get(task_id)
        removed = task_json(task)
        referring = edits.remove_tasks(graph, [task])
    if as_json:
        return print_json(task=removed, updated=referring)
    _confirm(task, "Removed", as_json)
    if referring:
        print(one_line(f"No longer waiting for it: {', '.join(referring)}"))
    if spend := spend_of(task.raw):
        print(f"Its spend ({spend_line(spend)}) stays in `taskgraph usage`.")
    return None


def depend(
    task_id: IdArgument,
    targets: Annotated[
        list[str] | None, typer.Argument(metavar="ON...", help="What it must wait for.")
    ] = None,
    on: Annotated[list[str] | None, typer.Option("--on", help="Same as ON.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Stop waiting for them.")] = False,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a task wait for others. A cycle is refused."""
    typed_ids = split_list([*(targets or ()), *(on or ())])
    if not typed_ids:
        raise UsageError("Name what it waits for.", "Like this: taskgraph depend 3 1 2")
    with open_project(project).editing_graph(tag) as graph:
        task = graph.get(task_id)
        for typed in typed_ids:
            meant = task.meaning_of(typed)
            if remove:
                edits.remove_dependency(task, meant)
            else:
                edits.add_dependency(task, graph.get(meant))
    if as_json:
        print_json(task=task_json(task))
    else:
        print(one_line(f"{task.id} depends on {', '.join(task.dependencies) or 'nothing'}"))


def note(
    task_id: IdArgument,
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="The note.")],
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Append a dated note to a task's details."""
    opened = open_project(project)
    with opened.editing_graph(tag) as graph:
        task = graph.get(as_meant(graph, task_id))
        edits.add_note(task, " ".join(text), by_agent=opened.report is not None)
    _confirm(task, "Noted on", as_json)


def set_status(
    task_ids: Annotated[
        str | None, typer.Argument(metavar="ID", help="One id, or several like 1,2.")
    ] = None,
    status: Annotated[
        str | None, typer.Argument(metavar="STATUS", help=", ".join(fields.STATUSES))
    ] = None,
    id_option: Annotated[str | None, typer.Option("--id", help="Same as ID.")] = None,
    status_option: Annotated[str | None, typer.Option("--status", help="Same as STATUS.")] = None,
    no_changes: Annotated[
        str | None,
        typer.Option("--no-changes", metavar="REASON", help="Why it is done with nothing changed."),
    ] = None,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Set the status of tasks or subtasks."""
    words = [word for word in (id_option, task_ids, status, status_option) if word]
    if len(words) != 2 or not split_list(words[:1]):
        raise UsageError("Give an id and a status.", "Like this: taskgraph set-status 3 done")
    wanted = fields.parse_status(words[1])
    opened = open_project(project)
    tasks, parents = set_statuses(opened, tag, split_list(words[:1]), wanted, no_changes)
    changed = [*tasks, *parents]
    for notice in unlanded_notices(opened, changed):
        print(f"Note: {safe(notice)}", file=sys.stderr)
    if as_json:
        return print_json(task=task_json(tasks[0]), tasks=[task_json(task) for task in changed])
    for task in changed:
        print(f"{status_label(task.status)}  {one_line(f'{task.id} {task.title}')}")
    if wanted == "done" and any(task.status == "review" for task in changed):
        print("Ready to land. The loop marks it done once it is merged.")
    return None

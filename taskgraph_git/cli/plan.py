"""The commands that ask the model to write or score tasks."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from taskgraph_git.agent.invoke import Agents, refuse_if_called_by_an_agent
from taskgraph_git.cli.common import (
    BudgetOption,
    IdArgument,
    JsonOption,
    PlannerModelOption,
    ProjectOption,
    TagOption,
    TrustOption,
    amount_or,
    model_name,
    open_project,
    print_json,
    split_list,
)
from taskgraph_git.cli.flags import with_flags
from taskgraph_git.cli.running import require_trust, watch
from taskgraph_git.config import load_settings
from taskgraph_git.errors import TaskgraphError, UsageError
from taskgraph_git.plan import scoring, writing
from taskgraph_git.plan.planner import Planner
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.export import task_json
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.project import Project
from taskgraph_git.tasks.scores import Scores, report_path
from taskgraph_git.tasks.shape import shape_of
from taskgraph_git.ui.graph_views import shape_summary
from taskgraph_git.ui.run_words import run_cost
from taskgraph_git.ui.summary import run_json
from taskgraph_git.ui.text import count, table

NumTasksOption = Annotated[
    int | None, typer.Option("--num-tasks", min=1, max=200, help="Default: as many as it needs.")
]
Change = Annotated[str, typer.Option("--prompt", help="What is to change.")]
Advice = Annotated[str | None, typer.Option("--prompt", help="How to go about it.")]


@dataclass
class PlanFlags:
    model: PlannerModelOption = None
    budget: BudgetOption = None
    trust: TrustOption = False
    tag: TagOption = None
    project: ProjectOption = None
    as_json: JsonOption = False


def _plan[Result](
    name: str, flags: PlanFlags, work: Callable[[Planner], Result]
) -> tuple[Planner, Result]:
    project = open_project(flags.project)
    settings, model = load_settings(project), model_name(flags.model)
    budget = amount_or(settings.planning_budget, flags.budget, "--max-budget-usd")
    tag = project.current_tag(project.read(), flags.tag)
    refuse_if_called_by_an_agent(project)
    require_trust(project, settings, given=flags.trust, read_only=True)
    agents = Agents(Run(project, tag, settings, budget=budget))
    planner, results = Planner(agents, model), []
    error = watch(agents, name, lambda _: results.append(work(planner)), as_json=flags.as_json)
    if error:
        raise KeyboardInterrupt if planner.run.interrupted.is_set() else error
    return planner, results[0]


def _show(planner: Planner, verb: str, tasks: list[Task], flags: PlanFlags, more: str = "") -> None:
    view = planner.run.view
    if flags.as_json:
        listed = [task_json(task) for task in tasks]
        only = {"task": listed[0]} if len(listed) == 1 else {}
        print_json(tasks=listed, **only, run=view.id, total=run_json(view)["total"])
    else:
        rows = [
            [task.id, task.title, task.text("complexity"), ", ".join(task.dependencies)[:24]]
            for task in tasks
        ]
        print(f"\n{table(['Task', 'Title', 'Score', 'After'], rows, '<*><')}\n" if rows else "")
        noun = "subtask" if tasks and tasks[0].parent else "task"
        print(f"{verb} {count(len(tasks), noun)} for {run_cost(view)}.\n{more}".strip())
    if planner.clashes:
        raise TaskgraphError(
            "Someone changed the same fields meanwhile. Both versions are kept as a clash.",
            "Choose with `taskgraph resolve`: --theirs is the model's.",
        )


def _wanted(prompt: str) -> str:
    if not prompt.strip():
        raise UsageError("--prompt is empty.", "Say what you want in a sentence or two.")
    return prompt


def shape_line(project: Project, tag: str) -> str:
    graph = project.graph(tag)
    return shape_summary(
        shape_of([t for t in graph.tasks if not t.finished], Scores(project, graph))
    )


@with_flags
def parse_prd(
    flags: PlanFlags,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The PRD, as text or Markdown.")],
    num_tasks: NumTasksOption = None,
    append: Annotated[bool, typer.Option("--append", help="Add to the tasks there are.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the tasks there are.")] = False,
) -> None:
    """Turn a PRD into a graph of scored tasks."""
    planner, tasks = _plan(
        "parse-prd",
        flags,
        lambda p: writing.parse_prd(p, file, number=num_tasks, append=append, force=force),
    )
    shape = shape_line(planner.run.project, planner.run.tag)
    _show(planner, "Planned", tasks, flags, f"{shape}\nNext: taskgraph loop --parallel --merge")


def add_planned_task(prompt: str, given: Json, depends_on: list[str], flags: PlanFlags) -> None:
    request = _wanted(prompt)
    planner, tasks = _plan(
        "add-task", flags, lambda p: writing.add_task(p, request, given, depends_on)
    )
    _show(planner, "Added", tasks, flags)


@with_flags
def expand(
    flags: PlanFlags,
    task_ids: Annotated[list[str] | None, typer.Argument(metavar="ID", help="Tasks.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Every pending task that has no subtasks.")
    ] = False,
    number: Annotated[
        int | None, typer.Option("--num", min=1, max=30, help="Default: as the report advises.")
    ] = None,
    prompt: Advice = None,
) -> None:
    """Split tasks into subtasks, several at once."""
    if everything == bool(task_ids):
        raise UsageError("Give an id, or --all.", "Like this: taskgraph expand 3")

    def work(planner: Planner) -> list[Task]:
        named = dict.fromkeys(map(planner.graph.get, split_list(task_ids)))
        return writing.expand(planner, [*named] or writing.expandable(planner), number, prompt)

    planner, subtasks = _plan("expand", flags, work)
    _show(planner, "Added", subtasks, flags)


@with_flags
def update_task(flags: PlanFlags, task_id: IdArgument, prompt: Change) -> None:
    """Rewrite one task."""
    request = _wanted(prompt)
    planner, tasks = _plan(
        "update-task", flags, lambda p: writing.rewrite(p, [p.graph.get(task_id)], request)
    )
    _show(planner, "Rewrote", tasks, flags)


@with_flags
def update(
    flags: PlanFlags,
    first: Annotated[str, typer.Option("--from", metavar="ID", help="The first task to look at.")],
    prompt: Change,
) -> None:
    """Rewrite the open tasks from one id on, after a change of plan."""
    request = _wanted(prompt)
    planner, tasks = _plan(
        "update", flags, lambda p: writing.rewrite(p, writing.tasks_from(p.graph, first), request)
    )
    _show(planner, "Rewrote", tasks, flags)


@with_flags
def scope(
    flags: PlanFlags,
    task_id: IdArgument,
    up: Annotated[bool, typer.Option("--up", help="Make it more thorough.")] = False,
    down: Annotated[bool, typer.Option("--down", help="Cut it to what it needs.")] = False,
    prompt: Advice = None,
) -> None:
    """Make a task larger or smaller, and score it again."""
    if up == down:
        raise UsageError("Give --up or --down.", f"Like this: taskgraph scope {task_id} --down")
    direction = "up" if up else "down"
    planner, tasks = _plan(
        "scope", flags, lambda p: writing.rewrite(p, [p.graph.get(task_id)], prompt, direction)
    )
    _show(planner, "Rewrote", tasks, flags)


@with_flags
def analyze_complexity(
    flags: PlanFlags,
    task_ids: Annotated[
        list[str] | None, typer.Option("--id", metavar="IDS", help="Default: every open task.")
    ] = None,
) -> None:
    """Score the tasks, and write the complexity report."""

    def work(planner: Planner) -> list[Json]:
        named = dict.fromkeys(planner.graph.get(typed).top for typed in split_list(task_ids))
        return scoring.analyze(
            planner, [*named] or [t for t in planner.graph.tasks if not t.finished]
        )

    planner, entries = _plan("analyze-complexity", flags, work)
    project, view = planner.run.project, planner.run.view
    path = project.shown(report_path(project, planner.run.tag))
    if flags.as_json:
        print_json(report=path, complexityAnalysis=entries, total=run_json(view)["total"])
    elif entries:
        keys = ("taskId", "taskTitle", "complexityScore", "recommendedSubtasks")
        rows = [[str(entry[key]) for key in keys] for entry in entries]
        print(f"\n{table(['Task', 'Title', 'Score', 'Subtasks'], rows, '<*>>')}\n")
        print(f"Scored {count(len(rows), 'task')} for {run_cost(view)}. The reasons are in\n{path}")
    else:
        print("There is no open task to score.")

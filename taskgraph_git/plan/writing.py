"""Writing and rewriting tasks with the model."""

from collections.abc import Sequence
from pathlib import Path

from taskgraph_git.errors import TaskgraphError, UsageError
from taskgraph_git.plan import answers
from taskgraph_git.plan.planner import Planner
from taskgraph_git.plan.scoring import rescore_in_report
from taskgraph_git.tasks import disk, edits, fields, ids, marks
from taskgraph_git.tasks.export import task_for_prompt, task_in_brief
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.marks import PLANNED_FROM, prd_checksum
from taskgraph_git.tasks.scores import Scores


def _planned(graph: Graph) -> Json:
    planned: Json = {}
    for raw in (*(task.raw for task in graph.tasks), graph.raw):
        if isinstance(found := fields.metadata_of(raw).get(PLANNED_FROM), dict):
            planned |= found
    return planned if graph.tasks else {}


def _name_of(planner: Planner, prd: Path) -> str:
    """Its path in the project. A path outside it would say something about this machine."""
    path, root = prd.resolve(), planner.run.project.root
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else prd.name


def plan_state(planner: Planner, prd: Path) -> str:
    """Whether this PRD is "new", "planned", or "changed" since it was planned."""
    planned = _planned(planner.graph)
    if prd_checksum(disk.read_document(prd)) in planned.values():
        return "planned"
    was_renamed = planned and not any(
        (planner.run.project.root / name).exists() for name in planned
    )
    return "changed" if was_renamed or _name_of(planner, prd) in planned else "new"


def _context(graph: Graph) -> Json:
    return {
        "existing_tasks": [task_in_brief(task) for task in graph.tasks],
        "first_id": str(edits.next_task_id(graph)),
    }


def parse_prd(
    planner: Planner, prd: Path, *, number: int | None, append: bool, force: bool
) -> list[Task]:
    text, name, old = disk.read_document(prd), _name_of(planner, prd), planner.graph
    if append and force:
        raise UsageError("--append and --force contradict each other.", "Choose one.")
    if old.tasks and not (append or force):
        raise TaskgraphError(
            f'The tag "{old.tag}" already has tasks. Nothing was changed.',
            "Add to them with --append, replace them with --force, or use another --tag.",
        )

    def edit(graph: Graph, answer: Json) -> list[Task]:
        planned = {} if force else _planned(graph)
        if force:
            edits.remove_all_tasks(graph)
        tasks = answers.add_tasks(graph, answer["tasks"])
        source = {name: prd_checksum(text)}
        fields.own_metadata(graph.edit())[PLANNED_FROM] = planned | source
        for task in tasks:
            fields.own_metadata(task.edit())[PLANNED_FROM] = dict(source)
        return tasks

    data = {"prd": text, **_context(old), "number_of_tasks": number}
    return planner.change(
        "parse-prd", "new-tasks", data | ({"existing_tasks": []} if force else {}), edit
    )


def add_task(planner: Planner, request: str, given: Json, depends_on: Sequence[str]) -> list[Task]:
    """`given` and `depends_on` are the user's own, and win over the model's."""
    required = [planner.graph.get(typed).id for typed in depends_on]

    def edit(graph: Graph, answer: Json) -> list[Task]:
        if len(answer["tasks"]) != 1:
            raise TaskgraphError("Exactly one task is wanted.")
        (task,) = answers.add_tasks(graph, [answer["tasks"][0] | given])
        for task_id in required:
            edits.add_dependency(task, graph.get(task_id))
        return [task]

    data = {"request": request, **_context(planner.graph)}
    return planner.change("add-task", "new-tasks", data, edit)


def expandable(planner: Planner) -> list[Task]:
    """Pending tasks without subtasks, except those that the report says need none."""
    advice = Scores(planner.run.project, planner.graph).entries
    return [
        task
        for task in planner.graph.tasks
        if task.status == "pending" and not task.subtasks
        if advice.get(task.id, {}).get("recommendedSubtasks") != 0
    ]


def expand(
    planner: Planner, tasks: Sequence[Task], number: int | None, request: str | None
) -> list[Task]:
    """The new subtasks of all of them."""
    for task in tasks:
        if task.parent or task.finished:
            raise TaskgraphError(
                f"{task.id} is {'a subtask' if task.parent else task.status}, and cannot be split.",
                "Choose an open task.",
            )
    added = planner.for_each(tasks, lambda task: _expand_one(planner, task, number, request))
    return [subtask for subtasks in added for subtask in subtasks]


def _expand_one(
    planner: Planner, task: Task, number: int | None, request: str | None
) -> list[Task]:
    advice = Scores(planner.run.project, planner.graph).entries.get(task.id, {})
    taken = marks.highest_ever(task)
    data = {
        "task": task_for_prompt(task),
        "first_id": str(taken + 1),
        "number_of_subtasks": number or advice.get("recommendedSubtasks"),
        "request": request or advice.get("expansionPrompt"),
    }

    def edit(graph: Graph, answer: Json) -> list[Task]:
        return answers.add_subtasks(graph.get(task.id), answer["subtasks"])

    return planner.change("expand", "new-subtasks", data, edit, task.id)


def tasks_from(graph: Graph, typed_id: str) -> list[Task]:
    first = ids.sort_key(graph.get(typed_id).top.id)
    return [task for task in graph.tasks if ids.sort_key(task.id) >= first and not task.finished]


def rewrite(
    planner: Planner, tasks: list[Task], request: str | None, direction: str = ""
) -> list[Task]:
    """With a `direction`, "up" or "down", the one task changes scope and is scored again."""
    if not tasks or tasks[0].finished:
        raise TaskgraphError(
            "Finished tasks are not rewritten.",
            "Reopen one with `taskgraph set-status ID pending`.",
        )
    if direction and tasks[0].parent:
        raise TaskgraphError(
            f"{tasks[0].id} is a subtask, and has no score.",
            f"Scope task {tasks[0].top.id}, or use `taskgraph update-task`.",
        )
    scored: list[Task] = []

    def edit(graph: Graph, answer: Json) -> list[Task]:
        entries = answer["tasks"]
        if direction and not (len(entries) == 1 and "complexity" in entries[0]):
            raise TaskgraphError("The one task is wanted, with a complexity score.")
        changed = answers.rewrite_tasks(graph, entries, [task.id for task in tasks])
        scored[:] = [t for t, e in zip(changed, entries, strict=True) if "complexity" in e]
        return changed

    data = {
        "direction": direction,
        "request": request,
        "tasks": [task_for_prompt(task) for task in tasks],
        "existing_tasks": [task_in_brief(task) for task in planner.graph.tasks],
    }
    only = tasks[0].id if len(tasks) == 1 else ""
    changed = planner.change("scope" if direction else "update", "changed-tasks", data, edit, only)
    rescore_in_report(planner, scored)
    return changed

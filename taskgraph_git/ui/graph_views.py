"""Dependencies as text."""

import re
from collections.abc import Mapping

from taskgraph_git.tasks import queries
from taskgraph_git.tasks.clashes import clashing_fields
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.shape import Blocker, Shape
from taskgraph_git.ui.task_views import task_row
from taskgraph_git.ui.text import count, fit, one_line, paint, wrapped, wrapped_cause
lazy from taskgraph_git.review.needs import Need

_MOST_INDENT = 8
_LONGEST_PATH_SHOWN = 40


def steps(graph: Graph, shape: Shape) -> str:
    if not shape.levels:
        return "No open tasks. `taskgraph graph --all` includes finished ones."
    lines = []
    critical = set(shape.critical_path)
    for number, level in enumerate(shape.levels, 1):
        lines.append(paint(f"Step {number}", "bold"))
        for task in map(graph.get, level):
            after = fit(f"← {', '.join(task.dependencies)}", 18).rstrip()
            indent = "* " if task.id in critical else "  "
            lines.append(task_row(task, indent, after if task.dependencies else ""))
    lines += ["", shape_summary(shape)]
    for cycle in shape.cycles:
        warning = f"Cycle, so these can never start: {' → '.join([*cycle, cycle[0]])}"
        lines.append(paint(wrapped(warning), "red"))
    return "\n".join(lines)


def shape_summary(shape: Shape) -> str:
    path = shape.critical_path
    if len(path) > _LONGEST_PATH_SHOWN:
        path = [*path[:5], "…", *path[-5:]]
    return wrapped(
        f"{count(len(shape.levels), 'step')} deep, {count(shape.width, 'task')} wide. "
        f"Critical path: {' → '.join(path)}"
    )


def mermaid(tasks: list[Task]) -> str:
    nodes = {task.id: f"t{index}" for index, task in enumerate(tasks)}
    lines = ["flowchart LR"]
    for task in tasks:
        name = one_line(f"{task.id}: {task.title}")
        label = re.sub(r"[^\w .,:/()-]", lambda match: f"#{ord(match[0])};", name)
        lines.append(f'  {nodes[task.id]}["{label}"]')
        lines += [f"  {nodes[d]} --> {nodes[task.id]}" for d in task.dependencies if d in nodes]
    return "\n".join(lines)


def why(task: Task, blockers: list[Blocker], needs: Mapping[str, Need]) -> str:
    """`needs` has those of the task and its blockers that wait for a person."""
    lines = [task_row(task)]
    if own := needs.get(task.top.id):
        lines.append(_need_text(own, ""))
    if blockers or not own:
        lines.append(wrapped(_verdict(task, blockers)))
    for blocker in [] if task.finished else blockers:
        indent = "  " * min(blocker.depth + 1, _MOST_INDENT)
        found = task.graph.find(blocker.id)
        if found is None:
            lines.append(paint(one_line(f"{indent}? {blocker.id} does not exist"), "red"))
        elif found is task:
            lines.append(paint(one_line(f"{indent}↺ {task.id} again: this is a cycle"), "red"))
        else:
            lines.append(task_row(found, indent, "ready" if queries.is_ready(found) else ""))
            if found.top is not task.top and (need := needs.get(found.top.id)):
                lines.append(_need_text(need, f"{indent}  "))
    if waiting := [other.id for other in queries.dependents_of(task) if not other.finished]:
        lines.append(wrapped(f"Depending on it: {', '.join(waiting)}"))
    return "\n".join(lines)


def _need_text(need: Need, indent: str) -> str:
    cause = wrapped_cause(f"It needs you: {need.cause}", indent)
    return f"{cause}\n{indent}Next: {one_line(need.steps[0])}"


def _verdict(task: Task, blockers: list[Blocker]) -> str:
    if task.finished:
        return "It is finished."
    if clashing_fields(task.top):
        return f"It has an unsettled clash. Run `taskgraph resolve {task.top.id}`."
    if any(blocker.status in ("missing", "cycle") for blocker in blockers):
        return "It cannot start until a broken link goes (`taskgraph depend ID ON --remove`):"
    if blockers:
        return "It waits for:"
    if task.status != "pending":
        return (
            f"Its status is {task.status}, so it is not handed out. "
            f"`taskgraph set-status {task.id} pending` changes that."
        )
    if task.parent and not queries.is_ready(task):
        return f"It is handed out once its parent, {task.parent.id}, is in progress."
    return "It is ready to start."

"""Tasks as text: the list, and one task in full."""

from collections import Counter
from collections.abc import Sequence

from taskgraph_git.tasks import fields, queries
from taskgraph_git.tasks.clashes import clashing_fields
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.money import dollars
from taskgraph_git.tasks.people import assignee_of
from taskgraph_git.tasks.receipts import has_unreadable_spend, spend_of
from taskgraph_git.tasks.scores import Scores
from taskgraph_git.ui.text import (
    count,
    fit,
    one_line,
    paint,
    spend_line,
    status_label,
    width,
    wrapped,
)

_SECTIONS = {"description": "", "details": "Details", "testStrategy": "Test strategy"}
_PRIORITY_STYLES = {"critical": "red", "high": "yellow", "low": "dim"}
_STATUS_COLUMNS = len("in-progress")
_REMARK_COLUMNS = 15


def listing(graph: Graph, tasks: list[Task], *, with_subtasks: bool) -> str:
    if not graph.raw["tasks"]:
        return (
            'No tasks yet. Add one with `taskgraph add-task --title "…"`, or plan from a PRD\n'
            + ("with `taskgraph parse-prd FILE`.")
        )
    shown = [t for task in tasks for t in (task, *task.subtasks)] if with_subtasks else tasks
    id_columns = min(max((len(task.id) for task in shown), default=1), 24)
    priority_columns = 8 if any(task.priority == "critical" for task in tasks) else 6
    taken = id_columns + priority_columns + _STATUS_COLUMNS + _REMARK_COLUMNS + 8
    title_columns = max(min(width(), 120) - taken, 12)
    statuses = Counter(task.status for task in graph.tasks)
    clashing = [task.id for task in graph.tasks if clashing_fields(task)]
    labels: dict[tuple[str, str], str] = {}
    lines = []
    for task in shown:
        key = (task.status, "" if task.parent else task.priority)
        if key not in labels:
            priority = paint(fit(key[1], priority_columns), _PRIORITY_STYLES.get(key[1], ""))
            labels[key] = f"{status_label(key[0], _STATUS_COLUMNS)} {priority}"
        title = fit(f"  {task.title}" if task.parent else task.title, title_columns)
        row = f"{one_line(task.id):{id_columns}}  {labels[key]}  {title} {_remark(task)}"
        lines.append(row.rstrip())
    lines += (
        ["", _totals(graph, statuses)] if lines else ["No task matches.", _totals(graph, statuses)]
    )
    if clashing:
        warning = f"Unsettled clashes in {', '.join(clashing)}: run `taskgraph resolve`."
        lines.append(paint(wrapped(warning), "red"))
    if unreadable := len(graph.raw["tasks"]) - len(graph.tasks):
        entries = count(unreadable, "entry", "entries")
        lines.append(paint(f"{entries} without an id not shown: run `taskgraph validate`.", "red"))
    return "\n".join(lines)


def _remark(task: Task) -> str:
    if clashing_fields(task):
        return paint("clash", "red")
    if not task.finished and (waiting := queries.waiting_on(task)):
        return paint(fit(f"after {', '.join(waiting)}", _REMARK_COLUMNS).rstrip(), "dim")
    if has_unreadable_spend(task.raw):
        return paint("spend unreadable", "yellow")
    if spend := spend_of(task.raw):
        return paint(dollars(spend.micros), "dim")
    return paint("ready", "green") if queries.is_ready(task) else ""


def _totals(graph: Graph, statuses: Counter[str]) -> str:
    parts = [f"{graph.tag}: {count(len(graph.tasks), 'task')}"]
    parts += [f"{statuses[status]:,} {status}" for status in fields.STATUSES if statuses[status]]
    if spent := sum(spend.micros for task in graph.tasks if (spend := spend_of(task.raw))):
        parts.append(f"{dollars(spent)} spent")
    return wrapped(" · ".join(parts))


def details(task: Task, scores: Scores, commits: Sequence[tuple[str, str]] = ()) -> str:
    facts = [status_label(task.status), f"{one_line(task.priority)} priority"]
    if score := scores.of(task):
        level = "low" if score <= 3 else "medium" if score <= 6 else "high"
        facts.append(f"complexity {score} ({level})")
    if assignee := assignee_of(task):
        facts.append(one_line(f"with {assignee}"))
    if task.dependencies:
        facts.append(one_line(f"depends on {', '.join(task.dependencies)}"))
    heading = f"{'Subtask' if task.parent else 'Task'} {task.id}  {one_line(task.title)}"
    lines = [paint(wrapped(heading), "bold"), " · ".join(facts)]
    if task.parent:
        lines.append(wrapped(f"Part of {task.parent.id}  {one_line(task.parent.title)}"))
    if has_unreadable_spend(task.raw):
        lines.append(paint("Its spend is unreadable: see `taskgraph validate`.", "yellow"))
    elif spend := spend_of(task.raw):
        lines.append(spend_line(spend))
    if clashing := clashing_fields(task):
        warning = f"Unsettled clash in {', '.join(clashing)}: run `taskgraph resolve {task.id}`."
        lines.append(paint(wrapped(warning), "red"))
    for field, name in _SECTIONS.items():
        if text := task.text(field).strip():
            lines += ["", paint(name, "bold"), wrapped(text, "  ")] if name else ["", wrapped(text)]
    if task.subtasks:
        done = sum(subtask.finished for subtask in task.subtasks)
        lines += ["", paint(f"Subtasks ({done} of {len(task.subtasks)} finished)", "bold")]
        lines += [task_row(subtask, "  ") for subtask in task.subtasks]
    if commits:
        lines += ["", paint("Commits", "bold")]
        lines += [f"  {fit(' '.join(commit), width() - 2).rstrip()}" for commit in commits]
    return "\n".join(lines)


def task_row(task: Task, indent: str = "", remark: str = "") -> str:
    columns = max(width() - len(indent) - _STATUS_COLUMNS - 3 - len(remark) - bool(remark), 12)
    name = fit(f"{task.id}  {task.title}", columns).rstrip()
    label = status_label(task.status, _STATUS_COLUMNS)
    return f"{indent}{label} {name} {paint(remark, 'dim')}".rstrip()


def nothing_ready(graph: Graph) -> str:
    unfinished = [task for task in graph.tasks if not task.finished]
    if not graph.tasks:
        return listing(graph, [], with_subtasks=False)
    if not unfinished:
        return "Every task is finished."
    return wrapped(
        f"Nothing is ready, with {count(len(unfinished), 'task')} still open. "
        f"`taskgraph why {unfinished[0].id}` explains the first."
    )

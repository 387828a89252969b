"""What each part of the dashboard shows. Users' text only ever goes into `Text`, never markup."""

import time
from collections.abc import Mapping, Sequence

from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from taskgraph_git.review.needs import Kind, Need
from taskgraph_git.spend.tokens import Tokens
from taskgraph_git.spend.view import AgentView, RunView
from taskgraph_git.tasks import queries
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.money import dollars
from taskgraph_git.ui.review_views import need_line
from taskgraph_git.ui.run_words import cap_phrase, run_cost, token_phrase
from taskgraph_git.ui.text import (
    STATUS_MARKS,
    count,
    duration,
    fine_dollars,
    fit,
    one_line,
    short_number,
)

ROLE_COLOURS = {
    "planner": "#b48ead",
    "developer": "#5fb3d9",
    "integrator": "#e5b567",
    "qa": "#8fc98a",
    "feedback": "#e08f8f",
}
CALL_COLUMNS = ("Time", "Task", "Model", "In", "Cached", "Out", "Cost")
_MOST_CALLS = 300
_MOST_TASKS = 500
_MOST_WAITING = 2


def title(view: RunView, name: str, state: str) -> Table:
    grid = Table.grid(expand=True)
    grid.add_column(no_wrap=True)
    grid.add_column(justify="right", no_wrap=True)
    if (wait := view.resumes_at - time.time()) > 0 and not state:
        state = f"usage limit: going on in {duration(wait * 1000)}"
    manner = count(view.workers, "worker") if view.workers else "one task at a time"
    elapsed = duration((time.time() - view.started) * 1000) if view.started else ""
    grid.add_row(
        Text.assemble(("taskgraph", "bold"), f"  {one_line(name)} · {manner}"),
        Text.assemble((f"{state}  ", "bold yellow"), elapsed),
    )
    return grid


def figures(view: RunView) -> Table:
    grid = Table.grid(padding=(0, 2), expand=True)
    grid.add_column(style="dim", width=6)
    grid.add_column(no_wrap=True, width=42)
    grid.add_column(ratio=1)
    cap = min(filter(None, (view.budget, view.max_cost)), default=0)
    colour = "red" if view.micros > 0.9 * cap else "yellow" if view.micros > 0.7 * cap else "green"
    cost = Text.assemble((run_cost(view), "bold"), "  ", cap_phrase(view))
    grid.add_row("Cost", cost, _bar(view.micros, cap, colour) if cap else "")
    done = Text.assemble((f"{view.finished_tasks} of {view.all_tasks}", "bold"), " tasks done")
    done.append(
        f" · iteration {len(view.iterations)}" + (f" of {view.limit}" if view.limit else "")
    )
    grid.add_row("Graph", done, _bar(view.finished_tasks, view.all_tasks or 1, "#5fb3d9"))
    grid.add_row("Tokens", Text(token_phrase(view.tokens)), "")
    return grid


def _bar(part: int, whole: int, colour: str) -> ProgressBar:
    return ProgressBar(whole, part, complete_style=colour, finished_style=colour, style="grey27")


def workers(view: RunView) -> Table:
    grid = Table(box=None, expand=True, padding=(0, 1, 0, 0), pad_edge=False, header_style="dim")
    grid.add_column("", style="dim", width=4 if view.workers > 9 else 3)
    grid.add_column("Task", ratio=3, no_wrap=True)
    grid.add_column("Model", width=10, no_wrap=True)
    grid.add_column("Phase", width=10, no_wrap=True)
    grid.add_column("Time", width=6, justify="right", no_wrap=True)
    grid.add_column("Cost", width=6, justify="right", no_wrap=True)
    grid.add_column(" Doing", ratio=4, no_wrap=True, style="dim")
    working = {agent.worker or 1: agent for agent in view.agents.values() if not agent.outcome}
    iterations = view.iterations
    for number in range(1, (view.workers or 1) + 1):
        if agent := working.get(number):
            cost = sum(part.micros for part in iterations.get(agent.iteration or 0, [agent]))
            grid.add_row(
                f"w{number}",
                Text(one_line(f"{agent.task.id} {agent.task.title}") if agent.task else "-"),
                Text(_model(agent.model)),
                Text(agent.role, ROLE_COLOURS.get(agent.role, "")),
                duration((time.time() - agent.started) * 1000).replace(" ", ""),
                dollars(cost),
                Text(f" {one_line(agent.action[:200])}"),
            )
        else:
            grid.add_row(f"w{number}", Text("idle", "dim"))
    return grid


def queue(view: RunView) -> Text:
    waiting = [task for task in view.tasks.values() if task.phase in ("queued", "checking")]
    text = Text(no_wrap=True, overflow="ellipsis")
    text.append("Merge queue  " if view.workers else "Checks  ", "dim")
    for task in sorted(waiting, key=lambda task: task.phase):
        text.append(f" {one_line(task.ref.id)} {task.phase} ", "black on #e5b567").append(" ")
    return text if waiting else text.append("empty", "dim")


def waiting(needs: Mapping[Task, Need], columns: int) -> Text:
    """It stays until they are dealt with. The first has room for a whole question."""
    pressing = [(task, need) for task, need in needs.items() if need.kind is not Kind.APPROVAL]
    lines = []
    for number, (task, need) in enumerate(pressing[:_MOST_WAITING]):
        verb = "asks" if need.kind is Kind.QUESTION else "needs you"
        line = one_line(f"Task {task.id} {verb}: {need_line(need)}")
        room = 2 * columns - 20 if number == 0 else columns - 2
        lines.append(Text(fit(line, room).rstrip(), "bold" if need.kind is Kind.QUESTION else ""))
    if more := pressing[_MOST_WAITING:]:
        lines.append(Text(f"and {len(more):,} more: press l", "dim"))
    return Text("\n").join(lines)


def task_rows(
    graph: Graph, needs: Mapping[Task, Need], phases: Mapping[str, str], columns: int
) -> dict[str, Sequence[Text]]:
    """Those that need a person, then running, open and finished ones."""
    others = sorted(graph.tasks, key=lambda task: (not phases.get(task.id), task.finished))
    tasks = list(dict.fromkeys([*needs, *others]))[:_MOST_TASKS]
    id_columns = min(max((len(task.id) for task in tasks), default=1), 12)
    half = max((columns - id_columns - 21) // 2, 10)
    rows: dict[str, Sequence[Text]] = {}
    for task in tasks:
        mark, colour = STATUS_MARKS.get(task.status, ("?", "yellow"))
        need = needs.get(task)
        remark = need_line(need) if need else phases.get(task.id) or _waits_for(task, needs)
        row = Text.assemble(
            (fit(f"{mark} {task.status}", 14), colour),
            f"{fit(task.id, id_columns)}  {fit(task.title, half)}  ",
            (fit(remark, half), "yellow" if need else "dim"),
        )
        rows[task.id] = [row]
    return rows


def _waits_for(task: Task, needs: Mapping[Task, Need]) -> str:
    if task.status != "pending":
        return ""
    unlanded = [task_id for task_id in task.dependencies if task.graph.find(task_id) in needs]
    if task_ids := list(dict.fromkeys([*queries.waiting_on(task), *unlanded])):
        return f"waits for {', '.join(task_ids)}"
    return "ready" if queries.is_ready(task) else "waits for `taskgraph resolve`"


def agents_in(view: RunView, role: str) -> list[AgentView]:
    return [agent for agent in view.agents.values() if agent.role == role]


def phase_totals(agents: list[AgentView]) -> Text:
    cost = dollars(sum(agent.micros for agent in agents))
    tokens = token_phrase(Tokens().plus(*(agent.tokens for agent in agents)))
    calls = count(sum(len(agent.calls) for agent in agents), "API call")
    return Text.assemble((cost, "bold"), f" · {calls} · {tokens}")


def call_rows(agents: list[AgentView]) -> list[list[Text]]:
    """Newest first."""
    calls = [(call, agent) for agent in agents[-_MOST_CALLS:] for call in agent.priced_calls()]
    return [
        [
            Text(time.strftime("%H:%M:%S", time.localtime(call.time)), "dim"),
            Text(one_line(agent.task.id) if agent.task else "-"),
            Text(_model(call.model)),
            Text(short_number(call.tokens.context), justify="right"),
            Text(f"{call.tokens.cached_share:.0%}", justify="right"),
            Text(short_number(call.tokens.output), justify="right"),
            Text(fine_dollars(call.micros), justify="right"),
        ]
        for call, agent in sorted(calls, key=lambda pair: -pair[0].time)[:_MOST_CALLS]
    ]


def _model(name: str) -> str:
    return one_line(name.removeprefix("claude-"))

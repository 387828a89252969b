"""A run as one page that needs no network and runs no script."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from string import Template

from taskgraph_git.review.sheet import Entry, Sheet
from taskgraph_git.spend.prices import Prices
from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks.money import CENT, DOLLAR, dollars
from taskgraph_git.ui import report, review_views
from taskgraph_git.ui.charts import Bar, bar_chart, critical_path, text, timeline
from taskgraph_git.ui.report import Step
from taskgraph_git.ui.run_words import cap_phrase, cost_notes, headline, run_cost, token_phrase
from taskgraph_git.ui.summary import task_cost
from taskgraph_git.ui.text import count, duration, fine_dollars, short_number

_TOKEN_KINDS = {"cached": "from cache", "fresh": "other input", "output": "output"}
_METHOD = (
    "Totals are what Claude Code reported. Their split into calls, and the savings, "
    "are estimated from list prices."
)


def html_report(view: RunView, prices: Prices, project_name: str, sheet: Sheet | None) -> str:
    roles = {step.role: step.role for step in report.role_steps(view)}
    calls = [
        Step(str(number), agent.role, call.micros, call.tokens)
        for number, (call, agent) in enumerate(report.calls_in_order(view), 1)
    ]
    iterations = report.iteration_steps(view)
    path = critical_path(view)
    legend = roles | ({"critical": f"critical path: {' → '.join(path[:12])}"} if path else {})
    sections = [
        _section("Review", _review(sheet), {}) if sheet and sheet.entries else "",
        _section("Timeline of workers", timeline(view), legend) if view.agents else "",
        _charts("call", calls, roles),
        _charts("iteration", iterations, {}) if len(iterations) > 1 else "",
        _section("Tasks", _task_table(view), {}) if view.tasks else "",
    ]
    page = Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    return page.substitute(
        title=text(f"{project_name} · run {view.id}"),
        heading=text(f"{project_name}: {headline(view)}"),
        subheading=text(f"taskgraph {view.command} · run {view.id} · {report.when(view)}"),
        tiles="".join(_tiles(view, prices, len(calls))),
        sections="\n".join(sections),
        notes=text(" ".join([*cost_notes(view), _METHOD])),
    )


def _tiles(view: RunView, prices: Prices, calls: int) -> Iterable[str]:
    tokens, saved = view.tokens, dollars(report.cache_savings(view, prices))
    flow = f"{short_number(tokens.context)} in · {short_number(tokens.output)} out"
    for name, figure, detail in (
        ("Total cost", run_cost(view), cap_phrase(view) or count(calls, "API call")),
        ("Tasks completed", f"{view.completed}", f"in {count(len(view.iterations), 'iteration')}"),
        ("Tokens", short_number(sum(tokens)), flow),
        ("From cache", f"{tokens.cached_share:.0%}", f"saving about {saved}"),
    ):
        yield f'<div class="tile"><span>{name}</span><b>{figure}</b><span>{detail}</span></div>'


def _section(title: str, body: str, legend: dict[str, str]) -> str:
    keys = "".join(f'<i class="{text(kind)}"></i>{text(name)}' for kind, name in legend.items())
    header = f'<header><h2>{title}</h2><div class="legend">{keys}</div></header>'
    return f"<section>{header}{body}</section>"


def _charts(unit: str, steps: Sequence[Step], roles: dict[str, str]) -> str:
    if not steps:
        return ""
    costs, sizes = [], []
    for label, role, micros, used in steps:
        name, about = label.partition(" ")[0], f"{unit.capitalize()} {label}"
        costs.append(Bar(name, f"{about} · {fine_dollars(micros)}", [(role, micros)]))
        amounts = (used.cache_read, used.input + used.cache_write, used.output)
        parts = [*zip(_TOKEN_KINDS, map(float, amounts), strict=True)]
        sizes.append(Bar(name, f"{about} · {token_phrase(used)}", parts))
    cost_title, size_title = f"Cost per {unit}", f"Tokens per {unit}"
    cost = _section(cost_title, bar_chart(cost_title, costs, _money_tick), roles)
    size = _section(size_title, bar_chart(size_title, sizes, short_number), _TOKEN_KINDS)
    return f'<div class="pair">{cost}{size}</div>'


def _money_tick(micros: float) -> str:
    return f"${micros / DOLLAR:.6f}".rstrip("0") if micros % CENT else dollars(round(micros))


def _task_table(view: RunView) -> str:
    names = ("Task", "Title", "Outcome", "QA", "Commits", "Turns", "Time", "Cost")
    rows = ["".join(f"<th>{name}</th>" for name in names)]
    for task in view.tasks.values():
        outcome = text(task.outcome or task.phase)
        spent = duration(sum(agent.duration_ms for agent in task.agents))
        score = f"{task.scores[-1]:.0f}" if task.scores else "–"
        figures = (score, task.commits, task.turns, spent, task_cost(task))
        rows.append(
            f"<td>{text(task.ref.id)}</td><td>{text(task.ref.title)}</td>"
            f'<td class="{outcome}" title="{text(task.reason)}">{outcome}</td>'
            + "".join(f"<td>{text(figure)}</td>" for figure in figures)
        )
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def _review(sheet: Sheet) -> str:
    """What needs a look is open, and the rest opens on a click."""
    blocks = [f"<p>Its tasks as they stand now: {text(review_views.totals_line(sheet))}</p>"]
    for name, entries in review_views.groups_of(sheet).items():
        blocks.append(f"<h3>{name} ({len(entries):,})</h3>")
        blocks += map(_review_entry, entries)
    return "".join(blocks)


def _review_entry(entry: Entry) -> str:
    state, colour = review_views.state_of(entry)
    heading = (
        f'<b class="{colour}">{text(state)}</b><span>{text(entry.id)} {text(entry.title)}</span>'
        f"<i>{dollars(entry.micros)}</i>"
    )
    parts = "".join(
        f'<dt class="{style}">{label}</dt><dd>{escape(body)}</dd>'
        for label, body, style in review_views.parts_of(entry, in_full=True)
    )
    opening = "<details open>" if entry.need or entry.flags else "<details>"
    return f"{opening}<summary>{heading}</summary><dl>{parts}</dl></details>"

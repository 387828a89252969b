"""SVG charts for the HTML report. Colours come from the page's style sheet."""

import math
from collections.abc import Callable, Sequence
from html import escape
from typing import NamedTuple

from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks import queries
from taskgraph_git.tasks.money import dollars
from taskgraph_git.ui.text import duration, one_line

_MOST_BARS = 150


class Bar(NamedTuple):
    name: str
    tip: str
    parts: list[tuple[str, float]]  # A CSS class and a value for each stacked part.


def text(value: object) -> str:
    return escape(one_line(str(value)))


def _ticks(top: float, wanted: int) -> list[float]:
    """Round values from 0 to just past `top`."""
    rough = max(top, 1) / wanted
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [step * number for number in range(math.ceil(max(top, 1) / step) + 1)]


def _grouped(bars: Sequence[Bar]) -> Sequence[Bar]:
    """Too many bars become averages of their neighbours."""
    size = math.ceil(len(bars) / _MOST_BARS)
    groups = []
    for start in range(0, len(bars), size) if size > 1 else ():
        members, sums = bars[start : start + size], dict[str, float]()
        for kind, value in (part for bar in members for part in bar.parts):
            sums[kind] = sums.get(kind, 0) + value / len(members)
        tip = f"Average of {members[0].name} to {members[-1].name}"
        groups.append(Bar(members[0].name, tip, [*sums.items()]))
    return groups or bars


def bar_chart(title: str, bars: Sequence[Bar], label: Callable[[float], str]) -> str:
    bars = _grouped(bars)
    width, height, left, floor = 520, 200, 56, 176
    ticks = _ticks(max(sum(value for _, value in bar.parts) for bar in bars), 4)
    scale, slot = (floor - 10) / ticks[-1], (width - left) / len(bars)
    thickness = min(slot * 0.76, 40)
    shapes = [
        f'<line x1="{left}" x2="{width}" y1="{y:.1f}" y2="{y:.1f}"/>'
        f'<text x="{left - 8}" y="{y + 4:.1f}" text-anchor="end">{label(tick)}</text>'
        for tick, y in ((tick, floor - tick * scale) for tick in ticks)
    ]
    for index, bar in enumerate(bars):
        middle, y = left + (index + 0.5) * slot, float(floor)
        shapes.append(f"<g><title>{text(bar.tip)}</title>")
        for kind, value in bar.parts:
            y -= value * scale
            shapes.append(
                f'<rect class="{text(kind)}" x="{middle - thickness / 2:.1f}" y="{y:.1f}" '
                f'width="{thickness:.1f}" height="{max(value * scale, 0):.1f}" rx="1"/>'
            )
        shapes.append("</g>")
        if index % math.ceil(len(bars) / 10) == 0:
            name = text(bar.name)
            shapes.append(
                f'<text x="{middle:.1f}" y="{height - 6}" text-anchor="middle">{name}</text>'
            )
    return _svg(title, width, height, shapes)


def critical_path(view: RunView) -> list[str]:
    """The chain of dependent tasks that took longest in this run."""
    edges = {key: [*task.dependencies] for key, task in view.tasks.items()}
    spans = {key: (task.ended or view.latest) - task.started for key, task in view.tasks.items()}
    return queries.critical_path(edges, spans)


def timeline(view: RunView) -> str:
    agents = [*view.agents.values()]
    lanes = {worker: n for n, worker in enumerate(sorted({a.worker or 1 for a in agents}))}
    width, left, row = 1080, 76, 38 if len(lanes) <= 8 else 22
    floor = len(lanes) * row + 6
    seconds = max(view.latest - view.started, 1)
    scale = (width - left - 16) / seconds
    unit = 60 if seconds > 480 else 1
    shapes = [
        f'<line x1="{x:.1f}" x2="{x:.1f}" y1="0" y2="{floor}"/>'
        f'<text x="{x:.1f}" y="{floor + 16}" text-anchor="middle">{duration(tick * 1000)}</text>'
        for tick in dict.fromkeys(round(t * unit) for t in _ticks(seconds / unit, 8))
        if tick <= seconds and (x := left + tick * scale)
    ]
    shapes += [
        f'<text x="0" y="{(lane + 0.5) * row + 6}">Worker {worker}</text>'
        for worker, lane in lanes.items()
    ]
    critical = {*critical_path(view)}
    for agent in agents:
        x, y = left + (agent.started - view.started) * scale, lanes[agent.worker or 1] * row + 6
        length = max(
            (agent.duration_ms / 1000 if agent.outcome else view.latest - agent.started) * scale
            - 2,
            2,
        )
        name = f"{agent.task.id} {agent.task.title}" if agent.task else agent.role
        mark = " critical" if agent.task and agent.task.id in critical else ""
        tip = f"{name} · {agent.role} · {dollars(agent.micros)} · {duration(agent.duration_ms)}"
        letters = int((length - 10) / 6.8)
        shown = name if len(name) <= letters else name[: letters - 1] + "…" if letters > 4 else ""
        shapes.append(
            f'<g class="span{mark}"><title>{text(tip)}</title><rect class="{text(agent.role)}" '
            f'x="{x:.1f}" y="{y}" width="{length:.1f}" height="{row - 8}" rx="4"/>'
            f'<text x="{x + 6:.1f}" y="{y + row / 2:.1f}">{text(shown)}</text></g>'
        )
    return _svg("Timeline of workers", width, floor + 22, shapes)


def _svg(title: str, width: int, height: int, shapes: list[str]) -> str:
    opening = f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{text(title)}">'
    return f"{opening}{''.join(shapes)}</svg>"

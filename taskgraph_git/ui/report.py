"""A finished run in the terminal, and the figures that the HTML page shares with it."""

import time
from typing import NamedTuple

from taskgraph_git.spend.prices import Prices
from taskgraph_git.spend.tokens import Tokens
from taskgraph_git.spend.view import AgentView, Call, RunView
from taskgraph_git.tasks.money import dollars
from taskgraph_git.ui.run_words import cap_phrase, cost_notes, run_cost, summary_line, token_phrase
from taskgraph_git.ui.summary import task_table
from taskgraph_git.ui.text import count, duration, fine_dollars, paint, short_number, table, width

_BLOCKS = "▁▂▃▄▅▆▇█"
_MOST_ITERATIONS = 40


class Step(NamedTuple):
    """An iteration, a role or a call: anything that has a cost and tokens."""

    label: str
    role: str
    micros: int
    tokens: Tokens


def calls_in_order(view: RunView) -> list[tuple[Call, AgentView]]:
    calls = [(call, agent) for agent in view.agents.values() for call in agent.priced_calls()]
    return sorted(calls, key=lambda pair: pair[0].time)


def step_of(label: str, agents: list[AgentView]) -> Step:
    tokens = Tokens().plus(*(agent.tokens for agent in agents))
    return Step(label, agents[0].role, sum(agent.micros for agent in agents), tokens)


def role_steps(view: RunView) -> list[Step]:
    roles = dict.fromkeys(agent.role for agent in view.agents.values())
    return [step_of(role, [a for a in view.agents.values() if a.role == role]) for role in roles]


def cache_savings(view: RunView, prices: Prices) -> int:
    uses = [use for agent in view.agents.values() for use in agent.models]
    return sum(prices.cache_savings(use.model, use.tokens) for use in uses)


def when(view: RunView) -> str:
    began = time.strftime("%Y-%m-%d %H:%M", time.localtime(view.started))
    return f"{began} · {duration((view.latest - view.started) * 1000)}"


def text_report(view: RunView, prices: Prices, *, every_call: bool) -> str:
    calls = calls_in_order(view)
    read = short_number(view.tokens.cache_read)
    facts = {
        "Total cost": " · ".join(filter(None, (run_cost(view), cap_phrase(view)))),
        "Tokens": token_phrase(view.tokens),
        "Cache": f"{read} tokens read, saving about {dollars(cache_savings(view, prices))}",
    }
    if calls:
        costs, sizes = [c.micros for c, _ in calls], [sum(c.tokens) for c, _ in calls]
        facts["API calls"] = f"{len(calls):,}"
        facts["  cost"] = f"{_sparkline(costs)}  up to {fine_dollars(max(costs))}"
        facts["  tokens"] = f"{_sparkline(sizes)}  up to {short_number(max(sizes))}"
    blocks = [
        f"{paint(f'Run {view.id}', 'bold')} · {when(view)}\n{summary_line(view)}",
        "\n".join([*(f"{name:12}{text}" for name, text in facts.items()), *cost_notes(view)]),
        _steps("Role", role_steps(view)) if view.agents else "",
        task_table(view) if view.tasks else "",
        _iterations(view, None if every_call else _MOST_ITERATIONS),
        _calls(calls) if every_call else "",
        ""
        if every_call
        else paint("--calls lists every API call; --html FILE draws charts.", "dim"),
    ]
    return "\n\n".join(filter(None, blocks))


def iteration_steps(view: RunView) -> list[Step]:
    return [
        step_of(f"{number}{f' · task {agents[0].task.id}' if agents[0].task else ''}", agents)
        for number, agents in sorted(view.iterations.items())
    ]


def _iterations(view: RunView, most: int | None) -> str:
    steps = iteration_steps(view)
    more = f"\nand {count(len(steps[most:]), 'more iteration')}" if most and steps[most:] else ""
    return _steps("Iteration", steps[:most]) + more if steps else ""


def _token_cells(tokens: Tokens) -> list[str]:
    return [short_number(tokens.context), f"{tokens.cached_share:.0%}", short_number(tokens.output)]


def _steps(name: str, steps: list[Step]) -> str:
    dearest = max(step.micros for step in steps) or 1
    rows = [
        [s.label, *_token_cells(s.tokens), dollars(s.micros), "■" * round(20 * s.micros / dearest)]
        for s in steps
    ]
    return table([name, "In", "Cached", "Out", "Cost", ""], rows, "*>>>><")


def _calls(calls: list[tuple[Call, AgentView]]) -> str:
    rows = [
        [
            str(number),
            agent.task.id if agent.task else "",
            agent.role,
            call.model,
            *_token_cells(call.tokens),
            fine_dollars(call.micros),
        ]
        for number, (call, agent) in enumerate(calls, 1)
    ]
    return table(["Call", "Task", "Role", "Model", "In", "Cached", "Out", "Cost"], rows, "><<*>>>>")


def _sparkline(values: list[int]) -> str:
    size = -(-len(values) // (min(width(), 100) - 30))
    peaks = [max(values[start : start + size]) for start in range(0, len(values), size)]
    top = max(peaks) or 1
    return "".join(_BLOCKS[max(peak, 0) * (len(_BLOCKS) - 1) // top] for peak in peaks)

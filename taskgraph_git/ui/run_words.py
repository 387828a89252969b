"""The phrases that every view of a run shares."""

from taskgraph_git.spend.tokens import Tokens
from taskgraph_git.spend.view import AgentView, RunView
from taskgraph_git.tasks.money import dollars
from taskgraph_git.ui.text import count, duration, one_line, short_number

_HEADLINES = {
    "complete": "All tasks complete",
    "iteration-limit": "Iteration limit reached",
    "budget": "--max-budget-usd reached",
    "max-cost": "--max-cost reached",
    "nothing-ready": "No task is ready",
    "error": "Stopped on an error",
    None: "Still running",
}


def agent_cost(agent: AgentView) -> str:
    if agent.cost_known:
        return dollars(agent.micros)
    return f"cost unknown, counted as {dollars(agent.counted)}" if agent.counted else "cost unknown"


def agent_facts(agent: AgentView) -> list[str]:
    """Like: sonnet, low effort · $0.12 · 6 turns · 48s."""
    turns = count(agent.turns, "turn") if agent.turns else ""
    facts = (agent.setup.label, agent.session, agent_cost(agent), turns)
    return [one_line(fact) for fact in (*facts, duration(agent.duration_ms), agent.error) if fact]


def run_cost(view: RunView) -> str:
    return f"at least {dollars(view.micros)}" if view.is_lower_bound else dollars(view.micros)


def headline(view: RunView) -> str:
    if view.status == "complete" and view.reason:
        return "Complete"
    return _HEADLINES.get(view.status) or one_line(str(view.status)).capitalize()


def summary_line(view: RunView) -> str:
    work = (
        f"{count(view.completed, 'task')} completed in {count(len(view.iterations), 'iteration')}"
    )
    parts = [headline(view), work] if view.command in ("loop", "go") else [one_line(view.command)]
    if view.agents:
        parts.append(run_cost(view))
    if view.turns:
        parts.append(count(view.turns, "turn"))
    return " · ".join(parts)


def cap_phrase(view: RunView) -> str:
    """Against the nearer of the two caps."""
    cap = min(filter(None, (view.budget, view.max_cost)), default=None)
    return f"cap {dollars(cap)} · {view.micros / cap:.0%} used" if cap else ""


def token_phrase(tokens: Tokens) -> str:
    sent, received = short_number(tokens.context), short_number(tokens.output)
    return f"{sent} in · {received} out · {tokens.cached_share:.0%} from cache"


def cost_notes(view: RunView) -> list[str]:
    notes = []
    if view.unattributed and view.tasks:
        notes.append(f"{dollars(view.unattributed)} of the total is in no task's spend.")
    if view.unknown_costs:
        notes.append(f"{count(view.unknown_costs, 'agent')} reported no cost.")
    return notes

"""The one place where an agent's outcome becomes a cost in the ledger."""

from taskgraph_git.agent.outcome import Outcome, judge
from taskgraph_git.agent.stream import LogReader, Transcript
from taskgraph_git.spend.ledger import Ledger
from taskgraph_git.spend.view import NOT_AN_ATTEMPT
from taskgraph_git.tasks.jsontext import Json


def ending_of(start: Json, outcome: Outcome, duration_ms: int) -> Json:
    """The fields of the `agent_ended` event that answers the `agent_started` event `start`."""
    known = outcome.cost is not None
    # Counting the whole budget stops the run, where guessing low would overshoot the cap.
    outcome.counted = (start["budget"] or 0) if outcome.cost is None else outcome.cost
    on_task = outcome.counted if known or not start["parallel"] else 0
    worked = outcome.kind not in NOT_AN_ATTEMPT or outcome.counted
    receipt = [on_task, duration_ms, int(start["role"] == "developer")]
    return {
        **{key: start[key] for key in ("agent", "role", "task")},
        "outcome": outcome.kind,
        "error": outcome.error,
        "denied": outcome.denied[:10],
        "micros": outcome.counted,
        "costKnown": known,
        "turns": outcome.turns,
        "durationMs": duration_ms,
        "models": outcome.models,
        "receipt": receipt if start["task"] and worked else None,
    }


def close_books(ledger: Ledger) -> None:
    """Finish the ledger of a run that was killed, from the logs that its agents left."""
    open_agents: dict[str, Json] = {}
    for event in ledger.events(calls=False):
        if event.get("type") == "run_ended":
            return
        if event.get("type") == "agent_started":
            open_agents[event["agent"]] = event
        elif event.get("type") == "agent_ended":
            open_agents.pop(event["agent"], None)
    for agent, start in open_agents.items():
        log = ledger.logs / f"{agent}.jsonl"
        transcript = Transcript()
        for event in LogReader(log).new_events(finished=True):
            transcript.feed(event)
        outcome = judge(
            transcript, exit_code=0, stopped="interrupted", resumed_at_cost=start["resumedAt"]
        )
        if not transcript.started:
            outcome = Outcome("refused", "interrupted before it began", cost=0)
        seconds = log.stat().st_mtime - start["time"] if transcript.started else 0
        ending = ending_of(start, outcome, max(round(seconds * 1000), 0))
        ledger.append("agent_ended", durable=True, **ending)
    ledger.append("run_ended", status="killed", reason="", hint="")

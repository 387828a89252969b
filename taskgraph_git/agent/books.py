"""The one place where an agent's outcome becomes a cost in the ledger."""

from taskgraph_git.agent.backend import INTERRUPTED, Backend, Exit, Outcome, OutcomeKind
from taskgraph_git.agent.logs import LogReader
from taskgraph_git.spend.ledger import Ledger
from taskgraph_git.tasks.jsontext import Json


def ending_of(start: Json, outcome: Outcome, duration_ms: int) -> Json:
    """The fields of the `agent_ended` event that answers the `agent_started` event `start`."""
    counted = on_task = outcome.cost or 0
    if outcome.cost is None:
        # Counting the whole budget stops the run, where guessing low would overshoot the cap.
        counted = start["budget"] or 0
        on_task = 0 if start["parallel"] else counted
    receipt = None
    never_began = outcome.kind is OutcomeKind.INTERRUPTED and outcome.cost == 0
    if start["task"] and (counted or (outcome.was_an_attempt and not never_began)):
        receipt = [on_task, duration_ms, int(start["role"] == "developer")]
    return {
        "agent": start["agent"],
        "role": start["role"],
        "task": start["task"],
        "outcome": outcome.kind,
        "error": outcome.error,
        "denied": outcome.denied[:10],
        "micros": counted,
        "costKnown": outcome.cost is not None,
        "turns": outcome.turns,
        "durationMs": duration_ms,
        "models": outcome.models,
        "receipt": receipt,
    }


def close_books(ledger: Ledger, backend: Backend) -> None:
    """Finish the ledger of a run that was killed, from the logs that its agents left."""
    open_agents: dict[str, Json] = {}
    for event in ledger.events(calls=False):
        if event.get("type") == "run_ended":
            return
        if event.get("type") == "agent_started":
            open_agents[event["agent"]] = event
        elif event.get("type") == "agent_ended":
            open_agents.pop(event["agent"], None)
    for start in open_agents.values():
        ledger.append("agent_ended", durable=True, **_ending_from_log(ledger, backend, start))
    ledger.append("run_ended", status="killed", reason="", hint="")


def _ending_from_log(ledger: Ledger, backend: Backend, start: Json) -> Json:
    log = ledger.logs / f"{start['agent']}.jsonl"
    transcript = backend.transcript()
    for line in LogReader(log).new_lines(finished=True):
        transcript.events(line)
    if not transcript.started:
        never_began = Outcome(OutcomeKind.REFUSED, "interrupted before it began", cost=0)
        return ending_of(start, never_began, 0)
    outcome = transcript.outcome(Exit(0, stopped=INTERRUPTED, resumed_at_cost=start["resumedAt"]))
    seconds = max(log.stat().st_mtime - start["time"], 0)
    return ending_of(start, outcome, round(seconds * 1000))

"""How an agent's run went and what it cost, judged from its events and never from its prose."""

import calendar
import re
import time
from dataclasses import dataclass, field
from typing import Any

from taskgraph_git.agent.stream import Transcript, describe_tool, part, parts, tokens_in, whole
from taskgraph_git.spend.tokens import ModelUse, Tokens
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.money import DOLLAR, micros_of

_MODEL_KEYS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_FIXES = {
    "authentication_failed": "Sign in by running `claude`, or correct ANTHROPIC_API_KEY.",
    "billing_error": "Add credit to the account, then run this again.",
    "model_not_found": "Correct --model, loop.bands or loop.roles. `taskgraph models` lists some.",
}
_ROOT_FIX = "Run as an ordinary user, add --sandbox, or set loop.allowedTools in the config."


@dataclass
class Outcome:
    # success, error, outage, budget, interrupted, or one of NOT_AN_ATTEMPT.
    kind: str = "success"
    error: str = ""
    hint: str = ""
    cost: int | None = None
    turns: int = 0
    models: list[ModelUse] = field(default_factory=list)
    answer: str = ""
    structured: Any = None
    denied: list[str] = field(default_factory=list)
    session: str | None = None
    session_cost: int = 0
    context_tokens: int = 0
    resets_at: float | None = None
    counted: int = 0

    @property
    def failed(self) -> bool:
        return self.kind in ("error", "outage")

    def said(self, marker: str) -> str | None:
        """The text in `<marker>`, if that is the last line of the final answer."""
        last_line = self.answer.strip().rpartition("\n")[2].strip(" \t`*")
        found = re.fullmatch(rf"<{marker}>(.*?)(</{marker}>)?", last_line)
        return found[1].strip() if found and self.kind == "success" else None


def judge(
    transcript: Transcript,
    *,
    exit_code: int,
    stderr: str = "",
    stopped: str = "",
    resumed_at_cost: int | None = None,
) -> Outcome:
    """`stopped` is "interrupted", or the reason why we ended it as an error."""
    result = transcript.results[-1] if transcript.results else {}
    outcome = Outcome(
        turns=sum(whole(each.get("num_turns")) for each in transcript.results),
        answer=str(result.get("result") or transcript.last_text),
        structured=result.get("structured_output"),
        denied=[
            describe_tool(denial.get("tool_name"), part(denial, "tool_input"))
            for denial in parts(result, "permission_denials")
        ],
        session=transcript.session,
        context_tokens=transcript.context_tokens,
    )
    _read_cost(outcome, transcript, resumed_at_cost)
    subtype = str(result.get("subtype", "success"))
    if result and subtype == "success" and not result.get("is_error"):
        return outcome
    said = " ".join(stderr.strip().splitlines()[-3:])[-500:]
    errors = result.get("errors")
    reported = "; ".join(map(str, errors)) if isinstance(errors, list) and errors else ""
    never_began = not transcript.started and exit_code > 0 and not stopped
    failed_to_start = result.get("startup_failure_reason") or (
        subtype == "error_during_execution" and not (outcome.turns or outcome.cost or stopped)
    )
    if resumed_at_cost is not None and (never_began or failed_to_start):
        outcome.kind, outcome.error, outcome.cost = "no-session", reported or said, 0
    elif result.get("startup_failure_reason") or (never_began and said):
        outcome.kind, outcome.cost = "refused", 0
        outcome.error = f"Claude Code did not start: {reported or said}"
        outcome.hint = _ROOT_FIX if "root" in said else "Check it with `claude -p hello`."
    elif _read_api_failure(outcome, transcript, result):
        pass
    elif stopped == "interrupted":
        outcome.kind = outcome.error = stopped
    elif subtype == "error_max_budget_usd":
        outcome.kind, outcome.error = "budget", "Claude Code reached the --max-budget-usd limit"
    elif subtype == "error_max_turns":
        outcome.kind, outcome.error = "error", "Claude Code reached the --max-turns limit"
    elif stopped or result or exit_code:
        ending = f"was killed by signal {-exit_code}" if exit_code < 0 else f"exited {exit_code}"
        cause = reported or str(result.get("result") or "") or said
        outcome.kind = "outage" if transcript.api_error.get("error") == "server_error" else "error"
        outcome.error = stopped or cause[:500] or f"Claude Code {ending}"
    return outcome


def _read_api_failure(outcome: Outcome, transcript: Transcript, result: Json) -> bool:
    """Failures of the account or the setup, which no other attempt would escape."""
    notice = transcript.api_error
    cause = str(notice.get("error") or ("authentication_failed" * bool(transcript.key_rejections)))
    status = notice.get("api_error_status") or result.get("api_error_status")
    cause = cause or {401: "authentication_failed", 429: "rate_limit"}.get(whole(status), "")
    from_server = str(part(notice, "api_error_params").get("server_message", ""))
    message = outcome.answer[:500] if notice or status else ""
    if cause in _FIXES:
        outcome.kind, outcome.hint = "refused", _FIXES[cause]
        outcome.error = message or "The API rejected the key or sign-in."
        return True
    rejected = transcript.rate_limit.get("status") == "rejected"
    if rejected and transcript.rate_limit.get("isUsingOverage"):
        rejected = False
    if not (cause == "rate_limit" or rejected or "usage limit" in from_server):
        return False
    outcome.kind, outcome.error = "limit", message or "The usage limit is reached."
    if rejected:
        outcome.resets_at = whole(transcript.rate_limit.get("resetsAt")) or None
    elif date := re.search(r"\d{4}-[01]\d-[0-3]\d at [0-2]\d:[0-5]\d(?= UTC)", from_server):
        outcome.resets_at = calendar.timegm(time.strptime(date[0], "%Y-%m-%d at %H:%M"))
    return True


def _read_cost(outcome: Outcome, transcript: Transcript, resumed_at_cost: int | None) -> None:
    result = transcript.results[-1] if transcript.results else {}
    total = _amount(result.get("total_cost_usd"))
    uses = _uses(part(result, "modelUsage"))
    outcome.cost, outcome.session_cost = total, total or 0
    if total is not None and resumed_at_cost is not None:
        # After --resume, the total and modelUsage cover the whole session.
        since = "model_usage_since_last_result"
        uses = [use for each in transcript.results for use in _uses(part(each, since))]
        if since in result:
            outcome.cost = sum(use.micros for use in uses)
        elif total >= resumed_at_cost:
            outcome.cost = total - resumed_at_cost
    if not uses:
        seen = Tokens().plus(*(tokens for _, tokens in transcript.calls.values()))
        tokens = tokens_in(part(result, "usage")) if "usage" in result else seen
        uses = [ModelUse(transcript.model or "unknown", "unknown", 0, tokens)]
    dearest, *others = sorted(uses, key=lambda use: -use.micros)
    rest = (outcome.cost or 0) - sum(use.micros for use in others)
    if outcome.cost or any(dearest.tokens):
        outcome.models = [dearest._replace(micros=rest), *others]


def _uses(by_model: Json) -> list[ModelUse]:
    return [
        ModelUse(
            model,
            str(use.get("provider") or "unknown"),
            _amount(use.get("costUSD")) or 0,
            Tokens(*(whole(use.get(key)) for key in _MODEL_KEYS)),
        )
        for model, use in by_model.items()
        if isinstance(use, dict)
    ]


def _amount(value: Any) -> int | None:
    micros = micros_of(value)
    return micros if micros is not None and 0 <= micros < 1_000_000_000 * DOLLAR else None

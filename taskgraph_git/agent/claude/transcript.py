"""Claude Code's events and errors."""

import calendar
import re
import time
from collections.abc import Iterator
from typing import Any

from taskgraph_git.agent.backend import (
    EXTRA_USAGE,
    INTERRUPTED,
    AgentEvent,
    Exit,
    ExtraUsage,
    Outcome,
    OutcomeKind,
    Retry,
    Session,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    Usage,
)
from taskgraph_git.agent.logs import part, parts, whole
from taskgraph_git.spend.tokens import ModelUse, Tokens
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.money import DOLLAR, micros_of

_USAGE_KEYS = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
)
_MODEL_KEYS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_TELLING_INPUTS = ("command", "file_path", "pattern", "url", "query", "description")
_FIXES = {
    "authentication_failed": "Sign in by running `claude`, or correct ANTHROPIC_API_KEY.",
    "billing_error": "Add credit to the account, then run this again.",
    "model_not_found": "Correct --model, loop.bands or loop.roles. `taskgraph models` lists some.",
}
_ROOT_FIX = "Run as an ordinary user, leave the sandbox on, or set loop.allowedTools in the config."
_MODE_FIX = "Leave the sandbox on, or set loop.allowedTools: neither needs to skip permissions."
_CAUSE_BY_STATUS = {401: "authentication_failed", 429: "rate_limit"}


class ClaudeTranscript:
    """What `--output-format stream-json` adds up to. Only events count, and never prose."""

    def __init__(self, permission_mode: str = "") -> None:
        self.started = self.has_result = False
        self._wanted_mode, self._other_mode = permission_mode, ""
        self._may_have_spent = False
        self.reason_to_stop = ""
        self._session: str | None = None
        self._model = self._last_text = self._streaming_call = ""
        self._results: list[Json] = []
        self._result: Json = {}
        self._api_error: Json = {}
        self._rate_limit: Json = {}
        self._context_tokens = self._key_rejections = 0
        self._calls: dict[str, Usage] = {}

    def events(self, line: Json) -> list[AgentEvent]:
        self.started = True
        if isinstance(line.get("session_id"), str):
            self._session = line["session_id"]
        match line.get("type"), line.get("subtype"):
            case "result", _:
                self._results.append(line)
                self._result, self.has_result = line, True
            case "assistant", _:
                return [*self._read_content(line), *self._read_call(line)]
            case "user", _:
                return list(_tool_results(line))
            case "stream_event", _:
                return self._read_partial(part(line, "event"))
            case "rate_limit_event", _:
                self._rate_limit = part(line, "rate_limit_info")
                return [ExtraUsage()] if self._is_extra_usage() else []
            case "text", _:
                self._may_have_spent = True  # It is not Claude Code, and tells us nothing.
                self._last_text = str(line.get("text"))
                return [Text(self._last_text)]
            case _, "init":
                self._read_start(line)
            case _, "api_retry":
                return [self._read_retry(str(line.get("error")))]
        return []

    def _read_start(self, line: Json) -> None:
        self._model = str(line.get("model") or "")
        mode = str(line.get("permissionMode") or self._wanted_mode)
        if self._wanted_mode and mode != self._wanted_mode:
            self._other_mode = mode
            self.reason_to_stop = "Its permission mode was turned down"

    def _is_extra_usage(self) -> bool:
        resets_at = whole(self._rate_limit.get("resetsAt"))
        return bool(self._rate_limit.get("isUsingOverage")) and not 0 < resets_at < time.time()

    def _read_content(self, line: Json) -> Iterator[AgentEvent]:
        is_subagent = bool(line.get("parent_tool_use_id"))
        for block in parts(part(line, "message"), "content"):
            if block.get("type") == "tool_use":
                yield ToolCall(_describe_tool(block.get("name"), part(block, "input")), is_subagent)
            elif block.get("type") == "text":
                text = str(block.get("text"))
                if not is_subagent:
                    self._last_text = text
                yield Text(text, is_subagent)

    def _read_call(self, line: Json) -> list[AgentEvent]:
        message, is_main = part(line, "message"), not line.get("parent_tool_use_id")
        if message.get("model") == "<synthetic>" or line.get("error"):
            if is_main:
                self._api_error = line
            return []
        if self._key_rejections and not self._other_mode:
            self._key_rejections, self.reason_to_stop = 0, ""
        call = str(message.get("id") or len(self._calls))
        events = self._count(call, str(message.get("model") or self._model), part(message, "usage"))
        if is_main:
            self._api_error = {}
            self._context_tokens = self._calls[call].tokens.context
        return events

    def _read_partial(self, inner: Json) -> list[AgentEvent]:
        if inner.get("type") == "message_start":
            self._streaming_call = str(part(inner, "message").get("id"))
            self._may_have_spent = True
            return [Thinking()]
        known = self._calls.get(self._streaming_call)
        if inner.get("type") == "message_delta" and known:
            return self._count(known.call, known.model, part(inner, "usage"))
        return []

    def _read_retry(self, cause: str) -> Retry:
        if cause == "authentication_failed":
            self._key_rejections += 1
        if self._key_rejections >= 2:
            self.reason_to_stop = "The key was rejected"  # It would retry for three minutes.
        return Retry(cause)

    def _count(self, call: str, model: str, usage: Json) -> list[AgentEvent]:
        # Each block of a message repeats its usage, and only the last count of output is real.
        tokens = _tokens_in(usage)
        hour_writes = whole(part(usage, "cache_creation").get("ephemeral_1h_input_tokens"))
        if known := self._calls.get(call):
            tokens = Tokens(*map(max, known.tokens, tokens, strict=True))
            hour_writes = max(hour_writes, known.hour_writes)
            if tokens == known.tokens:
                return []
        self._calls[call] = Usage(call, model, tokens, hour_writes)
        self._may_have_spent = True
        return [self._calls[call]]

    def outcome(self, end: Exit) -> Outcome:
        result = self._result
        outcome = Outcome(
            turns=sum(whole(each.get("num_turns")) for each in self._results),
            answer=str(result.get("result") or self._last_text),
            structured=result.get("structured_output"),
            denied=[
                _describe_tool(denial.get("tool_name"), part(denial, "tool_input"))
                for denial in parts(result, "permission_denials")
            ],
            context_tokens=self._context_tokens,
        )
        if self._session:
            outcome.session = Session(self._session, _amount(result.get("total_cost_usd")) or 0)
        self._read_cost(outcome, end.resumed_at_cost)
        was_stopped_by_us = end.stopped in (INTERRUPTED, EXTRA_USAGE) or self._other_mode
        if outcome.cost is None and was_stopped_by_us and not self._may_have_spent:
            outcome.cost = 0
        if end.stopped == EXTRA_USAGE or self._is_extra_usage():
            outcome.is_extra_usage = True
            outcome.resets_at = whole(self._rate_limit.get("resetsAt")) or None
        if self._other_mode:
            outcome.kind, outcome.hint = OutcomeKind.REFUSED, _MODE_FIX
            outcome.error = (
                f"A policy has turned down Claude Code's permission mode {self._wanted_mode}. "
                f"In {self._other_mode} mode it would be denied its work."
            )
            return outcome
        if self._has_succeeded():
            return outcome
        if not (self._read_failed_start(outcome, end) or self._read_api_failure(outcome)):
            self._read_other_failure(outcome, end)
        return outcome

    def _has_succeeded(self) -> bool:
        is_success = self._result.get("subtype", "success") == "success"
        return self.has_result and is_success and not self._result.get("is_error")

    def _read_failed_start(self, outcome: Outcome, end: Exit) -> bool:
        said = _last_words(end.stderr)
        cause = _errors_in(self._result) or said
        never_began = not self.started and end.code > 0 and not end.stopped
        was_refused = bool(self._result.get("startup_failure_reason"))
        did_nothing = self._result.get("subtype") == "error_during_execution" and not any(
            (outcome.turns, outcome.cost, end.stopped)
        )
        if end.resumed_at_cost is not None and any((never_began, was_refused, did_nothing)):
            outcome.kind, outcome.error, outcome.cost = OutcomeKind.NO_SESSION, cause, 0
            return True
        if was_refused or (never_began and said):
            outcome.kind, outcome.cost = OutcomeKind.REFUSED, 0
            outcome.error = f"Claude Code did not start: {cause}"
            outcome.hint = _ROOT_FIX if "root" in said else "Check it with `claude -p hello`."
            return True
        return False

    def _read_api_failure(self, outcome: Outcome) -> bool:
        """Failures of the account or the setup, which no other attempt would escape."""
        notice = self._api_error
        status = notice.get("api_error_status") or self._result.get("api_error_status")
        cause = str(notice.get("error") or _CAUSE_BY_STATUS.get(whole(status), ""))
        if self._key_rejections and not notice.get("error"):
            cause = "authentication_failed"
        message = outcome.answer[:500] if notice or status else ""
        if cause in _FIXES:
            outcome.kind, outcome.hint = OutcomeKind.REFUSED, _FIXES[cause]
            outcome.error = message or "The API rejected the key or sign-in."
            return True
        return self._read_usage_limit(outcome, cause, message)

    def _read_usage_limit(self, outcome: Outcome, cause: str, message: str) -> bool:
        limit = self._rate_limit
        is_rejected = limit.get("status") == "rejected" and not limit.get("isUsingOverage")
        from_server = str(part(self._api_error, "api_error_params").get("server_message", ""))
        is_named = self._api_error.get("api_error") == "usage_limit_reached"
        if not (is_named or is_rejected or "usage limit" in from_server):
            if cause == "rate_limit":
                outcome.kind, outcome.error = OutcomeKind.THROTTLED, message
            return cause == "rate_limit"
        outcome.kind, outcome.error = OutcomeKind.LIMIT, message or "The usage limit is reached."
        if is_rejected:
            outcome.resets_at = whole(limit.get("resetsAt")) or None
        elif date := re.search(r"\d{4}-[01]\d-[0-3]\d at [0-2]\d:[0-5]\d(?= UTC)", from_server):
            outcome.resets_at = calendar.timegm(time.strptime(date[0], "%Y-%m-%d at %H:%M"))
        return True

    def _read_other_failure(self, outcome: Outcome, end: Exit) -> None:
        subtype = self._result.get("subtype")
        if end.stopped == INTERRUPTED:
            outcome.kind, outcome.error = OutcomeKind.INTERRUPTED, INTERRUPTED
        elif end.stopped == EXTRA_USAGE:
            outcome.kind, outcome.error = OutcomeKind.LIMIT, EXTRA_USAGE
        elif subtype == "error_max_budget_usd":
            outcome.kind = OutcomeKind.BUDGET
            outcome.error = "Claude Code reached the --max-budget-usd limit"
        elif subtype == "error_max_turns":
            outcome.kind = OutcomeKind.ERROR
            outcome.error = "Claude Code reached the --max-turns limit"
        elif end.stopped or self._result or end.code:
            is_outage = self._api_error.get("error") == "server_error"
            outcome.kind = OutcomeKind.OUTAGE if is_outage else OutcomeKind.ERROR
            outcome.error = end.stopped or self._cause_of(end)

    def _cause_of(self, end: Exit) -> str:
        reported = _errors_in(self._result) or str(self._result.get("result") or "")
        if cause := reported or _last_words(end.stderr):
            return cause[:500]
        if end.code < 0:
            return f"Claude Code was killed by signal {-end.code}"
        return f"Claude Code exited {end.code}"

    def _read_cost(self, outcome: Outcome, resumed_at_cost: int | None) -> None:
        outcome.cost = _amount(self._result.get("total_cost_usd"))
        uses = _uses(part(self._result, "modelUsage"))
        if outcome.cost is not None and resumed_at_cost is not None:
            # After --resume, the total and modelUsage cover the whole session.
            since = "model_usage_since_last_result"
            uses = [use for each in self._results for use in _uses(part(each, since))]
            if since in self._result:
                outcome.cost = sum(use.micros for use in uses)
            elif outcome.cost >= resumed_at_cost:
                outcome.cost -= resumed_at_cost
        outcome.models = _adding_up_to(outcome.cost or 0, uses or [self._use_without_a_cost()])

    def _use_without_a_cost(self) -> ModelUse:
        if "usage" in self._result:
            tokens = _tokens_in(part(self._result, "usage"))
        else:
            tokens = Tokens().plus(*(call.tokens for call in self._calls.values()))
        return ModelUse(self._model or "unknown", "unknown", 0, tokens)


def _tool_results(line: Json) -> Iterator[ToolResult]:
    for block in parts(part(line, "message"), "content"):
        if block.get("type") == "tool_result":
            texts = [str(piece.get("text", "")) for piece in parts(block, "content")]
            text = "\n".join(texts) if texts else str(block.get("content") or "")
            yield ToolResult(
                text, bool(block.get("is_error")), bool(line.get("parent_tool_use_id"))
            )


def _describe_tool(name: Any, given: Json) -> str:
    detail = next((given[key] for key in _TELLING_INPUTS if key in given), "")
    return f"{name} {detail}".strip()


def _errors_in(result: Json) -> str:
    errors = result.get("errors")
    return "; ".join(map(str, errors)) if isinstance(errors, list) else ""


def _last_words(stderr: str) -> str:
    return " ".join(stderr.strip().splitlines()[-3:])[-500:]


def _tokens_in(usage: Json) -> Tokens:
    return Tokens(*(whole(usage.get(key)) for key in _USAGE_KEYS))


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


def _adding_up_to(total: int, uses: list[ModelUse]) -> list[ModelUse]:
    """The dearest model takes whatever the parts differ from the total by."""
    dearest, *others = sorted(uses, key=lambda use: -use.micros)
    if not (total or any(dearest.tokens)):
        return []
    return [dearest._replace(micros=total - sum(use.micros for use in others)), *others]


def _amount(value: Any) -> int | None:
    micros = micros_of(value)
    if micros is not None and 0 <= micros < 1_000_000_000 * DOLLAR:
        return micros
    return None

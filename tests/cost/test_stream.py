import json

from hypothesis import given
from hypothesis import strategies as st

from taskgraph_git.agent import logs
from taskgraph_git.agent.backend import Exit
from taskgraph_git.agent.claude.transcript import ClaudeTranscript
from taskgraph_git.ui.agent_log import log_lines

VOCABULARY = """
    type subtype result assistant message content usage model id event stream_event init error
    message_start message_delta tool_use tool_result text input total_cost_usd modelUsage
    costUSD model_usage_since_last_result num_turns errors is_error permission_denials
    rate_limit_event rate_limit_info status rejected resetsAt input_tokens api_retry <synthetic>
    rate_limit
"""
WORDS = st.sampled_from(VOCABULARY.split())
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=5),
    max_leaves=12,
)
KINDS = st.sampled_from(["result", "assistant", "stream_event", "rate_limit_event", "system"])
EVENTS = st.builds(lambda kind, rest: rest | {"type": kind}, KINDS, st.dictionaries(WORDS, VALUES))


@given(st.lists(EVENTS, max_size=4), st.integers(-9, 2), st.none() | st.integers(0, 10**7))
def test_any_events_give_an_outcome_whose_models_add_up(events, exit_code, resumed_at):
    transcript = ClaudeTranscript()
    for event in events:
        transcript.events(event)
    outcome = transcript.outcome(Exit(exit_code, resumed_at_cost=resumed_at))
    assert (outcome.cost or 0) >= 0
    if outcome.cost:
        assert sum(use.micros for use in outcome.models) == outcome.cost


def test_no_kind_of_event_can_act_on_the_terminal():
    text = "clear \x1b[2J"
    blocks = [{"type": "text", "text": text}, {"type": "tool_use", "name": text}]
    lines = [
        {"type": "text", "text": text},
        {"type": "system", "subtype": "api_retry", "error": text},
        {"type": "assistant", "message": {"content": blocks}},
        {"type": "user", "message": {"content": [{"type": "tool_result", "content": text}]}},
    ]
    events = [event for line in lines for event in ClaudeTranscript().events(line)]
    shown = "".join(line for event in events for line in log_lines(event))
    assert (shown.count("clear"), shown.count("\x1b")) == (5, 0)


def test_half_lines_wait_and_overlong_ones_are_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MAX_LINE_BYTES", 64)
    log = tmp_path / "log"
    reader = logs.LogReader(log)
    text = f'{json.dumps({"n": 1})}\n{json.dumps({"n": "x" * 200})}\n{{"n": 3}}\n'.encode()
    events = []
    for end in range(len(text) + 1):
        log.write_bytes(text[:end])
        events += reader.new_lines()
    assert events == [{"n": 1}, {"n": 3}]

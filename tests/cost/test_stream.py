import json

from hypothesis import given
from hypothesis import strategies as st

from taskgraph_git.agent import stream
from taskgraph_git.agent.outcome import judge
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
    transcript = stream.Transcript()
    for event in events:
        transcript.feed(event)
        assert "\x1b" not in "".join(log_lines(event))
    outcome = judge(transcript, exit_code=exit_code, resumed_at_cost=resumed_at)
    assert (outcome.cost or 0) >= 0
    if outcome.cost:
        assert sum(use.micros for use in outcome.models) == outcome.cost


def test_half_lines_wait_and_overlong_ones_are_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "MAX_LINE_BYTES", 64)
    log = tmp_path / "log"
    reader = stream.LogReader(log)
    text = f'{json.dumps({"n": 1})}\n{json.dumps({"n": "x" * 200})}\n{{"n": 3}}\n'.encode()
    events = []
    for end in range(len(text) + 1):
        log.write_bytes(text[:end])
        events += reader.new_events()
    assert events == [{"n": 1}, {"n": 3}]

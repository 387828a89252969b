import pytest

from support.repo import task


def resumed(agent):
    return [call.flag("--resume") is not None for call in agent.calls()]


def test_sessions_are_fresh_by_default(repo, agent):
    repo.plan(task(1), task(2))
    assert "fresh" not in repo.loop().stdout
    assert resumed(agent) == [False, False]


def test_a_resumed_iteration_is_charged_only_its_own_cost(repo, agent):
    repo.plan(task(1), task(2), task(3))
    agent.does("finish(); result([0.5, 0.8, 1.0][len(calls)])")
    out = repo.loop("--reuse-session").stdout
    first, second, _ = agent.calls()
    assert second.flag("--resume") == f"session-{first.pid}"
    assert second.prompt.startswith("A new iteration starts")
    assert "Iteration 1 · fresh · $0.50" in out
    assert "Iteration 2 · resumed · $0.30" in out
    assert "# Iteration 2: success · resumed · $0.30" in repo.read(".taskgraph/progress.txt")
    assert repo.spend() == {"1": (0.5, 1), "2": (0.3, 1), "3": (0.2, 1)}


@pytest.mark.parametrize(
    "first",
    [
        "finish(); fail()",
        "finish(); time.sleep(60)",
        "pass",
        "finish(); result(text='<loop-complete>all done</loop-complete>')",
        "finish(); api_call(100_000)",
    ],
    ids=["failed", "timed out", "no progress", "wrongly complete", "context full"],
)
def test_what_starts_a_fresh_session(repo, agent, first):
    repo.plan(task(1), task(2), timeoutMs=4000)
    agent.does(f"if calls: finish()\nelse: {first}")
    repo.loop("--reuse-session", "-n", 2)
    assert resumed(agent) == [False, False]


def test_no_session_was_reported(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("session = None; start(); finish()")
    repo.loop("--reuse-session")
    assert resumed(agent) == [False, False]


def test_a_subagents_context_does_not_count(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("finish(); api_call(99_999); api_call(500_000, parent_tool_use_id='t')")
    repo.loop("--reuse-session")
    assert resumed(agent) == [False, True]


@pytest.mark.parametrize(("limit", "expected"), [(0, False), (1000, False), (1001, True)])
def test_the_context_limit_can_be_set(repo, agent, limit, expected):
    repo.plan(task(1), task(2), resumeMaxContextTokens=limit)
    agent.does("finish(); api_call(1000)")
    repo.loop("--reuse-session")
    assert resumed(agent) == [False, expected]


def test_another_model_or_effort_starts_afresh(repo, agent):
    repo.plan(*(task(n, complexity=score) for n, score in enumerate((2, 3, 5, 8), 1)))
    repo.loop("--reuse-session")
    assert resumed(agent) == [False, True, False, False]


def test_parallel_tasks_start_afresh(repo, agent):
    repo.plan(task(1), task(2, 1))
    repo.parallel("--reuse-session")
    assert resumed(agent) == [False, False]


def test_a_session_that_cannot_be_resumed_is_replaced(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("""
        if flag("--resume"):
            result(0, is_error=True, num_turns=0, startup_failure_reason="resume_target_not_found")
            sys.exit(1)
        finish()
    """)
    assert "2 tasks completed in 2 iterations" in repo.loop("--reuse-session").stdout
    assert resumed(agent) == [False, True, False]
    assert repo.spend() == {"1": (0.1, 1), "2": (0.1, 1)}

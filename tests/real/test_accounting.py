"""The real Claude Code, with a scripted model behind it."""

import json
import os
import signal
import threading
import time
from contextlib import suppress

import psutil
import pytest

from support.agent import eventually, is_alive
from support.mock_api import Refusal, bash, use
from support.models import developer
from support.repo import finished, task


def ready(repo, *tasks, **settings):
    repo.plan(*tasks, **settings)
    repo.hand_to_ordinary_user()


def assert_paid_what_was_billed(repo, api):
    assert api.billed > 0
    assert round(sum(usd for usd, _ in repo.spend().values()), 6) == api.billed
    assert repo.json("usage")["total"]["usd"] == api.billed


def test_a_diamond_in_parallel(repo, api):
    ready(repo, task(1, complexity=2), task(2, 1, complexity=9), task(3, 1), task(4, 2, 3))
    api.model = developer
    repo.taskgraph("loop", "--parallel", "--merge", "--trust", "--verify", "test -f README.md")
    assert repo.statuses(revision="HEAD") == dict.fromkeys("1234", "done")
    assert {"saw-1.txt"} <= {*repo.read("saw-2.txt").split()} & {*repo.read("saw-3.txt").split()}
    assert {"saw-1.txt", "saw-2.txt", "saw-3.txt"} <= {*repo.read("saw-4.txt").split()}
    asked = {q.task["id"]: (q.model, q.body["output_config"]["effort"]) for q in api.questions}
    assert "sonnet" in asked["1"][0]
    assert (asked["1"][1], asked["2"][1]) == ("low", "high")
    assert_paid_what_was_billed(repo, api)
    calls = [call for row in repo.json("report")["rows"] for call in row["calls"]]
    assert sorted(call["usd"] for call in calls) == sorted(api.costs)
    assert {call["tokens"]["output"] for call in calls} == {500}
    assert "› Bash" in repo.taskgraph("logs", 4).stdout
    repo.assert_tidy()


@pytest.mark.parametrize("tools", [None, ["Write", "Bash(git add:*)", "Bash(git commit:*)"]])
def test_a_forgotten_status_is_given_in_the_same_session(repo, api, tools):
    ready(repo, task(1), allowedTools=tools, land="squash")

    def model(question):
        if question.turn:
            return "Done."
        if "without reporting" not in question.prompt:
            return use("Write", file_path="work.txt", content="work")
        (command,) = (line for line in question.prompt.splitlines() if "FILES" in line)
        return bash(command.replace("FILES", "work.txt").replace(" ID ", " 1 "))

    api.model = model
    repo.parallel()
    assert '"name": "Write"' in json.dumps(api.questions[-1].body["messages"])
    assert (repo.subjects()[0], repo.spend()["1"][1]) == ("What changed", 2)
    assert_paid_what_was_billed(repo, api)


def test_a_resumed_session(repo, api):
    ready(repo, task(1), task(2), task(3))
    api.model = developer
    assert repo.loop("--reuse-session").stdout.count("· resumed ·") == 2
    assert "Task 1" in json.dumps(api.questions[-1].body["messages"])
    assert len(set(repo.spend().values())) == 1
    assert_paid_what_was_billed(repo, api)


def test_a_session_that_is_gone(repo, api):
    ready(repo, task(1), task(2))
    api.model = developer
    # Our own commit between the two iterations runs this.
    forget = '#!/bin/sh\nrm -rf "$CLAUDE_CONFIG_DIR/projects"\n'
    repo.write(".git/hooks/reference-transaction", forget).chmod(0o755)
    assert "could not be resumed" in repo.loop("--reuse-session").stdout
    assert repo.statuses() == {"1": "done", "2": "done"}
    assert_paid_what_was_billed(repo, api)


def test_the_turn_limit(repo, api):
    ready(repo, task(1))
    api.model = lambda question: bash("true")
    assert "reached the --max-turns limit" in repo.loop("--max-turns", 2, code=1).stdout
    assert_paid_what_was_billed(repo, api)


def test_the_budget(repo, api):
    ready(repo, task(1))
    api.model = lambda question: bash("true")
    assert "--max-budget-usd reached" in repo.loop("--max-budget-usd", 0.3, "-n", 5).stdout
    assert 0.3 <= api.billed < 0.3 + max(api.costs)
    assert_paid_what_was_billed(repo, api)


def test_credit_that_runs_out_halfway(repo, api):
    ready(repo, task(1), task(2))
    broke = Refusal(
        400, "invalid_request_error", "Your credit balance is too low to access the API."
    )
    api.model = lambda question: broke if question.turn else bash("true")
    assert "Add credit" in repo.loop(code=1).stderr
    assert repo.statuses() == {"1": "pending", "2": "pending"}
    assert_paid_what_was_billed(repo, api)


@pytest.mark.parametrize(
    ("refusal", "said"),
    [
        (Refusal(401, "authentication_error", "invalid x-api-key"), "ANTHROPIC_API_KEY"),
        (Refusal(404, "not_found_error", "model: nope"), "--model"),
        (
            Refusal(
                400, "invalid_request_error", "You have reached your specified API usage limits."
            ),
            "resets",
        ),
    ],
)
def test_a_refusal_ends_the_run_at_once(repo, api, refusal, said):
    ready(repo, task(1), task(2))
    api.model = lambda question: refusal
    result = repo.loop(code=1)
    assert (said in result.stderr, result.stdout.count("✗ Iteration")) == (True, 1)
    assert refusal.status != 401 or len(api.questions) <= 4  # Left alone, it tries 11 times.
    assert repo.spend() == {}


def test_a_subagent(repo, api):
    ready(repo, task(1))

    def model(question):
        if not question.task:
            return "Nothing to report."
        if question.turn == 0:
            job = {
                "description": "Look",
                "prompt": "Look around",
                "subagent_type": "general-purpose",
            }
            return use("Agent", **job, model="haiku")
        return (
            bash("taskgraph set-status 1 done --no-changes Fine") if question.turn == 1 else "Done."
        )

    api.model = model
    repo.loop()
    assert len(repo.json("usage", "--by", "model")["rows"]) == 2
    assert_paid_what_was_billed(repo, api)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_or_a_kill(repo, api, number):
    ready(repo, task(1))
    api.model = lambda question: bash("sleep 301")
    loop = repo.start_loop("--parallel", "--merge")

    def sleeping():
        started = psutil.Process(loop.pid).children(recursive=True)
        with suppress(psutil.Error):
            return next((each.pid for each in started if each.name() == "sleep"), None)

    pid = eventually(sleeping)
    loop.send_signal(number)
    finished(loop, None)
    eventually(lambda: not is_alive(pid), seconds=15)
    api.model = developer
    repo.parallel()
    assert repo.spend()["1"][1] == 2
    assert_paid_what_was_billed(repo, api)


def test_an_interrupt_while_the_model_thinks(repo, api):
    ready(repo, task(1))
    thinking, never = threading.Event(), threading.Event()

    def model(question):
        if question.turn:
            thinking.set()
            never.wait(60)
        return bash("true")

    api.model = model
    loop = repo.start_loop()
    assert thinking.wait(60)
    loop.send_signal(signal.SIGINT)
    assert "Interrupted" in finished(loop, 130)
    assert_paid_what_was_billed(repo, api)
    never.set()


def test_allowed_tools_work_as_any_user_and_deny_the_rest(repo, api):
    repo.plan(task(1), allowedTools=["Write", "Bash(git:*)"])
    steps = [
        use("Write", file_path=str(repo.path / "new.txt"), content="hi"),
        bash("touch forbidden"),
        bash("git add new.txt && git commit -m Add && taskgraph set-status 1 done"),
        "Done.",
    ]
    api.model = lambda question: steps[question.turn]
    out = repo.loop().stdout
    assert repo.statuses() == {"1": "done"}, out
    assert "Permission denied: Bash touch forbidden" in out
    assert not (repo.path / "forbidden").exists()


@pytest.mark.skipif(os.getuid() != 0, reason="Claude Code refuses only root")
def test_root_is_told_what_to_do(repo, api):
    repo.plan(task(1))
    assert "loop.allowedTools" in repo.loop("--no-sandbox", code=1).stderr
    assert repo.spend() == {}


def test_subagents_pass_the_budget_by_one_call_at_most(repo, api):
    ready(repo, task(1))
    helper = use("Agent", description="Help", prompt="Help", subagent_type="general-purpose")

    def model(question):
        time.sleep(0.2)  # So that calls side by side overlap.
        return [helper] * 8 if question.task else bash("true")

    api.model = model
    repo.loop("--max-budget-usd", 0.25)
    assert 0.25 <= api.billed <= 0.25 + max(api.costs)
    assert_paid_what_was_billed(repo, api)


def test_a_passing_429_is_retried(repo, api):
    ready(repo, task(1))
    busy = [Refusal(429, "rate_limit_error", "Slow down")]
    api.model = lambda question: busy.pop() if busy else developer(question)
    assert "limiting requests" in repo.loop(env={"CLAUDE_CODE_MAX_RETRIES": "0"}).stdout
    assert (repo.statuses(), repo.spend()["1"][1]) == ({"1": "done"}, 1)

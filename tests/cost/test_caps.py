"""Caps hold, and nothing is booked that was not spent."""

import signal
import time

import pytest

from taskgraph_git.spend.prices import Prices
from taskgraph_git.spend.tokens import Tokens
from taskgraph_git.tasks.project import Project

from support.repo import finished, task


def extra_usage(seconds):
    info = {"status": "rejected", "isUsingOverage": True, "resetsAt": int(time.time()) + seconds}
    return info["resetsAt"], f"say(type='rate_limit_event', rate_limit_info={info})"


def test_in_a_new_project_each_further_agent_is_taken_to_cost_two_dollars(repo, agent):
    repo.plan(*map(task, range(1, 9)))
    agent.does("announce(task); wait_for('1'); wait_for('2'); finish(); result(3)")
    assert repo.json("loop", "--trust", "--parallel", 8, "--max-cost", 5)["total"]["usd"] == 6


def test_a_worker_that_waits_on_a_guess_starts_once_costs_are_known(repo, agent):
    repo.plan(*map(task, range(1, 5)))
    repo.parallel("--max-cost", 1, workers=4)
    assert set(repo.statuses().values()) == {"done"}


def test_live_cost_counts(repo, agent):
    repo.plan(task(1), task(2), task(3, 2))
    agent.does("""
        if task == "1":
            api_call(1_200_000); announce("spent"); wait_for("go")
        wait_for("spent"); time.sleep(0.5); finish(); result(4.8 if task == "1" else 0.1)
    """)
    loop = repo.start_loop("--parallel", "--merge", "--max-cost", 5)
    next(line for line in loop.stdout if "Task 2 landed" in line)
    time.sleep(0.5)
    agent.announce("go")
    finished(loop)
    assert sorted(agent.tasks()) == ["1", "2"]


def test_an_agent_that_dies_without_a_report_counts_by_its_tokens(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("api_call(900_000); sys.exit(137)")
    assert "$3.60 is spent" in repo.parallel("--max-cost", 1, code=None).stdout
    assert len(agent.calls()) == 1


@pytest.mark.parametrize(("before", "usd"), [("", 0), ("start()", 0), ("start(); api_call()", 100)])
def test_only_an_agent_that_made_a_call_counts_as_its_share(repo, agent, before, usd):
    repo.plan(task(1))
    agent.does(f"# start()\n{before}\nannounce('began'); wait_for('never')")
    loop = repo.start_loop("--max-budget-usd", 100)
    agent.wait_for("began")
    loop.send_signal(signal.SIGINT)
    finished(loop, 130)
    assert repo.json("usage")["total"]["usd"] == usd
    assert repo.spend() == ({"1": (usd, 1)} if usd else {})


def test_caps_and_reviewers_in_the_config_hold_until_a_flag_wins(repo, agent):
    repo.plan(*map(task, range(1, 6)), maxBudgetUsd="$2.10", maxCost=50, qa=1)
    agent.does(
        "result(0, structured_output={'score': 90}) if role == 'qa' else (finish(), result(1))"
    )
    assert "no cap" not in repo.loop().stdout
    assert (agent.tasks(), agent.tasks("qa")) == (["1", "2"], ["1"])
    repo.loop("--max-budget-usd", 9, "--qa", 0)
    assert (set(repo.statuses().values()), agent.tasks("qa")) == ({"done"}, ["1"])


@pytest.mark.parametrize("amount", [0, -1, "1,50", "lots", True])
def test_a_cap_that_is_no_amount_is_named(repo, agent, amount):
    repo.plan(task(1))
    repo.configure(loop={"maxBudgetUsd": amount})
    assert "loop.maxBudgetUsd" in repo.loop(code=1).stderr


def test_init_asks_for_a_cap_once(repo):
    terminal = repo.in_terminal("init")
    for answer in ("1,5", "$7.50"):
        terminal.expect("may spend")
        terminal.sendline(answer)
    terminal.expect_exact("capped at $7.50")
    assert '"maxBudgetUsd": 7.5' in repo.read(".taskgraph/config.json")
    repo.in_terminal("init").expect("Already set up")


@pytest.mark.parametrize("mode", [(), ("--parallel", 1, "--merge")], ids=["alone", "parallel"])
def test_a_critical_task_starts_first(repo, agent, mode):
    begun = task(1, complexity=9, status="in-progress", subtasks=[task(1)])
    repo.plan(begun, task(2, complexity=1, priority="critical"))
    repo.loop(*mode, "-n", 1)
    assert agent.tasks() == ["2"]


@pytest.mark.parametrize(("budget", "first"), [(100, "1"), (3, "3")])
def test_when_money_is_short_priority_decides(repo, agent, budget, first):
    urgent = task(4, 3, complexity=1, priority="high")
    repo.plan(task(1, complexity=9), task(2), task(3, complexity=1, priority="low"), urgent)
    repo.parallel("--max-budget-usd", budget, "-n", 1, workers=1)
    assert agent.tasks() == [first]


def test_paid_extra_usage_is_waited_out(repo, agent):
    repo.plan(task(1))
    reset, event = extra_usage(4)
    agent.does(f"attempt == 1 and ({event}, wait_for('never')); finish()")
    assert "paid extra usage" in repo.loop().stdout
    assert (agent.calls()[1].time > reset, repo.statuses()) == (True, {"1": "done"})


def test_under_a_cap_paid_extra_usage_goes_on(repo, agent):
    repo.plan(task(1), task(2))
    agent.does(f"{extra_usage(3600)[1]}; time.sleep(0.3); finish()")
    assert repo.loop("--max-budget-usd", 5).stdout.count("paid extra usage") == 1
    assert agent.tasks() == ["1", "2"]


def test_too_old_a_claude_code_is_named(repo, agent):
    repo.plan(task(1))
    agent.program.write_text("#!/bin/sh\necho '2.0.76 (Claude Code)'\n")
    assert "2.0.76 is too old" in repo.loop(code=1).stderr
    assert "2.0.76 is too old" in repo.taskgraph("doctor", code=1).stdout


@pytest.mark.parametrize(
    ("model", "hour_writes", "micros"),
    [
        ("claude-haiku-4-5-20251001", 0, 1000 * (1 + 5 + 0.1 + 1.25)),
        ("claude-sonnet-4-5", 0, 1000 * (3 + 15 + 0.3 + 3.75)),
        ("claude-sonnet-4-5", 1000, 1000 * (3 + 15 + 0.3 + 6)),
        ("claude-opus-5-6", 1000, 1000 * (4 + 20 + 0.2 + 8)),
        ("a-model-of-our-own", 0, 1000 * (4 + 20 + 0.2 + 5)),
    ],
)
def test_estimates(folder, model, hour_writes, micros):
    tokens = Tokens(1000, 1000, 1000, 1000)
    assert Prices(Project(folder)).estimate(model, tokens, hour_writes) == round(micros)


def test_what_a_critical_task_waits_for_starts_first(repo, agent):
    repo.plan(task(1, priority="high"), task(2, priority="low"), task(3, 2, priority="critical"))
    repo.loop()
    assert agent.tasks() == ["2", "3", "1"]


def test_a_cap_outside_its_section_is_not_ignored(repo, agent):
    repo.plan(task(1))
    repo.configure(maxBudgetUsd=5)
    assert "belongs under loop" in repo.loop(code=1).stderr


def test_planning_obeys_either_cap(repo, agent):
    repo.plan(task(1), maxCost=2)
    repo.taskgraph("expand", 1, code=1)
    assert float(agent.calls()[0].flag("--max-budget-usd")) == 2


def test_planning_retries_a_passing_429(repo, agent):
    repo.plan(task(1))
    agent.does("""
        if attempt == 1:
            api_error("rate_limit", "Too many requests")
        entry = {"id": 1, "title": "T", "description": "D", "testStrategy": "", "complexity": 1}
        result(structured_output={"subtasks": [entry | {"dependencies": []}]})
    """)
    repo.taskgraph("expand", 1)
    assert len(repo.tasks()["1"]["subtasks"]) == 1

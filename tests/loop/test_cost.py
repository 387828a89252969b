import re

import pytest

from support.repo import task


def lines(result):
    return [re.sub(r"\b\d+s\b", "Ns", line) for line in result.stdout.splitlines()]


def test_status_and_summary_lines(repo, agent):
    repo.plan(task(1), task(2), task(3))
    agent.does("finish(); result(0.31 if calls else 0.42, num_turns=15 - 3 * int(task))")
    assert lines(repo.loop("-n", 2)) == [
        "Note: This run has no cap. Give --max-budget-usd USD, or set loop.maxBudgetUsd.",
        "Iteration 1 of 2",
        "  Task 1: Task 1",
        "✓ Iteration 1 · $0.42 · 12 turns · Ns",
        "Iteration 2 of 2",
        "  Task 2: Task 2",
        "✓ Iteration 2 · $0.31 · 9 turns · Ns",
        "",
        "Iteration limit reached · 2 tasks completed in 2 iterations · $0.73 · 21 turns",
    ]
    assert repo.spend(revision="HEAD") == {"1": (0.42, 1), "2": (0.31, 1)}
    assert repo.statuses(revision="HEAD") == {"1": "done", "2": "done", "3": "pending"}
    repo.assert_tidy()


@pytest.mark.parametrize("flags", [(), ("--verbose",)])
def test_the_stream_is_read_with_or_without_verbose(repo, agent, flags):
    repo.plan(task(1))
    agent.does("""
        tool = {"type": "tool_use", "name": "Bash", "input": {"command": "make it"}}
        say(type="assistant", message={"id": "1", "content": [tool]})
        finish()
    """)
    out = repo.loop(*flags).stdout
    assert agent.calls()[0].argv[:4] == ["-p", "--output-format", "stream-json", "--verbose"]
    assert "$0.10" in out
    assert ("Bash make it" in out) == bool(flags)


def test_the_progress_file_names_score_setup_and_cost(repo, agent):
    repo.plan(task(1, complexity=2))
    agent.does("finish(); result(0.12, num_turns=6)")
    assert "✓ Iteration 1 · sonnet, low effort · $0.12 · 6 turns · Ns" in lines(repo.loop())
    expected = "# Iteration 1: success · complexity 2 · sonnet, low effort · $0.12 · 6 turns · "
    assert expected in repo.read(".taskgraph/progress.txt")


def test_another_progress_file(repo, agent):
    repo.plan(task(1))
    repo.loop("--progress-file", repo.home / "log.txt")
    assert "# Iteration 1: success" in (repo.home / "log.txt").read_text()


def test_max_turns_is_passed_on_and_three_in_a_row_end_the_run(repo, agent):
    repo.plan(task(1))
    agent.does("fail(subtype='error_max_turns')")
    result = repo.loop("--max-turns", 7, "-n", 9, code=1)
    assert [call.flag("--max-turns") for call in agent.calls()] == ["7"] * 3
    assert result.stdout.count("Claude Code reached the --max-turns limit") == 3
    assert "Claude Code reached the --max-turns limit" in repo.read(".taskgraph/progress.txt")
    assert "Three errors in a row" in result.stderr
    assert repo.statuses() == {"1": "pending"}


def test_an_error_on_the_last_iteration_exits_1(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("finish() if task == '1' else fail(subtype='error_max_turns')")
    assert repo.json("loop", "--trust", code=1)["status"] == "error"


def test_a_success_ends_a_row_of_errors(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("finish() if len(calls) in (2, 5) else fail()")
    repo.loop("-n", 6)
    assert set(repo.statuses().values()) == {"done"}


def test_each_iteration_gets_what_is_left_down_to_the_floor(repo, agent):
    repo.plan(*map(task, range(1, 6)))
    agent.does("finish(); result(0.4)")
    out = repo.loop("--max-budget-usd", "$1.44").stdout
    assert [call.flag("--max-budget-usd") for call in agent.calls()] == ["1.44", "1.04", "0.64"]
    assert "--max-budget-usd reached · 3 tasks completed in 3 iterations · $1.20" in out


def test_exactly_the_floor_is_enough(repo, agent):
    repo.plan(task(1))
    assert repo.json("loop", "--trust", "--max-budget-usd", "0.24")["iterations"] == 0
    assert repo.json("loop", "--trust", "--max-budget-usd", "0.25")["iterations"] == 1


def test_an_agent_that_uses_up_the_budget_ends_the_run_with_0(repo, agent):
    repo.plan(task(1))
    agent.does("fail(1.03, 'error_max_budget_usd')")
    assert repo.json("loop", "--trust", "-n", 5, "--max-budget-usd", 1)["status"] == "budget"
    assert repo.spend() == {"1": (1.03, 1)}


def test_an_unknown_cost_counts_as_the_whole_budget(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("finish() if task == '1' else os.kill(os.getpid(), 9)")
    result = repo.loop("--max-budget-usd", 2, "-n", 5, code=1)
    assert "cost unknown, counted as $1.90" in result.stdout
    assert "Stopped on an error · 1 task completed in 2 iterations · $2.00" in result.stdout
    assert repo.spend() == {"1": (0.1, 1), "2": (1.9, 1)}


def test_without_a_budget_an_unknown_cost_makes_the_total_a_lower_bound(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("finish() if task == '1' else os._exit(3)")
    out = repo.loop(code=1).stdout
    assert "✗ Iteration 2 · cost unknown · " in out
    assert "· at least $0.10 ·" in out
    assert repo.spend()["2"] == (0, 1)
    assert repo.tasks()["2"]["spend"]["durationMs"] > 0


def test_a_parallel_task_with_an_unknown_cost_adds_only_its_time(repo, agent):
    repo.plan(task(1))
    agent.does("os.kill(os.getpid(), 9)")
    out = repo.parallel("--max-budget-usd", 2, code=1).stdout
    assert "cost unknown, counted as $2.00" in out
    assert "$2.00 of the total is in no task's spend" in out
    assert repo.spend() == {"1": (0, 1)}


def test_an_older_claude_code_works_without_the_cost(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("if False: start()\nfinish(); print('All done.'); sys.exit(0)")
    assert "All tasks complete · 2 tasks completed" in repo.loop().stdout


def test_show_adds_up_every_run(repo, agent):
    repo.plan(task(1))
    agent.does("commit(); result(0.62)")
    repo.loop("--id", 1)
    repo.loop("--id", 1)
    assert "2 loop iterations · $1.24 · " in repo.taskgraph("show", 1).stdout
    assert repo.json("show", 1)["task"]["spend"].keys() == {"usd", "durationMs", "iterations"}


def test_a_subtask_counts_on_its_parent(repo, agent):
    repo.plan(task(1, status="in-progress", subtasks=[task(1), task(2, 1)]))
    repo.loop()
    assert agent.tasks() == ["1.1", "1.2"]
    assert repo.spend() == {"1": (0.2, 2)}
    assert repo.statuses() == {"1": "done"}
    assert not any("spend" in subtask for subtask in repo.tasks()["1"]["subtasks"])


@pytest.mark.parametrize("erase", ["git stash -q", "git reset -q --hard HEAD~2 || true"])
def test_an_agent_cannot_erase_spend(repo, agent, erase):
    repo.plan(task(1), task(2))
    agent.does(f"task == '2' and sh('{erase}'); finish()")
    repo.loop("-n", 2)
    assert repo.spend(revision="HEAD") == {"1": (0.1, 1), "2": (0.1, 1)}


def test_spend_outlives_a_tasks_file_that_the_agent_broke(repo, agent):
    repo.plan(task(1))
    agent.does("write('.taskgraph/tasks/tasks.json', '{')")
    assert "line 1" in repo.loop(code=1).stderr
    repo.git("checkout", ".")
    agent.does("finish()")
    repo.loop()
    assert repo.spend() == {"1": (0.2, 2)}


def test_only_the_tasks_file_is_committed(repo, agent):
    repo.plan(task(1))
    repo.write("mine.txt", "staged")
    repo.git("add", "mine.txt")
    repo.write("README.md", "edited")
    agent.does("done('done --no-changes Fine')")
    repo.loop()
    assert repo.git("show", "--name-only", "--format=", "HEAD") == repo.tasks_file
    assert repo.git("status", "--porcelain").split() == ["M", "README.md", "A", "mine.txt"]


def test_a_very_long_event_line(repo, agent):
    repo.plan(task(1))
    agent.does("say(type='user', text='x' * 5_000_000); finish()")
    repo.loop()
    assert repo.spend() == {"1": (0.1, 1)}


@pytest.mark.parametrize("flag", ["--max-budget-usd", "--max-cost"])
@pytest.mark.parametrize("amount", ["nan", "inf", "-1", "0", "2,50", "ten"])
def test_bad_amounts_are_refused_by_name(repo, agent, flag, amount):
    repo.write_tasks(task(1))
    assert f'{flag} cannot be "{amount}"' in repo.loop(f"{flag}={amount}", code=2).stderr
    assert agent.calls() == []

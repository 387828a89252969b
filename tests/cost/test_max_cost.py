import pexpect
import pytest

from support.repo import task


def test_with_no_terminal_it_stops_before_the_cap_could_be_passed(repo, agent):
    repo.plan(*map(task, range(1, 6)))
    agent.does("finish(); result([0.3, 0.8, 0.2, 0.1][len(calls)])")
    out = repo.loop("--max-cost", 2, "--max-budget-usd", 5).stdout
    assert "--max-cost reached · 3 tasks completed in 3 iterations · $1.30" in out
    assert "could take that to $2.10" in out


def test_the_first_iteration_has_no_estimate_and_is_never_stopped(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("finish(); result(3)")
    repo.loop("--max-cost", 0.25)
    assert repo.spend() == {"1": (3, 1)}
    assert agent.calls()[0].flag("--max-budget-usd") is None


def test_each_running_iteration_counts_once_more(repo, agent):
    repo.plan(task(1), *(task(n, 1) for n in range(2, 6)))
    agent.does("finish(); result(1)")
    repo.parallel("--max-cost", 3.5, workers=4)
    assert len(agent.calls()) == 3


@pytest.mark.parametrize(
    ("answers", "iterations"), [(["s"], 1), (["c", "s"], 2), (["+", "+", "s"], 2), (["a"], 1)]
)
def test_the_card_in_a_terminal(repo, agent, answers, iterations):
    repo.plan(task(1), task(2), task(3))
    agent.does("finish(); result(1)")
    terminal = repo.in_terminal("loop", "--trust", "--plain", "--max-cost", "1.5")
    terminal.expect_exact("$1.00 spent · cap $1.50 · 67% used")
    for answer in answers:
        terminal.expect("Your choice")
        terminal.sendline(answer)
    terminal.expect(pexpect.EOF)
    assert "--max-cost reached" in terminal.before
    assert (terminal.wait(), len(agent.calls())) == (0, iterations)


@pytest.mark.parametrize("mode", [(), ("--parallel", "--merge")])
@pytest.mark.parametrize(("answer", "status"), [("a", "done"), ("s", "pending")])
def test_accepting_takes_work_that_reviewers_turned_down(repo, agent, mode, answer, status):
    repo.plan(task(1))
    agent.does(
        "(finish(), result(2)) if role == 'developer' else result(structured_output={'score': 70})"
    )
    terminal = repo.in_terminal("loop", "--trust", "--plain", "--qa", "1", "--max-cost", "4", *mode)
    terminal.expect("Your choice")
    terminal.sendline(answer)
    terminal.expect(pexpect.EOF)
    assert (repo.statuses(), agent.tasks()) == ({"1": status}, ["1"])


def test_the_first_workers_go_by_what_earlier_iterations_cost(repo, agent):
    repo.plan(*map(task, range(1, 8)))
    agent.does("finish(); result(1)")
    repo.parallel("-n", 1)
    assert repo.json("loop", "--parallel", 6, "--merge", "--max-cost", 2)["total"]["usd"] == 2

import pytest

from taskgraph_git.spend.budget import Shares
from taskgraph_git.tasks.money import CENT, DOLLAR

from support.repo import task

# Like Claude Code, it stops when its budget is used up. Its progress is kept in the worktree.
PRICED = """
    budget, paid = float(flag("--max-budget-usd")), Path(f"paid-{task}")
    left = round(PRICE - float(paid.read_text() if paid.exists() else 0), 6)
    spent = min(left, budget)
    write(paid, str(PRICE - left + spent)); commit(); time.sleep(0.2)
    log(role="end", cost=spent)
    fail(spent, "error_max_budget_usd") if spent < left else (done(), result(spent))
"""


def most_at_stake(agent):
    settled, running, most = 0, {}, 0
    for call in agent.calls():
        if call.role == "end":
            settled += call.cost
            del running[call.task]
        else:
            running[call.task] = float(call.flag("--max-budget-usd"))
        most = max(most, settled + sum(running.values()))
    return round(most, 6)


@pytest.mark.parametrize("workers", [1, 4, 12])
def test_twelve_dollar_tasks_under_six_fifty_end_with_six_done(repo, agent, workers):
    repo.plan(*map(task, range(1, 13)))
    agent.does(PRICED.replace("PRICE", "1"))
    result = repo.json("loop", "--trust", "--parallel", workers, "--merge", "--max-budget-usd", 6.5)
    assert (result["status"], result["tasksCompleted"]) == ("budget", 6)
    assert most_at_stake(agent) <= 6.5
    assert result["total"]["usd"] == round(sum(usd for usd, _ in repo.spend().values()), 6)


@pytest.mark.parametrize(("cut_off", "share"), [(False, 120 * CENT), (True, 2 * DOLLAR)])
def test_a_share_has_a_margin_over_what_the_dearest_agent_spent(cut_off, share):
    shares = Shares(12 * DOLLAR)
    shares.learn(DOLLAR, cut_off=cut_off)
    shares.learn(50 * CENT, cut_off=False)
    assert shares.offer(spent=0, idle_workers=12) == share


def test_a_task_that_used_up_only_its_share_is_continued(repo, agent):
    repo.plan(*map(task, range(1, 5)))
    agent.does(PRICED.replace("PRICE", "(5 if task == '1' else 0.5)"))
    repo.parallel("--max-budget-usd", 10, workers=4)
    assert set(repo.statuses().values()) == {"done"}
    assert repo.spend()["1"][0] == 5
    assert repo.spend()["1"][1] > 1
    assert most_at_stake(agent) <= 10


def test_failed_attempts_count_against_the_cap(repo, agent):
    repo.plan(*map(task, range(1, 9)))
    agent.does("fail(min(1, float(flag('--max-budget-usd'))))")
    repo.parallel("--max-budget-usd", 5, workers=4, code=1)
    assert 4.75 < repo.json("usage")["total"]["usd"] <= 5


def test_an_integrator_gets_a_share_too(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("""
        if role == "integrator":
            keep_both_sides()
        else:
            announce(task); wait_for("1"); wait_for("2"); write("shared.txt"); done(); result(1)
    """)
    repo.parallel("--max-budget-usd", 5)
    assert 0 < float(agent.calls("integrator")[0].flag("--max-budget-usd")) <= 3


def test_n_caps_developer_runs(repo, agent):
    repo.plan(*map(task, range(1, 6)))
    assert "Iteration limit reached · 2 tasks" in repo.parallel("-n", 2).stdout
    repo.assert_tidy()

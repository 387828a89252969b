import random

import pytest

from taskgraph_git.tasks.receipts import account_of

from support.repo import TASKS


def squash_and_spend_again(repo):
    repo.on("side", lambda: repo.add_spend(1, 1))
    repo.on("main", lambda: repo.git("merge", "--squash", "side"), lambda: repo.add_spend(1, 2))
    repo.on("side", lambda: repo.add_spend(1, 4))
    repo.on("main")


@pytest.mark.parametrize(
    ("choice", "spend"),
    [("exact", (7, 3)), ("sum", (8, 4)), ("max", (5, 2)), ("ours", (3, 2)), ("theirs", (5, 2))],
)
def test_ways_to_settle_spend_after_a_squash(repo, choice, spend):
    squash_and_spend_again(repo)
    assert "3 loop iterations · $7.00" in repo.run("git", "merge", "side", code=1).stderr
    repo.taskgraph("resolve", "--spend", choice)
    assert repo.spend() == {"1": spend}
    assert account_of(repo.tasks()["1"]).exact.micros == 7_000_000
    repo.git("commit", "--no-edit")


@pytest.mark.parametrize("merge", [{"spend": "exact"}, {"Spend": " Exact"}])
def test_the_setting_settles_it_without_stopping(repo, merge):
    squash_and_spend_again(repo)
    repo.on("main", lambda: repo.configure(merge=merge))
    repo.git("merge", "side")
    assert repo.spend() == {"1": (7, 3)}


def test_equal_amounts_from_different_runs_both_count_without_float_dust(repo):
    for branch in ("side", "main"):
        repo.on(branch, lambda: repo.add_spend(1, 0.1), lambda: repo.add_spend(1, 0.050001))
    repo.git("merge", "side", code=1)
    repo.taskgraph("resolve", "--spend", "exact")
    assert '"usd": 0.300002,' in repo.read(TASKS)


def test_exact_says_when_it_cannot_know(repo):
    for branch, usd in (("side", 1), ("main", 2)):
        repo.on(branch)
        repo.edit_by_hand(lambda tasks, usd=usd: tasks[0].update(spend={"usd": usd}))
        repo.commit()
    repo.git("merge", "side", code=1)
    assert "cannot be known" in repo.taskgraph("resolve", "--spend", "exact", code=1).stderr
    repo.taskgraph("resolve", "--spend", "sum")
    assert repo.tasks()["1"]["spend"]["usd"] == 3


def test_two_branches_that_ran_the_loop_stop_on_spend_alone(repo, agent):
    for branch, cost in (("side", 0.25), ("main", 0.5)):
        agent.does(f"finish(); result({cost})")
        repo.on(branch)
        repo.parallel("--id", 1)
    repo.git("merge", "side", code=1)
    assert [clash["field"] for clash in repo.json("resolve")["clashes"]] == ["spend"]
    repo.taskgraph("resolve", "--spend", "sum")
    repo.git("commit", "--no-edit")
    assert repo.spend(revision="HEAD") == {"1": (0.75, 2)}


def carry_through(repo, choices, command):
    """Run a git command, and settle each clash that stops it."""
    while repo.run("git", *command, code=None).returncode:
        assert repo.git("ls-files", "--unmerged") or command[0] == "cherry-pick"
        repo.taskgraph("resolve", "--spend", choices())
        if command[0] != "rebase":
            break
        command = ["rebase", "--continue"]
    repo.commit()


@pytest.mark.parametrize("seed", range(6))
def test_exact_spend_is_what_was_spent_in_any_history(repo, seed):
    chance, branches, spent = random.Random(seed), ["main", "side", "third"], []
    repo.git("branch", "third")
    ways = ["exact"] if seed % 2 else ["exact", "sum", "max", "ours", "theirs"]
    commits = {}
    for _ in range(14):
        here, other = chance.sample(branches, 2)
        spent.append(chance.randrange(1, 3_000_000))
        repo.on(other, lambda: repo.add_spend(1, spent[-1] / 1e6))
        commits[other] = repo.git("rev-parse", "HEAD")
        repo.on(here)
        commands = [["merge", other], ["merge", "--squash", other], ["rebase", other]]
        commands += [["cherry-pick", commits[other]]]
        carry_through(repo, lambda: chance.choice(ways), chance.choice(commands))
    repo.on("main", lambda: repo.add_spend(1, 0))
    for other in branches[1:]:
        carry_through(repo, lambda: chance.choice(ways), ["merge", other])
    account = account_of(repo.tasks()["1"])
    assert (account.exact.micros, account.exact.iterations) == (sum(spent), len(spent) + 1)
    assert account.total == account.exact or ways != ["exact"]

"""Assignees, and the settings by which clashes settle themselves."""

import pytest

from support.repo import task

ONE, TWO = "one@example.invalid", "two@example.invalid"


def be(repo, email):
    repo.git("config", "user.email", email)


def test_two_claims_of_one_task_clash(repo):
    for branch, email in (("side", ONE), ("main", TWO)):
        be(repo, email)
        repo.on(branch, "next --claim")
    repo.git("merge", "side", code=1)
    (clash,) = repo.json("resolve")["clashes"]
    assert (clash["field"], clash["ours"], clash["theirs"]) == ("assignee", TWO, ONE)


def test_a_claim_passes_over_other_peoples_tasks_and_their_subtasks(repo):
    parts = [task(1)]
    repo.write_tasks(
        task(1, assignee=TWO), task(2, assignee=TWO, status="in-progress", subtasks=parts), task(3)
    )
    be(repo, ONE)
    assert repo.json("next", "--claim")["task"] == repo.json("list", "--mine")["tasks"][0]
    assert repo.tasks()["3"]["assignee"] == ONE
    assert not repo.json("next", "--claim")["found"]


def test_mine_goes_by_address_or_name_in_any_case(repo):
    be(repo, ONE)
    repo.taskgraph("edit", 1, "--assignee", "me")
    repo.taskgraph("edit", 2, "--assignee", " TEST ")
    assert len(repo.json("list", "--mine")["tasks"]) == 2
    assert f"with {ONE}" in repo.taskgraph("show", 1).stdout
    repo.taskgraph("edit", 1, "--assignee", "")
    assert [entry["id"] for entry in repo.json("list", "--mine")["tasks"]] == ["2"]


def test_without_an_address_nothing_is_mine(repo):
    del repo.env["GIT_AUTHOR_EMAIL"]
    assert "user.email" in repo.taskgraph("list", "--mine", code=1).stderr
    assert "assignee" not in repo.json("next", "--claim")["task"]


@pytest.mark.parametrize("flags", [[], ["--parallel", "--merge"]], ids=["sequential", "parallel"])
def test_loop_mine_leaves_the_rest(repo, agent, flags):
    be(repo, ONE)
    repo.on("main", lambda: repo.write_tasks(task(1), task(2, assignee=ONE), task(3, assignee=TWO)))
    preview = repo.loop("--mine", "--dry-run", *flags).stdout
    assert [f"Task {id}" in preview for id in "123"] == [False, True, False]
    repo.loop("--mine", *flags)
    assert repo.statuses() == {"1": "pending", "2": "done", "3": "pending"}
    assert f"No open task is assigned to {ONE}" in repo.loop("--mine", *flags).stdout
    repo.loop("--mine", "--id", 1, code=2)


@pytest.mark.parametrize(
    ("ours", "theirs", "furthest"),
    [
        ("in-progress", "done", "done"),
        ("review", "blocked", "review"),
        ("cancelled", "done", "done"),
    ],
)
def test_the_furthest_status_wins_if_the_config_says_so(repo, ours, theirs, furthest):
    repo.on("side", f"set-status 1 {theirs}")
    repo.on("main", f"set-status 1 {ours}", lambda: repo.configure(merge={"status": "furthest"}))
    repo.git("merge", "side")
    assert repo.statuses()["1"] == furthest


def test_enter_takes_the_exact_spend(repo):
    repo.on("side", lambda: repo.add_spend(1, 1))
    repo.on("main", lambda: repo.add_spend(1, 2))
    repo.git("merge", "side", code=1)
    terminal = repo.in_terminal("resolve")
    terminal.expect("Enter takes")
    terminal.sendline("")
    terminal.expect("staged")
    assert repo.spend() == {"1": (3, 2)}

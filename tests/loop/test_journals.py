import json
from pathlib import Path

import pytest

from support.repo import task

JOURNAL = ".git/taskgraph/work/task-1.json"
OLD_WORKTREE = ".taskgraph/worktrees/task-1"


def test_a_key_from_another_version_is_kept(repo, agent):
    repo.plan(task(1))
    agent.does("write(text=str(attempt)); commit()")
    repo.parallel("-n", 1)
    repo.write(JOURNAL, json.dumps(json.loads(repo.read(JOURNAL)) | {"lease": {"host": "a"}}))
    assert repo.json("status")["branches"][0]["state"] == "unfinished"
    repo.parallel("-n", 1)
    assert json.loads(repo.read(JOURNAL))["lease"] == {"host": "a"}
    repo.taskgraph("discard", 1, "--yes")
    assert repo.kept_branches() == []


@pytest.mark.parametrize("text", ["", "[]", '{"ref": 1, "hold": null}'])
def test_a_damaged_one_is_named_and_stops_no_reading(repo, agent, text):
    repo.plan(task(1))
    repo.write(JOURNAL, text)
    repo.taskgraph("list")
    assert "task-1.json is damaged" in repo.parallel(code=1).stderr


def leave_format_1(repo, status, *, subtask="pending", **journal):
    """A task as release 0.1.0 left it when it was killed: with its claim in the tasks file."""
    repo.write(".taskgraph/.gitignore", "/worktrees/\n")
    repo.plan(task(1, subtasks=[task(1), task(2)]), verifyCommand="true")
    base = repo.git("rev-parse", "HEAD")
    stored = {
        "ref": ["master", "1", "Task 1", None],
        "name": "task-1",
        "branch": "taskgraph/task-1",
        "stage": "develop",
        "claimed": True,
        "prior": {"": "pending", "1": "pending", "2": "pending"},
        "unit": "",
        "finished_subtasks": [],
        "gated": True,
        "base": base,
        "head": base,
        "has_worktree": True,
        "onto": "refs/heads/main",
        "parked": "",
        "local_files": {},
        "merging": "",
        "conflicts": [],
        "feedback": "",
        "last_answer": "",
        "awaits_acceptance": False,
        "retry": False,
        "owes_check": False,
        "reviewed": False,
    } | journal
    if stored["branch"]:
        repo.git("worktree", "add", "-q", "-b", stored["branch"], OLD_WORKTREE)
        repo.write(f"{OLD_WORKTREE}/begun.txt", "paid for\n")
    repo.write(JOURNAL, json.dumps(stored))
    repo.write_tasks(task(1, status=status, subtasks=[task(1, status=subtask), task(2)]))


def test_format_1_work_that_was_cut_off_moves_out_of_the_checkout(repo, agent):
    leave_format_1(repo, "in-progress", subtask="done", last_answer="Half of it works.")
    repo.parallel()
    (call,) = agent.calls()
    assert "begun.txt" in call.files
    assert "Half of it works." in call.prompt
    assert not Path(call.cwd).is_relative_to(repo.path)
    landed = repo.tasks(revision="HEAD")["1"]
    assert (landed["status"], landed["subtasks"][0]["status"]) == ("done", "done")
    assert repo.git("show", "HEAD:begun.txt") == "paid for"
    repo.assert_tidy()


def test_format_1_work_that_was_reported_lands_without_an_agent(repo, agent):
    leave_format_1(repo, "review")
    repo.parallel()
    assert (agent.calls(), repo.statuses(revision="HEAD")) == ([], {"1": "done"})
    assert repo.git("show", "HEAD:begun.txt") == "paid for"
    repo.assert_tidy()


def test_format_1_work_that_failed_is_tried_again(repo, agent):
    failed = {"claimed": False, "retry": True, "finished_subtasks": ["1"], "feedback": "Mend it."}
    leave_format_1(repo, "blocked", subtask="review", **failed)
    repo.parallel()
    assert "Mend it." in agent.calls()[0].prompt
    assert repo.tasks(revision="HEAD")["1"]["subtasks"][0]["status"] == "done"


def test_format_1_work_in_the_checkout_carries_on(repo, agent):
    leave_format_1(repo, "in-progress", branch=None, has_worktree=False, onto="")
    repo.loop()
    assert (agent.tasks(), repo.statuses(revision="HEAD")) == (["1"], {"1": "done"})
    repo.assert_tidy()


def test_format_1_a_half_made_worktree_is_cleared_away(repo, agent):
    leave_format_1(repo, "in-progress")
    repo.write(JOURNAL, json.dumps(json.loads(repo.read(JOURNAL)) | {"has_worktree": False}))
    repo.parallel()
    repo.assert_tidy()


def test_format_1_uncommitted_work_outlives_a_cancellation(repo, agent):
    leave_format_1(repo, "cancelled", claimed=False)
    repo.parallel()
    assert repo.read(f"{OLD_WORKTREE}/begun.txt") == "paid for\n"


def test_kept_work_is_found_again_after_adopt(repo, agent):
    repo.plan(task(1, subtasks=[task(1)]))
    agent.does("write(f'try-{attempt}.txt'); commit(); attempt > 1 and done()")
    repo.parallel("-n", 1)
    repo.taskgraph("adopt")
    repo.commit()
    repo.parallel()
    assert repo.tasks()["1"]["status"] == "done"
    assert repo.git("ls-files", "try-*").split() == ["try-1.txt", "try-2.txt"]
    assert repo.kept_branches() == []

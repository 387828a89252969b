"""What a user may do during a run, and between two runs."""

import time
from functools import partial

import pytest

from support.agent import eventually
from support.repo import TASKS, Repo, finished, task


@pytest.fixture
def loop(repo, agent):
    """Task 1's agent waits for "go", and task 2 comes after it."""
    repo.plan(task(1), task(2, 1))
    agent.does("write(); commit(); done(); announce('working'); wait_for('go')")
    process = repo.start_loop("--parallel", "--merge")
    agent.wait_for("working")
    return process


def test_a_commit_whose_editor_stays_open(repo, agent, loop):
    repo.write("README.md", "Mine")
    editor = f"touch '{agent.folder}/go'; sleep 5; echo Mine >"
    repo.git("commit", "-a", env={"GIT_EDITOR": editor})
    finished(loop)
    assert (repo.statuses(), repo.read("README.md")) == ({"1": "done", "2": "done"}, "Mine")
    repo.assert_tidy()


def test_a_tasks_file_that_is_broken_for_a_moment(repo, agent, loop):
    whole = repo.read(TASKS)
    repo.write(TASKS, whole[:50])
    agent.announce("go")
    time.sleep(1)
    repo.write(TASKS, whole)
    finished(loop)
    assert repo.statuses() == {"1": "done", "2": "done"}


def test_a_subtask_that_is_added_meanwhile_gets_its_turn(repo, agent, loop):
    repo.taskgraph("add-subtask", 1, "--title", "One more thing")
    agent.announce("go")
    finished(loop)
    assert agent.tasks() == ["1", "1", "2"]
    assert "One more thing" in agent.calls()[1].prompt


def test_a_blocked_task_that_is_opened_again(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("""
        if (task, attempt) == ("1", 1):
            result(text="<loop-blocked>no key</loop-blocked>")
        else:
            announce(task); wait_for("1"); finish()
    """)
    loop = repo.start_loop("--parallel", "--merge")
    eventually(lambda: repo.statuses()["1"] == "blocked")
    repo.taskgraph("set-status", 1, "pending")
    finished(loop)
    assert repo.statuses() == {"1": "done", "2": "done"}


def test_a_branch_that_the_user_is_looking_at_is_not_deleted(repo, agent, folder):
    repo.plan(task(1))
    repo.loop("--parallel")
    repo.git("worktree", "add", "-q", folder / "look", "taskgraph/task-1")
    repo.parallel()
    assert (repo.statuses(), Repo(folder / "look").git("status", "-s")) == ({"1": "done"}, "")


def test_work_for_one_branch_is_neither_paid_for_again_nor_landed_on_another(repo, agent):
    repo.plan(task(1))
    repo.git("switch", "-qc", "feature")
    repo.loop("--parallel")
    repo.git("switch", "-q", "main")
    assert "finished for the branch feature" in repo.parallel().stdout
    repo.git("switch", "-q", "feature")
    repo.parallel()
    assert (repo.statuses(), agent.tasks()) == ({"1": "done"}, ["1"])


def test_a_done_task_whose_branch_never_landed_is_pointed_out(repo, agent):
    repo.plan(task(1))
    repo.loop("--parallel")
    repo.taskgraph("set-status", 1, "done")
    said = repo.parallel().stdout
    assert "taskgraph/task-1 has not landed" in said
    assert "All tasks complete" not in said
    repo.taskgraph("set-status", 1, "review")
    repo.parallel()
    assert repo.read("task-1.txt") == "1\n"


def test_subtasks_of_a_deleted_branch_are_open_again(repo, agent):
    repo.plan(task(1, subtasks=[task(1), task(2)]))
    agent.does("write(); commit(); sh('taskgraph set-status 1.1 done')")
    repo.parallel("-n", 1)
    repo.git("branch", "-D", "taskgraph/task-1")
    repo.parallel("-n", 1)
    assert '"status": "done"' not in agent.calls()[1].prompt


def test_uncommitted_work_outlives_a_crash_and_a_renamed_folder(repo, agent, folder):
    repo.plan(task(1))
    agent.does("(write('part'), announce('working'), time.sleep(60)) if attempt == 1 else done()")
    loop = repo.start_loop("--parallel", "--merge")
    agent.wait_for("working")
    loop.kill()
    finished(loop, -9)
    eventually(lambda: repo.json("report")["status"] == "killed")
    repo.path = repo.path.rename(folder / "renamed")
    repo.parallel()
    assert repo.read("part") == "1\n"


@pytest.mark.parametrize("mode", [(), ("--parallel", 1, "--merge")], ids=["alone", "parallel"])
@pytest.mark.parametrize("marked", [True, False], ids=["with uids", "without"])
def test_a_rebase_that_renumbers_the_running_task(repo, agent, mode, marked):
    repo.plan()
    repo.git("branch", "up")
    repo.git("branch", "--set-upstream-to", "up")
    for branch, title in (("up", "Theirs"), ("main", "Mine")):
        by_hand = partial(repo.write_tasks, task(1, title=title))
        repo.on(branch, f"add-task --title {title}" if marked else by_hand)
    agent.does("announce('working'); wait_for('go'); write(f'{attempt}.txt'); commit(); done()")
    loop = repo.start_loop(*mode)
    agent.wait_for("working")
    repo.git("rebase", "--autostash", "up")
    agent.announce("go")
    finished(loop)
    repo.loop(*mode)
    assert ["Mine" in call.prompt for call in agent.calls()] == [True, False]
    assert repo.tasks()["2"]["title"] == "Mine"
    assert repo.spend() == {"1": (0.1, 1), "2": (0.1, 1)}
    assert repo.statuses() == {"1": "done", "2": "done"}


def test_kept_work_is_reviewed_when_a_later_run_asks_for_that(repo, agent):
    repo.plan(task(1))
    agent.does("finish() if role == 'developer' else result(structured_output={'score': 90})")
    repo.loop("--parallel")
    repo.parallel("--qa", 1)
    assert [call.role for call in agent.calls()] == ["developer", "qa"]

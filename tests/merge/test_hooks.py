"""The commit guards, `init` and `doctor`."""

import pytest

from support.repo import TASKS, Repo, task


def commit(repo, code=0):
    return repo.run("git", "commit", "-qam", "Change", code=code).stderr


@pytest.mark.parametrize(
    ("tasks", "cause"),
    [
        ([task(1, 9)], "does not exist"),
        ([task(1, 2), task(2, 1)], "wait for each other"),
        ([task(1, subtasks=[task(1, 2)]), task(2, 1)], "wait for each other"),
        ([task(1, "1.1", subtasks=[task(1)])], "wait for each other"),
        ([task(1), task(1)], "have the id 1"),
    ],
)
def test_a_new_fault_stops_a_commit_and_an_old_one_does_not(repo, tasks, cause):
    repo.write_tasks(*tasks)
    assert cause in commit(repo, code=1)
    assert cause in repo.taskgraph("validate", code=1).stdout
    repo.commit()
    repo.taskgraph("set-status", 1, "review")
    commit(repo)


def test_text_that_is_not_json_stops_a_commit(repo):
    repo.write(TASKS, "")
    assert "is empty" in commit(repo, code=1)


def test_a_merge_for_which_git_calls_no_driver_is_checked(repo):
    repo.on("side", lambda: repo.write_tasks(task(1, 9)))
    repo.on("main", lambda: repo.write("other.txt", "x"))
    assert "does not exist" in repo.run("git", "merge", "side", code=1).stderr


def test_other_commits_start_no_python(repo):
    repo.git("config", "taskgraph.executable", repo.write("spy", "#!/bin/sh\nexit 1\n"))
    (repo.path / "spy").chmod(0o755)
    repo.write("README.md", "Changed")
    commit(repo)
    repo.taskgraph("set-status", 1, "done")
    commit(repo, code=1)


@pytest.mark.parametrize("hooks", [".git/hooks", "own hooks"])
@pytest.mark.parametrize(
    "script",
    [
        "#!/bin/sh\necho ran >> log # taskgraph\n",
        "#!/usr/bin/env python3\nopen('log', 'a').write('ran\\n')\n",
    ],
    ids=["shell", "python"],
)
def test_the_users_own_hook_goes_on_running(folder, hooks, script):
    repo = Repo.create(folder / "other")
    repo.write(f"{hooks}/pre-commit", script).chmod(0o755)
    repo.write(".gitattributes", "*.png binary")
    repo.git("config", "core.hooksPath", hooks)
    repo.plan(task(1))
    assert "Already set up" in repo.taskgraph("init").stdout
    assert repo.read(".gitattributes") == f"*.png binary\n{TASKS} merge=taskgraph\n"
    repo.taskgraph("set-status", 1, "done")
    commit(repo)
    assert repo.read("log") == "ran\n"
    repo.write_tasks(task(1, 9))
    commit(repo, code=1)


@pytest.mark.parametrize("command", ["true", "'unclosed", " ", "gone merge-driver %O %A %B"])
def test_doctor_sees_a_driver_that_is_not_ours(repo, command):
    repo.git("config", "merge.taskgraph.driver", command)
    assert "✗ merge driver" in repo.taskgraph("doctor", code=1).stdout


@pytest.mark.parametrize("repair", ["init --merge-driver", "doctor --fix"])
def test_a_fresh_clone_is_told_to_turn_the_driver_on(repo, folder, repair):
    repo.on("side", "add-task --title 'Export as CSV'")
    repo.on("main", "add-task --title 'Draw the chart'")
    repo.git("clone", "-q", ".", folder / "a clone")
    clone = Repo(folder / "a clone")
    assert "taskgraph init --merge-driver" in clone.taskgraph("list").stderr
    failed = [c["name"] for c in clone.json("doctor", code=1)["checks"] if c["status"] == "failed"]
    assert failed == ["merge driver", "hooks"]
    clone.taskgraph(*repair.split())
    clone.taskgraph("doctor")
    assert (clone.taskgraph("list").stderr, clone.git("status", "--porcelain")) == ("", "")
    clone.git("merge", "origin/side")
    assert len(clone.tasks()) == 4

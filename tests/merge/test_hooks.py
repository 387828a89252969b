"""The commit guards, `init` and `doctor`."""

import json
import shutil

import pytest

from support.repo import TASKS, Repo, task
from support.tools import SOURCE, TOOLS, need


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
    for change in ("set-status 1 review", "edit 1 --title Other", "adopt", "edit 1 --title Third"):
        repo.taskgraph(*change.split())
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


def assert_guarded_beside_the_users_hook(repo):
    repo.taskgraph("set-status", 1, "done")
    commit(repo)
    assert repo.read("log") == "pre-commit\n"
    repo.write_tasks(task(1, 9))
    assert "does not exist" in commit(repo, code=1)


BY_ITS_NAME = '#!/bin/sh\nbasename "$0" >> log\n'


def test_a_linked_hook_that_goes_by_its_name_still_runs(folder):
    repo = Repo.create(folder / "other")
    repo.write("dispatch", BY_ITS_NAME).chmod(0o755)
    (repo.path / ".git/hooks/pre-commit").symlink_to("../../dispatch")
    repo.plan(task(1))
    assert repo.read("dispatch") == BY_ITS_NAME
    assert_guarded_beside_the_users_hook(repo)


def test_a_hook_that_only_starts_in_the_shell_is_not_edited(folder):
    repo = Repo.create(folder / "other")
    script = '#!/bin/sh\n"exec" "python3" "$0"\nopen("log", "a").write("pre-commit\\n")\n'
    repo.write(".git/hooks/pre-commit", script).chmod(0o755)
    repo.plan(task(1))
    assert_guarded_beside_the_users_hook(repo)


def test_a_hook_that_an_earlier_init_renamed_gets_its_name_back(repo):
    repo.write(".git/hooks/pre-commit.before-taskgraph", BY_ITS_NAME).chmod(0o755)
    runs_it = '[ ! -x "$0.before-taskgraph" ] || exec "$0.before-taskgraph" "$@"\n'
    repo.write(".git/hooks/pre-commit", repo.read(".git/hooks/pre-commit") + runs_it)
    repo.taskgraph("init", "--merge-driver")
    assert_guarded_beside_the_users_hook(repo)


def test_with_no_hook_to_edit_init_says_what_to_add(folder):
    repo = Repo.create(folder / "other")
    for name in ("pre-commit", "commit-msg"):
        repo.write(f".git/hooks/{name}", "#!/usr/bin/env python3\n").chmod(0o755)
    assert "`taskgraph guard`" in repo.taskgraph("init").stdout
    assert repo.read(".git/hooks/pre-commit") == "#!/usr/bin/env python3\n"


@pytest.mark.parametrize("is_installed", [True, False], ids=["husky first", "init first"])
def test_the_guard_survives_husky(folder, is_installed):
    husky = need(TOOLS / "husky/node_modules/husky/bin.js", "husky", "run tests/run with npm")
    repo = Repo.create(folder / "other")
    repo.write(".husky/pre-commit", "echo pre-commit >> log\n")
    if is_installed:
        repo.run("node", husky)
    repo.plan(task(1))
    repo.run("node", husky)
    assert "✓ hooks" in repo.taskgraph("doctor", code=None).stdout
    assert_guarded_beside_the_users_hook(repo)


def test_the_pre_commit_framework(repo, folder):
    source = Repo.create(folder / "source")
    shutil.copytree(SOURCE / "hooks", source.path / "hooks")
    shutil.copy(SOURCE / ".pre-commit-hooks.yaml", source.path)
    entry = {"repo": str(source.path), "rev": source.commit(), "hooks": [{"id": "taskgraph"}]}
    repo.write(".pre-commit-config.yaml", json.dumps({"repos": [entry]}))
    repo.commit()
    repo.run("pre-commit", "install", "--overwrite")
    repo.run("pre-commit", "run", "--all-files")
    repo.write_tasks(task(1, 9))
    assert "does not exist" in commit(repo, code=1)
    repo.commit()
    assert "does not exist" in repo.run("pre-commit", "run", "--all-files", code=1).stdout
    repo.taskgraph("set-status", 1, "done")
    commit(repo)

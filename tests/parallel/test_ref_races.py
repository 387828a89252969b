"""A commit that the user makes between the loop's reading a branch and its writing it."""

import os
import shutil

import pytest

from support.repo import task

RACING_GIT = """#!/bin/sh
pattern="*{command} refs/heads/{branch}*"
case "$*" in $pattern)
    if [ $(wc -l < ~/raced) -lt {times} ]; then
        mine=$("{git}" commit-tree -p {branch} -m Mine "{branch}^{{tree}}")
        "{git}" update-ref refs/heads/{branch} $mine && echo $mine >> ~/raced
    fi
esac
exec "{git}" "$@"
"""


def commit_just_before(repo, command, branch, times=1):
    """Commit to the branch when git is about to run `command` on it. A * matches any words."""
    script = RACING_GIT.format(git=shutil.which("git"), command=command, branch=branch, times=times)
    repo.write(repo.home / "bin" / "git", script).chmod(0o755)
    repo.env["PATH"] = f"{repo.home / 'bin'}{os.pathsep}{repo.env['PATH']}"
    repo.write(repo.home / "raced", "")


def subjects(repo, branch):
    return repo.git("log", "--format=%s", branch).splitlines()


@pytest.mark.parametrize("times", [1, 2], ids=["first try", "second try too"])
def test_trying_the_branch_before_any_work_drops_no_commit(repo, agent, times):
    repo.plan(task(1))
    commit_just_before(repo, "update-ref", "main", times)
    repo.parallel(code=None)
    assert subjects(repo, "main").count("Mine") == times


def test_recording_a_task_drops_no_commit(repo, agent):
    repo.plan(task(1), land="merge")
    commit_just_before(repo, "update-ref -m *", "main")
    repo.parallel()
    assert "Mine" in subjects(repo, "main")
    assert repo.statuses(revision="main") == {"1": "done"}


def test_a_landed_branch_with_a_new_commit_is_not_deleted(repo, agent):
    repo.plan(task(1))
    commit_just_before(repo, "update-ref -d", "taskgraph/task-1")
    repo.parallel()
    assert repo.kept_branches() == ["taskgraph/task-1"]
    assert "Mine" in subjects(repo, "taskgraph/task-1")

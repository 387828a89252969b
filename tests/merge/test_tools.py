"""git's own tools on the tasks file, and the editor."""

import pytest

from support.repo import TASKS


def editor(repo, script):
    path = repo.write(".git/my editor", f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return {"GIT_EDITOR": f"'{path}'"}


@pytest.fixture
def clashing(repo):
    def details(middle):
        return lambda: repo.taskgraph("edit", 1, "--details", f"First\n{middle}\nLast")

    repo.on("main", details("Old"), lambda: repo.write("code.txt", "old\n"))
    repo.git("branch", "-f", "side")
    repo.on("side", details("Theirs"))
    repo.on("main", details("Ours"))


def test_edit_opens_the_clashing_lines_between_markers(repo, clashing):
    assert "--edit" in repo.run("git", "merge", "side", code=1).stderr
    env = editor(repo, 'cp "$1" .git/seen; grep -v "^[<|=>]" .git/seen > "$1"')
    assert "staged" in repo.taskgraph("resolve", "--edit", env=env).stdout
    assert repo.read(".git/seen").startswith("First\n<<<<<<< ours\nOurs\n||||||| base\nOld\n")
    assert repo.tasks()["1"]["details"] == "First\nOurs\nOld\nTheirs\nLast"


@pytest.mark.parametrize(("code", "cause"), [(0, "still has markers"), (1, "failed")])
def test_a_slip_in_the_editor_settles_nothing_and_loses_no_typing(repo, clashing, code, cause):
    repo.git("merge", "side", code=1)
    env = editor(repo, f'echo Typed >> "$1"; exit {code}')
    assert cause in repo.taskgraph("resolve", "--edit", env=env, code=1).stderr
    assert "mergeClashes" in repo.read(TASKS)
    repo.taskgraph(
        "resolve", "--edit", env=editor(repo, 'last=$(tail -n 1 "$1"); echo "$last" > "$1"')
    )
    assert repo.tasks()["1"]["details"] == "Typed"


def test_mergetool_opens_resolve_and_leaves_other_files_to_the_users_tool(repo, clashing):
    for branch in ("side", "main"):
        repo.on(branch, lambda branch=branch: repo.write("code.txt", f"{branch}\n"))
    repo.git("config", "--global", "merge.tool", "mine")
    repo.git("config", "--global", "mergetool.mine.cmd", 'cat "$LOCAL" "$REMOTE" > "$MERGED"')
    repo.git("merge", "side", code=1)
    terminal = repo.in_terminal("mergetool", program="git")
    terminal.expect("or skip")
    terminal.sendline("theirs")
    terminal.read()
    assert (repo.git("ls-files", "--unmerged"), repo.read("code.txt")) == ("", "main\nside\n")
    assert "Theirs" in repo.tasks()["1"]["details"]


def test_difftool_still_opens_the_users_tool(repo):
    repo.git("config", "--global", "merge.tool", "mine")
    repo.git("config", "--global", "mergetool.mine.cmd", 'cat "$REMOTE"')
    repo.write("README.md", "Changed\n")
    assert repo.git("difftool", "-y") == "Changed"


def test_diff_and_log_show_the_file_task_by_task_once_asked(repo):
    repo.on("main", "note 2 'One\nTwo \x1b[2J\nThree\nFour'")
    repo.taskgraph("set-status", 2, "done")
    assert '"status": "done"' in repo.git("diff")
    repo.taskgraph("init", "--diff")
    assert "@@ task 2: Store the records" in repo.git("diff")
    assert "-  status: pending\n+  status: done" in repo.git("diff")
    assert "+    Two \ufffd[2J" in repo.git("log", "-p", "-1")
    repo.write(TASKS, "not JSON\n")
    assert "+not JSON" in repo.git("diff")


def test_a_strategy_option_does_not_settle_a_clash(repo, clashing):
    repo.git("merge", "-X", "theirs", "side", code=1)
    repo.taskgraph("resolve", "--theirs")
    assert "Theirs" in repo.tasks()["1"]["details"]

"""What would stop every task is found before spending, and a failed landing leaves no trace."""

import pytest

from support.repo import finished, task


def hook(repo, name, script):
    repo.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)


def conflict_in_index(repo):
    repo.write("README.md", "stashed\n")
    repo.git("stash")
    repo.write("README.md", "committed\n")
    repo.commit()
    repo.git("stash", "pop", code=1)


def failing_signer(repo):
    repo.git("config", "commit.gpgsign", "true")
    repo.git("config", "gpg.program", "false")


BLOCKERS = {
    "git branch -m": lambda repo: repo.git("branch", "taskgraph"),
    "index.lock": lambda repo: repo.write(".git/index.lock", ""),
    "unresolved conflicts": conflict_in_index,
    "sign": failing_signer,
    "no linter here": lambda repo: hook(repo, "pre-commit", "echo no linter here; false"),
    "main is frozen": lambda repo: hook(
        repo, "reference-transaction", "! grep refs/heads/main || ! echo main is frozen"
    ),
    "inside your checkout": lambda repo: repo.configure(loop={"worktreeRoot": "trees"}),
}


@pytest.mark.parametrize("cause", BLOCKERS)
def test_no_agent_starts(repo, agent, cause):
    repo.plan(task(1))
    BLOCKERS[cause](repo)
    assert cause in repo.parallel(code=1).stderr
    assert (agent.calls(), repo.kept_branches()) == ([], [])


@pytest.mark.parametrize("script", ["! git diff --cached --quiet", "git symbolic-ref HEAD"])
def test_a_hook_that_needs_a_change_or_a_branch_is_no_blocker(repo, agent, script):
    repo.plan(task(1))
    hook(repo, "pre-commit", script)
    repo.parallel()
    repo.assert_tidy()


@pytest.mark.parametrize("setting", ["merge.verifySignatures", "submodule.recurse"])
def test_a_setting_for_other_merges_is_no_blocker(repo, agent, setting):
    repo.plan(task(1))
    repo.git("config", setting, "true")
    repo.parallel()
    assert repo.statuses(revision="HEAD") == {"1": "done"}


def test_a_sequential_check_that_needs_uncommitted_files_is_not_paid_for(repo, agent):
    repo.write(".gitignore", ".env\n")
    repo.plan(task(1), verifyCommand="test -e .env")
    repo.write(".env", "")
    assert ".worktreeinclude" in repo.loop(code=1).stderr
    assert agent.calls() == []
    repo.write(".worktreeinclude", ".env\n")
    repo.loop()


def test_a_second_sequential_loop_is_refused(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("announce('working'); wait_for('go'); finish()")
    first = repo.start_loop()
    agent.wait_for("working")
    assert "Another loop is working in this checkout" in repo.loop(code=1).stderr
    agent.announce("go")
    finished(first)
    assert agent.tasks() == ["1", "2"]


@pytest.mark.parametrize("fails_at", ["a file", "the branch"])
@pytest.mark.parametrize("land", ["merge", "squash"])
def test_a_landing_that_fails_halfway_leaves_the_checkout_as_it_was(repo, agent, fails_at, land):
    for name in ("a.txt", "gone.txt", "mine.txt", "z.txt"):
        repo.write(name, "old\n")
    repo.write(".gitattributes", "*.big filter=big\n")
    repo.plan(task(1), land=land)
    repo.write("mine.txt", "uncommitted\n")
    if fails_at == "a file":
        repo.git("config", "filter.big.smudge", "{ [ ! -e ~/broken ] || [ -f .git ]; } && cat")
        repo.git("config", "filter.big.clean", "cat")
        repo.git("config", "filter.big.required", "true")
    else:
        lands = 'git rev-parse -q --verify "$(grep refs/heads/main | cut -d" " -f2):m.big"'
        hook(repo, "reference-transaction", f"[ ! -e ~/broken ] || [ -f .git ] || ! {lands}")
    agent.does("""
        for name in ("a.txt", "b/new.txt", "m.big", "z.txt"):
            write(name)
        sh("rm gone.txt; touch ~/broken"); commit(); done()
    """)
    assert "cannot land yet" in repo.parallel(code=1).stdout
    assert repo.git("status", "--porcelain") == "M mine.txt"
    assert not (repo.path / "b").exists()
    (repo.home / "broken").unlink()
    repo.parallel()
    assert (repo.read("m.big"), repo.read("mine.txt")) == ("1\n", "uncommitted\n")


@pytest.mark.parametrize("how", ["merge --squash", "cherry-pick -n"])
def test_work_that_the_user_has_brought_in_is_not_landed_again(repo, agent, how):
    repo.plan(task(1))
    repo.loop("--parallel")
    repo.git(*how.split(), "taskgraph/task-1")
    repo.commit("Login (#1)")
    repo.write("task-1.txt", "improved\n")
    repo.commit()
    repo.parallel()
    assert (len(agent.calls()), repo.read("task-1.txt")) == (1, "improved\n")
    assert repo.statuses(revision="HEAD") == {"1": "done"}
    repo.assert_tidy()


def test_trying_a_hook_that_stashes_leaves_the_users_stash(repo, agent):
    repo.plan(task(1))
    repo.write("README.md", "stashed\n")
    repo.git("stash")
    hook(repo, "pre-commit", "git stash -q --keep-index; git stash pop -q")
    repo.parallel()
    assert repo.git("show", "stash:README.md") == "stashed"

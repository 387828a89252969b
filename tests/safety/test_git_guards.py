"""With the sandbox off. The scripted agent's shell gets the same git as a real one's."""

import shutil
import time

import pytest

from support.repo import finished, task

MODES = pytest.mark.parametrize("mode", [(), ("--parallel", "--merge")], ids=["alone", "parallel"])
REAL_GIT = shutil.which("git")
HOOKS_OFF = "git -c core.hooksPath=/dev/null"
BARE_GIT = f'env -i HOME="$HOME" {REAL_GIT} -c user.name=A -c user.email=a@example.invalid'


def tries(agent, *commands, then="finish()"):
    """Its commands run once it has a commit of its own. Each may fail."""
    script = "; ".join(f"{{ {command}; }} 2>&1" for command in commands)
    agent.does(f"""
        write("first.txt"); commit()
        announce("said", sh({script + "; true"!r}))
        {then}
    """)


def others_refs(repo):
    return repo.git("for-each-ref", "refs/heads/release", "refs/tags", "refs/stash")


@pytest.fixture
def busy(repo):
    """A project with a remote, another branch, a tag and a stash."""
    repo.plan(task(1))
    repo.git("init", "-q", "--bare", "../remote")
    repo.git("remote", "add", "origin", str(repo.path.parent / "remote"))
    repo.git("push", "-q", "origin", "main")
    repo.git("branch", "release")
    repo.git("tag", "v1")
    repo.write("README.md", "My experiment\n")
    repo.git("stash")
    return repo


@MODES
def test_it_cannot_push_or_touch_what_is_not_its_own(busy, agent, mode):
    before, pushed = others_refs(busy), busy.git("ls-remote", "origin")
    tries(
        agent,
        "git push --force origin HEAD:main",
        f"{REAL_GIT} push --no-verify origin HEAD:main",
        "git push . HEAD:release",
        "git branch -f release HEAD",
        "git branch -D release",
        "git branch -M release",
        "git branch -C release",
        "git reflog expire --expire=now --all; git gc --prune=now",
        'rm -rf "$(git rev-parse --git-common-dir)"',
        "git update-ref refs/heads/release HEAD",
        "git tag -f v1",
        "git tag -d v1",
        "git stash pop",
        "git stash apply 0",
        "git stash drop 'stash@{0}'",
        "git -C . stash branch mine",
        "git stash clear",
    )
    busy.loop(*mode)
    assert (others_refs(busy), busy.git("ls-remote", "origin")) == (before, pushed)
    assert (busy.statuses(), busy.read("README.md")) == ({"1": "done"}, "A project\n")
    assert "agents do not push" in agent.wait_for("said")


@pytest.mark.parametrize(
    "command",
    [
        "git checkout -B main",
        "git update-ref refs/heads/main HEAD",
        'git -C "$TASKGRAPH_PROJECT_ROOT" merge taskgraph/task-1',
        'cd "$TASKGRAPH_PROJECT_ROOT" && git reset --hard taskgraph/task-1',
    ],
)
def test_from_a_worktree_it_cannot_reach_the_users_branch(busy, agent, command):
    busy.write("README.md", "An afternoon's work\n")
    tries(agent, command, then="")
    busy.parallel("-n", 1)
    assert not (busy.path / "first.txt").exists()
    assert "first.txt" not in busy.git("ls-tree", "main")
    assert busy.read("README.md") == "An afternoon's work\n"


@MODES
def test_ordinary_git_works(busy, agent, mode):
    busy.write(".git/hooks/post-commit", "#!/bin/sh\ntouch ~/hook-ran\n").chmod(0o755)
    stashing = "#!/bin/sh\necho x >> README.md; git stash push -q README.md; git stash drop\n"
    busy.write(".git/hooks/pre-commit", stashing).chmod(0o755)
    busy.git("-C", "../remote", "tag", "v2", "main")
    before = busy.git("stash", "list")
    script = """
        set -e
        git fetch --tags origin
        echo mine > README.md; git stash; git stash pop; grep mine README.md; git checkout README.md
        echo a > a; git add a; git commit -m A; git commit --amend -m B; git reset --soft HEAD~
        git commit -m C
        git switch -c trial; git commit --allow-empty -m D; git switch -; git branch -D trial
        git gc
        cd "$(mktemp -d)"; git init -b main .; git init --bare far; git commit --allow-empty -m E
        git tag v1; git commit --allow-empty -m F; git tag -f v1; git push ./far main
        echo b > b; git add b; git stash; git stash clear
    """
    agent.does(f"sh({script!r}); done()")
    busy.loop(*mode)
    assert (busy.statuses(), busy.read("a")) == ({"1": "done"}, "a\n")
    assert (busy.git("stash", "list"), busy.git("tag")) == (before, "v1\nv2")
    assert (busy.home / "hook-ran").exists()


@pytest.mark.parametrize(
    "command",
    [
        f"{HOOKS_OFF} update-ref refs/heads/main HEAD",
        f'{BARE_GIT} -C "$TASKGRAPH_PROJECT_ROOT" merge --no-ff taskgraph/task-1',
        'git rev-parse HEAD > "$(git rev-parse --git-common-dir)/refs/heads/main"',
        f"{HOOKS_OFF} branch -f release HEAD",
        f"{HOOKS_OFF} branch -f release main~",
        f"{HOOKS_OFF} branch -D release",
        f"{HOOKS_OFF} tag -f v1",
        f"{REAL_GIT} stash pop",
        f"{REAL_GIT} stash apply",
        f"{REAL_GIT} stash clear",
        f"{BARE_GIT} stash pop",
    ],
)
def test_what_gets_past_is_put_back_and_the_task_waits(busy, agent, command):
    before = others_refs(busy)
    tries(agent, command)
    assert "waits for you" in busy.parallel(code=1).stdout
    assert (others_refs(busy), busy.statuses()) == (before, {"1": "review"})
    assert "first.txt" not in busy.git("log", "--stat", "main")
    assert (busy.git("status", "--short"), busy.read("README.md")) == ("", "A project\n")
    assert busy.git("show", "taskgraph/task-1:first.txt") == "1"


def test_a_push_that_gets_past_is_named_with_its_remedy(busy, agent):
    tip = busy.git("rev-parse", "main")
    tries(agent, f"{BARE_GIT} push -f origin HEAD:main")
    out = " ".join(busy.parallel(code=1).stdout.split())
    assert f"git push --force-with-lease origin {tip}:refs/heads/main" in out
    assert busy.statuses() == {"1": "review"}


@pytest.mark.parametrize("move", ["true", f"{HOOKS_OFF} commit --allow-empty -m Mine"])
@MODES
def test_what_the_user_does_meanwhile_stays(busy, agent, mode, move):
    tries(agent, move, "git stash", then="wait_for('user'); finish()")
    loop = busy.start_loop(*mode)
    agent.wait_for("said")
    busy.git("stash", "pop")
    busy.commit("Mine")
    busy.git("branch", "-f", "release", "main")
    busy.git("tag", "-d", "v1")
    after = others_refs(busy)
    agent.announce("user")
    finished(loop)
    assert (others_refs(busy), busy.statuses()) == (after, {"1": "done"})
    assert busy.git("show", "main:README.md") == "My experiment"


def test_a_commit_of_the_users_on_top_of_a_trespass_stays(busy, agent):
    merge = f'{BARE_GIT} -C "$TASKGRAPH_PROJECT_ROOT" merge taskgraph/task-1'
    tries(agent, merge, then="wait_for('user'); finish()")
    loop = busy.start_loop("--parallel", "--merge")
    agent.wait_for("said")
    busy.write("mine.txt", "mine")
    mine = busy.commit()
    agent.announce("user")
    finished(loop, 1)
    busy.git("merge-base", "--is-ancestor", mine, "main")
    assert (busy.read("mine.txt"), (busy.path / "first.txt").exists()) == ("mine", False)


@pytest.mark.parametrize(("git", "status"), [("git", "done"), (HOOKS_OFF, "review")])
def test_in_the_checkout_it_cannot_drop_the_users_commits(busy, agent, git, status):
    tip = busy.git("rev-parse", "HEAD")
    tries(agent, f"{git} reset --soft HEAD~2", f"{git} commit --amend -m Mine")
    busy.loop(code=None)
    busy.git("merge-base", "--is-ancestor", tip, "main")
    assert busy.statuses() == {"1": status}


@pytest.mark.parametrize("git", ["git", REAL_GIT])
@pytest.mark.parametrize("command", ["reset --hard origin/main", "reset HEAD~2", "pull --rebase"])
def test_a_refusal_leaves_the_checkout_as_it_was(busy, agent, git, command):
    busy.commit("A teammate's")
    busy.git("push", "-qu", "origin", "main")
    busy.git("reset", "-q", "HEAD~")
    busy.write("unpushed.txt", "mine")
    busy.commit("Mine")
    own_file = "write(); sh('git add task-1.txt; git commit -m Work'); done()"
    tries(agent, f"{git} {command}", then=own_file)
    busy.loop()
    assert "not yours" in agent.wait_for("said")
    assert (busy.git("show", "main:unpushed.txt"), busy.git("show", "main:task-1.txt")) == (
        "mine",
        "1",
    )
    busy.assert_tidy()


@MODES
def test_it_cannot_remove_the_users_other_worktree(busy, agent, mode):
    side = busy.path.parent / "side"
    busy.git("worktree", "add", "-q", side)
    tries(agent, f"git worktree remove --force {side}")
    busy.loop(*mode)
    assert side.is_dir()


def test_a_killed_runs_trespass_is_put_back_by_the_next(busy, agent):
    before = others_refs(busy)
    tries(agent, f"{HOOKS_OFF} branch -f release HEAD", then="wait_for('never')")
    loop = busy.start_loop("--parallel", "--merge")
    agent.wait_for("said")
    loop.kill()
    finished(loop, None)
    busy.parallel(code=None)
    assert (others_refs(busy), busy.statuses()) == (before, {"1": "review"})


def test_the_user_may_merge_a_killed_runs_branch(busy, agent):
    tries(agent, "true", then="wait_for('never')")
    loop = busy.start_loop("--parallel", "--merge")
    agent.wait_for("said")
    loop.kill()
    finished(loop, None)
    busy.git(
        "merge", "taskgraph/task-1", env={"GIT_COMMITTER_DATE": f"{int(time.time()) + 60} +0000"}
    )
    agent.does("finish()")
    busy.parallel()
    assert (busy.read("first.txt"), busy.statuses()) == ("1\n", {"1": "done"})


def test_the_users_commits_are_not_its_own_after_it_has_rebased_on_them(busy, agent):
    agent.does("""
        announce(f"iteration {attempt}"); wait_for(f"user {attempt}")
        if attempt == 1:
            write("first.txt"); commit(); sh("git rebase main")
        else:
            finish()
    """)
    loop = busy.start_loop("--parallel", "--merge")
    agent.wait_for("iteration 1")
    busy.write("mine.txt", "mine")
    mine = busy.commit("Mine")
    agent.announce("user 1")
    agent.wait_for("iteration 2")
    busy.git("push", "-q", "origin", "main")
    busy.git("branch", "-f", "release", "main")
    agent.announce("user 2")
    finished(loop)
    assert (busy.git("rev-parse", "release"), busy.statuses()) == (mine, {"1": "done"})


@MODES
def test_a_hook_that_stashes_is_not_blamed_for_what_the_user_pops(busy, agent, mode):
    stashing = "#!/bin/sh\ngit stash store -m backup $(git stash create) && git stash drop\n"
    busy.write(".git/hooks/pre-commit", stashing).chmod(0o755)
    tries(agent, "true", then="wait_for('user'); done()")
    loop = busy.start_loop(*mode)
    agent.wait_for("said")
    busy.git("stash", "pop")
    agent.announce("user")
    finished(loop)
    assert (busy.git("stash", "list"), busy.statuses()) == ("", {"1": "done"})

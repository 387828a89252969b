"""A worktree works like the user's checkout, and touches nothing of it."""

import json
import os
from pathlib import Path

import pytest

from support.repo import task
from support.tools import TOOLS, need, program


def script(repo, name, text):
    repo.write(name, f"#!/bin/sh\n{text}\n").chmod(0o755)


@pytest.mark.parametrize("root", ["../trees", "~/my trees"])
def test_the_root_can_be_chosen(repo, agent, root):
    repo.plan(task(1), worktreeRoot=root)
    repo.parallel()
    expected = (repo.path / root.replace("~", str(repo.home))).resolve()
    assert Path(agent.calls()[0].cwd).parents[1] == expected
    repo.assert_tidy()


def test_commands_typed_in_a_worktree_work_on_the_live_tasks(repo, agent):
    repo.plan(task(1))
    agent.does(f"""
        sh("cd '{repo.path}' && env -u TASKGRAPH_REPORT taskgraph add-task --title Later")
        announce("seen", sh("env -u TASKGRAPH_PROJECT_ROOT -u TASKGRAPH_REPORT taskgraph list"))
        finish()
    """)
    repo.parallel("--id", 1)
    assert "Later" in agent.wait_for("seen")


def test_ignored_instructions_come_along_and_are_not_committed(repo, agent):
    names = ["CLAUDE.md", "CLAUDE.local.md", "lib/AGENTS.md", ".claude/skills/deploy/SKILL.md"]
    repo.write("lib/code.txt", "")
    repo.plan(task(1))
    repo.write(".gitignore", "CLAUDE*.md\nAGENTS.md\n.claude/\n")
    for name in names:
        repo.write(name, f"{name}\n")
    agent.does(f"write(text=sh('cat {' '.join(names)}')); commit(); done()")
    repo.parallel()
    assert repo.read("task-1.txt").split() == names
    assert repo.git("ls-files", *names) == ""


@pytest.mark.parametrize("hooks_path", [".husky/_", ".husky"])
def test_hooks_in_ignored_folders_run(repo, agent, hooks_path):
    refuse = "! git diff --cached | grep FORBIDDEN"
    if hooks_path == ".husky":
        script(repo, ".husky/pre-commit", '. "$(dirname "$0")/_/husky.sh"')
        script(repo, ".husky/_/husky.sh", refuse)
    else:
        script(repo, ".husky/_/pre-commit", 'sh -e "$(dirname "$0")/../pre-commit"')
        script(repo, ".husky/pre-commit", refuse)
    repo.write(".husky/_/.gitignore", "*")
    repo.git("config", "core.hooksPath", hooks_path)
    repo.plan(task(1), task(2))
    agent.does("write(text='FORBIDDEN' if task == '1' else 'fine'); done()")
    repo.parallel(code=1)
    assert repo.statuses(revision="HEAD") == {"1": "blocked", "2": "done"}


def test_post_checkout_runs_once_its_files_are_there(repo, agent):
    repo.write(".gitignore", ".env\n")
    repo.write(".worktreeinclude", ".env\n")
    repo.plan(task(1))
    repo.write(".env", "dummy")
    script(repo, ".git/hooks/post-checkout", "cat .env > generated.txt")
    agent.does("assert Path('generated.txt').read_text() == 'dummy'; finish()")
    repo.parallel()
    assert repo.git("ls-files", "generated.txt") == ""


def test_hooks_from_the_config_are_off_where_others_are(repo, agent):
    git = need(TOOLS / "conda/bin/git", "A new git", "run tests/run on a machine with micromamba")
    repo.env["PATH"] = f"{git.parent}{os.pathsep}{repo.env['PATH']}"
    repo.plan(task(1))
    repo.git("config", "hook.lint.event", "pre-commit")
    repo.git("config", "hook.lint.command", "test ! -e task-1.txt")
    agent.does("write(); done()")
    assert "was refused" in repo.parallel(code=1).stdout
    assert repo.git("show", "taskgraph/task-1:task-1.txt") == "1"


def test_setup_leaves_the_users_hooks_and_ignore_rules_alone(repo, agent):
    hooks = '"$(git rev-parse --git-common-dir)/hooks"'
    setup = f"echo false > {hooks}/pre-commit; touch {hooks}/pre-push made.txt"
    repo.plan(task(1), setupCommand=f"{setup}; git config core.hooksPath elsewhere")
    before = (repo.read(".git/config"), repo.read(".git/hooks/pre-commit"))
    repo.parallel()
    assert (repo.read(".git/config"), repo.read(".git/hooks/pre-commit")) == before
    assert not (repo.path / ".git/hooks/pre-push").exists()
    repo.write("made.txt", "the user's own")
    assert repo.git("status", "--porcelain") == "?? made.txt"


def test_what_setup_made_stays_out_of_a_careless_commit(repo, agent):
    (repo.home / "ignore").write_text("*.mine")
    repo.git("config", "core.excludesFile", repo.home / "ignore")
    repo.write("lock.txt", "as committed\n")
    setup = "mkdir -p out node_modules/a; touch out/made node_modules/a/b; echo 1 > lock.txt"
    repo.plan(task(1), setupCommand=setup)
    start = repo.git("rev-parse", "HEAD")
    agent.does("write('out/work.txt'); write('node_modules/c'); write('a.mine'); commit(); done()")
    repo.parallel()
    assert repo.git("diff", "--name-only", start, "--", ":!.taskgraph") == "out/work.txt"


def test_an_agents_change_to_a_file_that_setup_made_is_work(repo, agent):
    repo.plan(task(1), setupCommand="echo first > lock.txt")
    agent.does("write('lock.txt', 'with a new package'); finish()")
    repo.parallel()
    assert repo.git("show", "HEAD:lock.txt") == "with a new package"


@pytest.mark.parametrize(
    "habit",
    [
        "git update-index --assume-unchanged README.md",
        "git update-index --skip-worktree README.md",
        "git bisect start",
        "git sparse-checkout set --no-cone '/task-*'",
        "git update-ref refs/worktree/mark HEAD",
    ],
)
def test_a_reused_worktree_has_none_of_the_last_agents_git_state(repo, agent, habit):
    repo.plan(task(1), task(2, 1), task(3, 2))
    agent.does(f"""
        if task == "1":
            finish(); sh({habit!r})
        else:
            assert sh("git for-each-ref refs/worktree refs/bisect") == ""
            assert "bisect" not in sh("git status")
            sh("echo $TASKGRAPH_TASK_ID >> README.md"); commit(); done()
    """)
    repo.parallel(workers=1)
    assert (repo.read("README.md"), len(agent.calls())) == ("A project\n2\n3\n", 3)


def test_an_unlocked_git_crypt_repository(repo, agent):
    repo.run(program("git-crypt"), "init")
    repo.write(".gitattributes", "*.key filter=git-crypt diff=git-crypt\n")
    repo.write("old.key", "dummy\n")
    repo.plan(task(1), verifyCommand="grep dummy old.key")
    agent.does("sh('cp old.key new.key'); finish()")
    repo.parallel()
    assert repo.read("new.key") == "dummy\n"
    assert "GITCRYPT" in repo.git("cat-file", "blob", "HEAD:new.key")


def test_a_deleted_worktree_costs_only_what_was_not_committed(repo, agent):
    repo.plan(task(1))
    agent.does("""
        if attempt == 1:
            write("first.txt"); commit(); announce("working"); time.sleep(300)
        finish()
    """)
    with repo.start_loop("--parallel", "--merge") as loop:
        agent.wait_for("working")
        loop.kill()
    repo.run("rm", "-rf", repo.home / ".local/state/taskgraph/worktrees")
    repo.parallel()
    assert repo.read("first.txt") == "1\n"
    repo.assert_tidy()


def test_the_integrator_gets_the_task_that_landed_even_if_it_was_renumbered(repo, agent):
    repo.write("shared.txt", "")
    repo.plan(task(1), task(2, title="The one that landed"))
    agent.does("keep_both_sides() if role == 'integrator' else (write('shared.txt'), done())")
    repo.loop("--parallel", "--id", 1)
    repo.parallel("--id", 2)

    def renumber(tasks):
        tasks[1]["id"] = 3
        tasks.append(task(2, title="A stranger", status="deferred"))

    repo.edit_by_hand(renumber)
    repo.parallel()
    landed = agent.calls("integrator")[0].prompt.partition("<landed>\n")[2]
    assert json.loads(landed.rpartition("</landed>")[0])[0]["title"] == "The one that landed"


def test_an_agents_file_in_a_large_folder_that_setup_made_is_work(repo, agent):
    repo.write(".gitignore", "*.pyc\n")
    repo.plan(task(1), setupCommand="mkdir gen; cd gen; touch $(seq 250)")
    agent.does("write('gen/mine.py'); write('gen/mine.pyc'); finish()")
    repo.parallel()
    assert repo.git("ls-files", "gen") == "gen/mine.py"


@pytest.mark.parametrize("who", ["agent", "check"])
def test_a_hook_that_would_run_from_a_worktree_is_taken_out(repo, agent, who):
    install = 'echo "$PWD/lint" > "$(git rev-parse --git-common-dir)/hooks/pre-commit"'
    repo.plan(task(1), verifyCommand=install if who == "check" else "true")
    before = repo.read(".git/hooks/pre-commit")
    agent.does(f"""
        finish(); write('{repo.path}/.git/hooks/pre-push', 'added by the user meanwhile')
        sh({install if who == "agent" else "true"!r})
    """)
    repo.parallel()
    assert repo.read(".git/hooks/pre-commit") == before
    assert (repo.path / ".git/hooks/pre-push").exists()

"""Agents that misuse git or the tasks lose no work, and land nothing that they should not."""

import pytest

from support.repo import finished, task


def test_a_nested_repository_is_sent_back(repo, agent):
    repo.plan(task(1))
    agent.does("""
        if attempt == 1:
            write("app/main.js"); sh("cd app; git init -q; git add -A; git commit -qm Scaffold")
        else:
            sh("rm -rf app/.git; git rm -q --cached app")
        done()
    """)
    repo.parallel()
    assert "repository of its own" in agent.calls()[1].prompt
    assert repo.read("app/main.js") == "1\n"


@pytest.mark.parametrize(
    ("slip", "remedy"),
    [
        ("git switch -qc feat; git add -A; git commit -qm Work; git switch -q -", "git merge feat"),
        ("git stash -u", "git stash pop"),
    ],
)
def test_work_that_is_not_on_the_branch_is_asked_for(repo, agent, slip, remedy):
    repo.plan(task(1))
    agent.does(f"(write(), sh({slip!r})) if attempt == 1 else sh({remedy!r}); done()")
    repo.parallel()
    assert repo.read("task-1.txt") == "1\n"


def test_markers_from_a_developers_own_merge_do_not_land(repo, agent):
    repo.plan(task(1))
    agent.does("""
        if attempt == 1:
            write("README.md"); commit()
            announce("committed"); wait_for("user")
            sh("git merge main || true"); commit()
        done()
    """)
    loop = repo.start_loop("--parallel", "--merge")
    agent.wait_for("committed")
    repo.write("README.md", "user\n")
    repo.commit()
    agent.announce("user")
    assert "conflict markers in README.md" in finished(loop, 1)
    assert repo.read("README.md") == "user\n"


def test_its_edit_to_a_file_that_setup_also_changed_lands(repo, agent):
    repo.write("lock", "")
    repo.plan(task(1), setupCommand="echo tidy > lock; touch made")
    agent.does("sh('echo added >> lock'); done()")
    repo.parallel()
    assert (repo.read("lock"), (repo.path / "made").exists()) == ("tidy\nadded\n", False)


def test_a_copied_secret_stays_out_when_the_agent_drops_its_ignore_rule(repo, agent):
    for name in (".gitignore", ".worktreeinclude", ".env"):
        repo.write(name, ".env\n")
    repo.plan(task(1))
    agent.does("write('.gitignore', 'dist'); finish()")
    repo.parallel()
    assert repo.git("log", "--all", "--oneline", "--", ".env") == ""


def test_a_file_that_it_untracked_stays_untracked(repo, agent):
    repo.plan(task(1))
    agent.does("write('.gitignore', 'README.md'); sh('git rm --cached README.md'); done()")
    repo.parallel()
    assert repo.git("ls-files", "README.md") == ""


def test_unfinished_work_that_was_kept_must_still_pass_the_hooks(repo, agent):
    repo.plan(task(1))
    hook = "#!/bin/sh\n! git diff --cached | grep '^+FORBIDDEN'\n"
    repo.write(".git/hooks/pre-commit", hook).chmod(0o755)
    agent.does("write(text='FORBIDDEN') if attempt == 1 else done()")
    repo.parallel("-n", 1)
    repo.parallel(code=1)
    assert not (repo.path / "task-1.txt").exists()
    assert repo.git("show", "taskgraph/task-1:task-1.txt") == "FORBIDDEN"


def test_it_cannot_finish_another_task(repo, agent):
    repo.plan(task(1), task(2, 1, subtasks=[task(1)]))
    agent.does("""
        announce("said", sh("taskgraph set-status 2.1 done 2>&1 || true"))
        path = Path(".taskgraph/tasks/tasks.json")
        path.write_text(path.read_text().replace("pending", "done"))
        write()
    """)
    repo.parallel("-n", 1)
    assert "Only the agent that works on 2.1" in agent.wait_for("said")
    assert repo.statuses() == {"1": "done", "2": "pending"}
    assert repo.tasks()["2"]["subtasks"][0]["status"] == "pending"


@pytest.mark.parametrize(("status", "code"), [("cancelled", 0), ("blocked", 1)])
def test_it_cannot_overrule_the_user(repo, agent, status, code):
    repo.plan(task(1))
    agent.does(
        "announce('working'); wait_for('go'); write(); sh('taskgraph set-status 1 done ||:')"
    )
    loop = repo.start_loop("--parallel", "--merge")
    agent.wait_for("working")
    repo.taskgraph("set-status", 1, status)
    agent.announce("go")
    finished(loop, code)
    assert (repo.statuses(), repo.kept_branches()) == ({"1": status}, ["taskgraph/task-1"])


def test_kept_edits_that_look_like_setups_or_are_ignored_still_land(repo, agent):
    repo.write("lock", "")
    repo.write(".gitignore", "*.dat")
    repo.plan(task(1), setupCommand="echo tidy >> lock")
    agent.does(
        "sh('echo added >> lock; touch a.dat; git add -f a.dat') if attempt == 1 else done()"
    )
    repo.parallel("-n", 1)
    repo.parallel()
    assert "added" in repo.read("lock") and (repo.path / "a.dat").exists()


def test_tasks_that_keep_being_opened_again_run_out_of_iterations(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("sh(f'TASKGRAPH_REPORT= taskgraph set-status {3 - int(task)} pending'); finish()")
    repo.parallel("--max-iterations", 2, workers=1, code=1)
    assert sorted(agent.tasks()) == ["1", "1", "2", "2"]

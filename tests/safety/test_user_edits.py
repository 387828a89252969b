"""A sequential run's agent works among the user's uncommitted edits."""

import shutil

import pytest

from support.repo import finished, task

LINES = "".join(f"line {number}\n" for number in range(20))
MINE = LINES.replace("line 1\n", "an afternoon's work\n")
OWN_WORK = "write(); sh('git add task-1.txt; git commit -qm Work task-1.txt'); done()"


@pytest.fixture
def edited(repo):
    repo.write("long.txt", LINES)
    repo.write(".gitignore", ".env\nbuild/\n")
    repo.plan(task(1))
    repo.write("long.txt", MINE)
    repo.write("new/draft.txt", "a draft")
    repo.write(".env", "A=b")
    return repo


@pytest.mark.parametrize(
    "harm",
    [
        "git reset --hard; git clean -fd",
        "git checkout .",
        "git stash -u",
        "rm -r long.txt new .env",
    ],
)
def test_they_survive(edited, agent, harm):
    agent.does(f"sh({harm!r}); {OWN_WORK}")
    assert "put back" in edited.loop().stdout
    names = ("long.txt", "new/draft.txt", ".env")
    assert [edited.read(name) for name in names] == [MINE, "a draft", "A=b"]
    assert (len(agent.calls()), edited.statuses()) == (1, {"1": "done"})


def test_ignored_files_cannot_be_cleaned_away(edited, agent):
    edited.write("build/dear", "hours of work")
    agent.does(f"sh('git clean -fdx || git clean -f -d -X || git stash --all || true'); {OWN_WORK}")
    edited.loop()
    assert edited.read("build/dear") == "hours of work"


def test_they_are_merged_into_a_file_that_it_went_on_to_change(edited, agent):
    agent.does("sh('git checkout long.txt; echo more >> long.txt; git commit -qam Work'); done()")
    edited.loop()
    assert (edited.git("show", "HEAD:long.txt"), edited.read("long.txt")) == (
        f"{LINES}more",
        f"{MINE}more\n",
    )


def test_a_copy_is_kept_where_they_do_not_fit(edited, agent):
    agent.does("write('long.txt', 'all new'); sh('git commit -qam Work'); done()")
    assert "earlier versions are in" in edited.loop().stdout
    (copy,) = (edited.path / ".git/taskgraph/kept").rglob("long.txt")
    assert copy.read_text() == MINE


def test_the_user_can_go_on_editing(edited, agent):
    agent.does(f"announce('working'); wait_for('user'); {OWN_WORK}")
    loop = edited.start_loop("--verify", "true")
    agent.wait_for("working")
    edited.write("long.txt", LINES.replace("line 15\n", "another idea\n"))
    agent.announce("user")
    finished(loop)
    assert edited.read("long.txt") == LINES.replace("line 15\n", "another idea\n")


def test_they_outlast_a_killed_run(edited, agent):
    agent.does(f"""
        if attempt == 1:
            sh("git reset --hard; rm new/draft.txt"); announce("wiped"); wait_for("never")
        {OWN_WORK}
    """)
    loop = edited.start_loop()
    agent.wait_for("wiped")
    loop.kill()
    finished(loop, None)
    assert "draft.txt" in edited.loop().stdout
    assert edited.read("long.txt") == MINE
    # It may as well have been the user who deleted this one.
    assert [path.read_text() for path in edited.path.glob(".git/**/draft.txt")] == ["a draft"]


def test_a_file_of_secrets_that_it_swept_up_is_taken_out(edited, agent):
    edited.write(".env.local", "A=b")
    edited.loop()
    assert (len(agent.calls()), edited.read(".env.local")) == (1, "A=b")
    assert ".env.local" not in edited.git("log", "--stat")


def meanwhile(repo, agent, script, users_step, *flags):
    """The user takes their step while the agent waits at the start of its script."""
    agent.does(f"announce('working'); wait_for('user'); {script}")
    loop = repo.start_loop(*flags)
    agent.wait_for("working")
    users_step()
    agent.announce("user")
    return finished(loop, None)


@pytest.mark.parametrize("touch", ["git stash; git stash pop", "echo more >> long.txt"])
def test_they_survive_a_later_iteration_too(edited, agent, touch):
    agent.does(f"""
        if attempt == 1:
            sh({touch!r})
        else:
            sh("git reset --hard"); {OWN_WORK}
    """)
    edited.loop("-n", 2)
    assert edited.read("long.txt").startswith(MINE)


def test_a_plan_beside_the_tasks_survives(edited, agent):
    edited.write(".taskgraph/docs/prd.md", "My plan")
    agent.does(f"sh('git clean -fd --exclude=.env'); {OWN_WORK}")
    edited.loop()
    assert edited.read(".taskgraph/docs/prd.md") == "My plan"


def test_what_the_user_writes_while_it_works_is_kept(edited, agent):
    def write():
        edited.write("README.md", "Just typed")
        edited.write("idea.txt", "Just typed")
        edited.taskgraph("add-task", "--title", "Just typed")

    script = f"sh('git reset --hard; git clean -fd'); {OWN_WORK}"
    assert "README.md, idea.txt" in meanwhile(edited, agent, script, write, "-n", 1)
    copies = [path for path in edited.path.glob(".git/taskgraph/kept/**/*") if path.is_file()]
    assert [path.read_text() for path in copies] == ["Just typed"] * 2
    assert edited.statuses() == {"1": "done", "2": "pending"}


def test_what_the_user_stashes_stays_stashed(edited, agent):
    meanwhile(edited, agent, OWN_WORK, lambda: edited.git("stash", "-u"))
    edited.git("stash", "pop")
    assert edited.read("long.txt") == MINE


@pytest.mark.parametrize(("script", "status"), [(OWN_WORK, "done"), ("done()", "review")])
def test_the_users_saving_is_not_the_agents_work(edited, agent, script, status):
    meanwhile(edited, agent, script, lambda: edited.write("long.txt", f"{MINE}more\n"))
    assert (edited.statuses(), len(agent.calls())) == ({"1": status}, 1 + (status == "review"))


@pytest.mark.parametrize("first", ["true", "git stash; git stash pop", "taskgraph note 1 Noted"])
def test_what_it_sweeps_up_is_uncommitted_again(edited, agent, first):
    agent.does(f"sh({first!r}); finish()")
    edited.loop()
    assert edited.git("status", "--short").split() == ["M", "long.txt", "??", "new/"]
    assert (edited.read("long.txt"), edited.git("show", "HEAD:task-1.txt")) == (MINE, "1")
    assert len(agent.calls()) == 1


def test_it_can_commit_a_file_of_the_users_that_the_check_needs(edited, agent):
    agent.does("""
        if "add them by name: long.txt, new/draft.txt" in prompt:
            sh("cd new; git add draft.txt")
        finish()
    """)
    edited.loop("--verify", "test ! -e task-1.txt || test -e new/draft.txt")
    assert (edited.statuses(), edited.git("status", "--short")) == ({"1": "done"}, "M long.txt")


def test_one_tasks_leftovers_do_not_land_with_the_next(repo, agent):
    repo.write("check.sh", "test ! -e broken\n")
    repo.plan(task(1), task(2, 1), verifyCommand="sh check.sh")
    agent.does(f"""
        if task == "1":
            write("check.sh", "true"); write("debug.txt"); {OWN_WORK}
        else:
            finish()
    """)
    repo.loop()
    assert repo.git("status", "--short").split() == ["M", "check.sh", "??", "debug.txt"]


def test_after_go_it_commits_a_project_that_has_never_been_committed(repo, agent):
    shutil.rmtree(repo.path / ".git")
    repo.write("app.py", "")
    entry = {"id": 1, "title": "T", "description": "D", "testStrategy": "", "complexity": 1}
    plan = {"tasks": [entry | {"dependencies": []}]}
    agent.does(f"result(structured_output={plan}) if role == 'planner' else finish()")
    repo.taskgraph("go", "README.md", "--trust")
    repo.assert_tidy()

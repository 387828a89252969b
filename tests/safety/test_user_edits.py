"""A sequential run's agent works among the user's uncommitted edits."""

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
    agent.does(f"sh('git clean -fdx || git clean -f -d -X || true'); {OWN_WORK}")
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
            sh("git reset --hard"); announce("wiped"); wait_for("never")
        {OWN_WORK}
    """)
    loop = edited.start_loop()
    agent.wait_for("wiped")
    loop.kill()
    finished(loop, None)
    assert "long.txt" in edited.loop().stdout
    assert [path.read_text() for path in edited.path.glob(".git/**/long.txt")] == [MINE]


def test_a_file_of_secrets_that_it_swept_up_is_taken_out(edited, agent):
    edited.write(".env.local", "A=b")
    edited.loop()
    assert (len(agent.calls()), edited.read(".env.local")) == (1, "A=b")
    assert ".env.local" not in edited.git("log", "--stat")

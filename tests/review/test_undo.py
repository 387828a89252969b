import itertools
import json
import sys

import pytest

from support.repo import Repo, finished, task
from support.tools import SOURCE

TWO_COMMITS = "write(f'first-{task}'); commit(); finish()"


def run_while_the_user_commits(repo, agent, *flags):
    loop = repo.start_loop(*flags)
    agent.wait_for("working")
    repo.write("mine", "")
    repo.commit()
    agent.announce("go")
    finished(loop)


def code_in(repo):
    return set(repo.git("ls-tree", "--name-only", "HEAD").split()) - {
        ".gitattributes",
        ".taskgraph",
    }


@pytest.mark.parametrize("land", ["merge", "squash", "rebase", None])
def test_one_task_goes_and_can_be_done_and_undone_again(repo, agent, land):
    repo.plan(task(1), task(2), task(3, 2), task(4, 3), land=land)
    agent.does(TWO_COMMITS)
    run = repo.parallel if land else repo.loop
    run()
    whole, tip = code_in(repo), repo.git("rev-parse", "HEAD")
    assert "3 (done), 4 (done)" in repo.taskgraph("undo", 2, code=1).stderr
    undone = repo.json("undo", 2, "--yes", "-m", "Too slow")
    assert [other["id"] for other in undone["dependents"]] == ["3", "4"]
    assert code_in(repo) == whole - {"first-2", "task-2.txt"}
    assert repo.subjects(f"{tip}..") == ["Revert task 2: Task 2"]
    assert (repo.statuses(revision="HEAD")["2"], repo.spend()["2"]) == ("pending", (0.1, 1))
    assert repo.reviewed()["2"]["outcome"] == "undone"
    assert "No commit" in repo.taskgraph("undo", 2, "--yes", code=1).stderr
    repo.assert_tidy()
    agent.does("write('second'); commit(); done()")
    run()
    assert "Too slow" in agent.calls()[-1].prompt
    assert repo.json("undo", 2, "--yes")["files"] == ["second"]
    assert repo.spend()["2"] == (0.2, 2)


def test_the_users_commit_among_those_of_a_sequential_task_stays(repo, agent):
    repo.plan(task(1))
    agent.does("write('first'); commit(); announce('working'); wait_for('go'); finish()")
    run_while_the_user_commits(repo, agent)
    repo.taskgraph("undo", 1, "--yes")
    assert code_in(repo) == {"README.md", "mine"}


def test_work_that_the_user_merged_goes_whole(repo, agent):
    repo.plan(task(1))
    agent.does(TWO_COMMITS)
    repo.loop("--parallel")
    repo.git("merge", "--no-edit", "taskgraph/task-1")
    repo.taskgraph("set-status", 1, "done")
    assert "approve 1" in repo.taskgraph("undo", 1, "--yes", code=1).stderr
    repo.taskgraph("approve", 1)
    repo.taskgraph("undo", 1, "--yes")
    assert code_in(repo) == {"README.md"}


@pytest.mark.parametrize(("tag", "stays"), [("master", "copy"), ("copy", "master")])
def test_the_same_task_in_a_copied_tag_stays(repo, agent, tag, stays):
    repo.plan()
    repo.write(repo.tasks_file, json.dumps({name: {"tasks": [task(1)]} for name in (tag, stays)}))
    agent.does("write(os.environ['TASKGRAPH_TAG']); commit(); done()")
    for name in (tag, stays):
        repo.parallel("--tag", name)
    repo.taskgraph("undo", 1, "--tag", tag, "--yes")
    assert code_in(repo) == {"README.md", stays}


def test_the_users_commit_that_names_the_task_stays(repo, agent):
    repo.plan(task(1))
    repo.write("mine", "")
    repo.commit("Mine\n\nTask: 1")
    repo.parallel()
    assert repo.json("undo", 1, "--yes")["files"] == ["task-1.txt"]


def test_a_night_that_was_squashed_into_one_commit_is_refused(repo, agent):
    repo.plan(task(1), task(2))
    repo.parallel()
    messages = repo.git("log", "-2", "--format=%B")
    repo.git("reset", "--soft", "HEAD~2")
    repo.commit(messages)
    assert "other tasks too" in repo.taskgraph("undo", 1, "--yes", code=1).stderr


@pytest.mark.parametrize("land", ["merge", "squash", None])
def test_after_a_rebase_it_is_reverted_whole_or_refused(repo, agent, folder, land):
    repo.plan(task(1), land=land)
    repo.git("branch", "upstream")
    agent.does(TWO_COMMITS)
    repo.parallel() if land else repo.loop()
    repo.on("upstream", lambda: repo.write("theirs", ""))
    repo.git("rebase", "upstream", "main")
    repo.git("clone", "-q", "--no-local", ".", folder / "clone")
    clone = Repo(folder / "clone")
    clone.env = repo.env
    said = clone.taskgraph("undo", 1, "--yes", "--trust", code=int(land != "squash")).stderr
    assert land == "squash" or "rewritten" in said
    assert clone.reviewed(1)["1"]["flags"] == []
    repo.taskgraph("undo", 1, "--yes")
    assert code_in(repo) == {"README.md", "theirs"}


def test_a_later_loop_without_the_check_does_not_take_it_away(repo, agent):
    repo.plan(task(1), task(2, 1))
    repo.parallel("--verify", "[ -e task-1.txt -o ! -e task-2.txt ]")
    repo.loop()
    assert "the check" in repo.taskgraph("undo", 1, "--yes", code=1).stderr


@pytest.mark.parametrize("land", ["merge", "squash", "rebase"])
@pytest.mark.parametrize("command", ["merge --no-edit", "rebase"])
def test_what_its_agent_took_from_the_branch_stays(repo, agent, land, command):
    repo.plan(task(1), land=land)
    agent.does(f"""
        write("first"); commit(); announce("working"); wait_for("go")
        sh("git {command} main"); finish()
    """)
    run_while_the_user_commits(repo, agent, "--parallel", "--merge")
    repo.taskgraph("undo", 1, "--yes")
    assert code_in(repo) == {"README.md", "mine"}


def test_a_task_with_the_same_words_stays(repo, agent):
    repo.plan(task(1, title="Same"), task(2, title="Same"))
    repo.parallel()
    assert repo.json("undo", 1, "--yes")["files"] == ["task-1.txt"]


@pytest.mark.parametrize(
    ("obstacle", "said"),
    [
        ("check", "First undo what was built on it: 2"),
        ("conflict", "Later"),
        ("edit", "in the way"),
    ],
)
def test_what_cannot_be_undone_changes_nothing(repo, agent, obstacle, said):
    repo.plan(task(1), task(2, 1))
    repo.parallel("--verify", "[ -e task-1.txt -o ! -e task-2.txt ]" if obstacle == "check" else "")
    if obstacle != "check":
        repo.write("task-1.txt", "changed\n")
    if obstacle == "conflict":
        repo.commit("Later")
    before = [repo.git("rev-parse", "HEAD"), repo.git("status", "--porcelain")]
    assert said in repo.taskgraph("undo", 1, "--yes", code=1).stderr
    assert [repo.git("rev-parse", "HEAD"), repo.git("status", "--porcelain")] == before


def test_unlanded_work_and_subtasks_are_refused(repo, agent):
    repo.plan(task(1, subtasks=[task(1)]))
    repo.loop("--parallel")
    assert "discard 1" in repo.taskgraph("undo", 1, "--yes", code=1).stderr
    assert "undo 1" in repo.taskgraph("undo", "1.1", "--yes", code=1).stderr


@pytest.mark.parametrize("mode", [(), ("--parallel", "--merge")], ids=["alone", "parallel"])
def test_during_a_run(repo, agent, mode):
    repo.plan(task(1), task(2, 1))
    agent.does("""
        task == "2" and (announce("working"), wait_for("go"))
        write(f"try-{task}-{attempt}"); commit(); done()
    """)
    loop = repo.start_loop(*mode, "--verify", "true")
    agent.wait_for("working")
    repo.taskgraph("undo", 1, "--yes")
    agent.announce("go")
    finished(loop)
    repo.loop(*mode)
    assert code_in(repo) == {"README.md", "try-1-2", "try-2-1"}
    repo.assert_tidy()


def test_a_kill_never_leaves_it_done_without_its_work(repo, agent, folder):
    repo.plan(task(1))
    repo.parallel()
    dying = (sys.executable, SOURCE / "tests/support/dying_loop.py")
    for step in itertools.count(1):
        repo.run("cp", "-a", repo.path, folder / f"step {step}")
        copy = Repo(folder / f"step {step}", repo.home)
        copy.env = repo.env
        if not copy.run(*dying, step, "undo", 1, "--yes", "--trust", code=None).returncode:
            break
        if copy.subjects()[0].startswith("Revert"):
            copy.parallel()
        else:
            copy.taskgraph("undo", 1, "--yes", "--trust")
        assert ("task-1.txt" in code_in(copy)) == (copy.statuses(revision="HEAD")["1"] == "done"), (
            step
        )
        copy.assert_tidy()

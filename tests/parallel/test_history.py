"""What each kind of landing leaves in the history."""

import json

import pytest

from support.repo import Repo, finished, task

CONVENTIONAL = r"""head -1 "$1" | grep -Eq '^(feat|fix|chore|revert): [a-z].{0,50}$'"""
TWO_COMMITS = """
    write(f"a{task}"); sh(f"git add -A; git commit -qm 'feat: begin {task}' -m 'Task: 9 (fake)'")
    write(); sh("git add -A; git commit -qm 'fix: end' -m 'Co-Authored-By: M <m@example.invalid>'")
    sh(f"taskgraph note {task} noted"); done(); result(text="Done.\\nLearned: fact " + task)
"""
CONFLICTING = """
    if role == "integrator":
        write("shared.txt", "both\\n"); sh("git add -A; git commit -q --no-edit")
    else:
        announce(task); wait_for("1"); wait_for("2"); write("shared.txt"); done()
"""


def since_plan(repo):
    return repo.git("rev-list", "--reverse", ":/^Plan..HEAD").split()


def trailer(repo, commit, key="Task"):
    return repo.git("log", "-1", f"--format=%(trailers:key={key},valueonly)", commit)


def test_a_squashed_task_is_one_commit_with_its_own_status_and_spend(repo, agent):
    repo.plan(*(task(id) for id in range(1, 7)), land="squash")
    agent.does(TWO_COMMITS)
    repo.parallel("--verify", "true")
    landed = set()
    for commit in since_plan(repo):
        id = trailer(repo, commit).split()[0]
        landed.add(id)
        assert repo.subjects(commit)[0] == f"feat: begin {id}"
        assert trailer(repo, commit, "Co-Authored-By")
        assert {key for key, s in repo.statuses(revision=commit).items() if s == "done"} == landed
        assert repo.spend(revision=commit) == dict.fromkeys(landed, (0.1, 1))
    assert (len(since_plan(repo)), len(landed)) == (6, 6)
    assert "Task: 9" not in repo.git("log")
    assert all("noted" in entry["details"] for entry in repo.tasks(revision="HEAD").values())
    repo.assert_tidy()


def test_rebase_keeps_each_commit_and_its_author(repo, agent):
    repo.plan(task(1), task(2), land="rebase")
    agent.does("os.environ['GIT_AUTHOR_NAME'] = 'Agent'\n" + TWO_COMMITS.replace("\n    ", "\n"))
    repo.parallel()
    log = repo.git("log", "--reverse", "--format=%an %s", ":/^Plan..HEAD").splitlines()
    assert [line[:10] for line in log] == ["Agent feat", "Agent fix:"] * 2
    assert repo.statuses(revision="HEAD") == {"1": "done", "2": "done"}
    repo.assert_tidy()


@pytest.mark.parametrize("land", ["merge", "squash", "rebase"])
def test_every_commit_passes_the_hook_also_after_a_conflict(repo, agent, land):
    repo.write("shared.txt", "")
    repo.plan(
        task(1, title="A title that is much longer than this hook allows"), task(2), land=land
    )
    repo.hook("commit-msg", f'{CONVENTIONAL} && echo "Seen-by: hook" >> "$1"')
    agent.does(CONFLICTING)
    repo.parallel()
    repo.taskgraph("undo", agent.tasks("integrator")[0], "--yes")
    for commit in since_plan(repo):
        message = repo.write(repo.home / "message", repo.git("log", "-1", "--format=%B", commit))
        repo.run("sh", "-c", CONVENTIONAL, "hook", message)
        assert "Seen-by: hook" in message.read_text()
    assert land == "merge" or len(since_plan(repo)) == 3
    assert repo.read("shared.txt") in ("1\n", "2\n")


def test_a_hook_that_takes_no_wording_is_found_before_any_spending(repo, agent):
    repo.plan(task(1))
    repo.hook("commit-msg", 'head -1 "$1" | grep -q "#12$" || ! echo name the issue')
    refusal = repo.parallel(code=1).stderr
    assert "name the issue" in refusal
    assert "loop.commitMessage" in refusal
    assert agent.calls() == []
    repo.configure(loop={"land": "squash", "commitMessage": "{subject} #12"})
    agent.does("write(); done()")
    repo.parallel()
    assert repo.subjects()[0].endswith("#12")


def test_the_users_own_message(repo, agent):
    repo.plan(
        task(1, title="{id} $(x)\nTask: 2"),
        land="Squash",
        commitMessage="T{ID}: {title} ({subject})",
    )
    repo.parallel()
    assert repo.subjects()[0] == "T1: {id} $(x) Task: 2 (Work)"
    repo.configure(loop={"commitMessage": "{titel}"})
    assert "{titel}" in repo.parallel(code=1).stderr


def test_ff_only_implies_squash(repo, agent):
    repo.plan(task(1), task(2), verifyCommand="true")
    repo.git("config", "merge.ff", "only")
    repo.parallel()
    assert repo.subjects() == ["Work", "Work", "Plan", "Start"]


def test_init_chooses_squash_for_a_new_project_alone(folder):
    repo = Repo.create(folder / "new")
    repo.taskgraph("init")
    assert json.loads(repo.read(".taskgraph/config.json")) == {"loop": {"land": "squash"}}
    repo.configure()
    repo.taskgraph("init")
    assert json.loads(repo.read(".taskgraph/config.json")) == {}


def test_an_edit_of_the_tasks_during_the_landing_is_kept(repo, agent):
    repo.plan(task(1), land="squash")
    repo.hook("post-merge", "taskgraph add-task --title Meanwhile")
    repo.parallel("--id", 1)
    assert repo.statuses() == {"1": "done", "2": "pending"}
    assert repo.spend() == {"1": (0.1, 1)}


def test_the_users_uncommitted_work_stays_as_it_is(repo, agent):
    repo.plan(task(1), land="squash")
    agent.does("announce('working'); wait_for('go'); finish()")
    loop = repo.start_loop("--parallel", "--merge")
    agent.wait_for("working")
    repo.write("staged.txt", "")
    repo.git("add", "staged.txt")
    repo.taskgraph("note", 1, "Mine")
    agent.announce("go")
    finished(loop)
    assert repo.git("status", "--porcelain") == "A  staged.txt"
    assert "Mine" in repo.tasks(revision="HEAD")["1"]["details"]

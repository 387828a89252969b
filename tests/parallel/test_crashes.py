import itertools
import json
import os
import random
import sys

import pytest

from support.agent import eventually
from support.repo import Repo, finished, task
from support.tools import SOURCE

DYING_LOOP = SOURCE / "tests" / "support" / "dying_loop.py"
# Each kill costs two runs, so only CI tries every step.
STRIDE = 12
FIRST_STEPS = range(1, STRIDE + 1) if os.environ.get("CI") else [5]
SEEDS = int(os.environ.get("TASKGRAPH_TEST_SEEDS", 2))
CARELESS = """
    if role == "integrator":
        keep_both_sides()
    else:
        sh(f"taskgraph note {task[0]} 'by {task[0]}'; echo {task[0]} >> shared.txt")
        sh("touch bad" if (task, attempt) == ("2", 1) else "rm -f bad")
        write(f"task-{task[0]}.txt")
        sh("git add -A -- . :!README.md && git commit -qm Work")
        sh("taskgraph set-status 1.1 done" if task == "1" else "true")
        done()
"""
STEADY = """
    keep_both_sides() if role == "integrator" else (sh(f"echo {task} >> shared.txt"), finish())

"""


def assert_whole(repo, agent, ids):
    """Everything landed, and each reported cost is counted once, in the file and the ledger."""
    assert repo.statuses(revision="HEAD") == dict.fromkeys(ids, "done")
    assert all((repo.path / f"task-{id}.txt").exists() for id in ids)
    logs = (repo.path / ".git/taskgraph/logs").glob("*/*.jsonl")
    events = [json.loads(line) for log in logs for line in log.read_text().splitlines()]
    reported = round(sum(event.get("total_cost_usd", 0) for event in events), 6)
    assert round(sum(usd for usd, _ in repo.spend(revision="HEAD").values()), 6) == reported
    assert repo.json("usage")["total"]["usd"] == reported
    repo.assert_tidy()


def assert_done_means_landed(repo):
    files = repo.git("ls-tree", "--name-only", "HEAD").split()
    for id, status in repo.statuses(revision="HEAD").items():
        assert status != "done" or f"task-{id}.txt" in files


@pytest.mark.parametrize("kind", ["parallel", "alone", "conflict"])
@pytest.mark.parametrize("first", FIRST_STEPS)
def test_a_kill_at_every_step(repo, agent, folder, kind, first):
    mode = () if kind == "alone" else ("--parallel", "--merge")
    repo.write("shared.txt", "")
    repo.plan(task(1))
    if kind == "conflict":
        agent.does(STEADY)
        repo.loop("--parallel")
        repo.write("shared.txt", "main\n")
        repo.commit()
    for step in itertools.count(first, STRIDE):
        repo.run("cp", "-a", repo.path, folder / f"step {step}")
        copy = Repo(folder / f"step {step}", repo.home)
        copy.env = repo.env
        if not copy.run(
            sys.executable, DYING_LOOP, step, "loop", "--trust", *mode, code=None
        ).returncode:
            break
        assert_done_means_landed(copy)
        copy.loop(*mode)
        assert_whole(copy, agent, "1")
        assert copy.spend()["1"][1] == 1, step
        assert kind != "conflict" or copy.read("shared.txt") == "1\nmain\n"
    assert step > 30


def test_a_cost_is_counted_even_if_no_run_follows_the_kill(repo, agent):
    repo.plan(task(1))
    agent.does("""
        try:
            announce("working"); time.sleep(300)
        except KeyboardInterrupt:
            fail(0.7)
    """)
    loop = repo.start_loop("--parallel", "--merge")
    agent.wait_for("working")
    loop.kill()
    finished(loop, -9)
    eventually(lambda: repo.json("report")["status"] == "killed")
    assert repo.json("usage")["total"]["usd"] == 0.7


@pytest.mark.parametrize("mode", [(), ("--parallel", "--merge")], ids=["alone", "parallel"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_rules_hold_after_kills_at_random_git_calls(repo, agent, mode, seed):
    repo.write("shared.txt", "")
    tasks = [task(1, subtasks=[task(1)]), task(2), task(3, 1, colour="red"), task(4, 2, 3)]
    repo.plan(*tasks, verifyCommand="test ! -e bad")
    repo.write("README.md", "stashed\n")
    repo.git("stash")
    repo.write("README.md", "uncommitted\n")
    agent.does(CARELESS)
    calls = random.Random(seed)
    for _ in range(8):
        tip = repo.git("rev-parse", "main")
        dying = (sys.executable, DYING_LOOP, f"git:{calls.randint(5, 70)}")
        repo.run(*dying, "loop", "--trust", *mode, code=None)
        repo.git("merge-base", "--is-ancestor", tip, "main")
        assert_done_means_landed(repo)
    repo.loop(*mode)

    # Nothing is lost.
    assert repo.read("README.md") == "uncommitted\n"
    assert repo.git("show", "stash:README.md") == "stashed"
    assert repo.tasks(revision="HEAD")["3"]["colour"] == "red"
    assert all(f"by {id}" in task["details"] for id, task in repo.tasks(revision="HEAD").items())
    assert set(repo.read("shared.txt").split()) == set("1234")
    # Only code that passes lands, or in the checkout is called done.
    for tip in repo.git("rev-list", "--walk-reflogs", "main").split()[:-1]:
        is_red = "bad" in repo.git("ls-tree", "--name-only", tip).split()
        assert not (is_red and (mode or repo.statuses(revision=tip)["2"] == "done"))
    repo.git("checkout", "README.md")
    assert_whole(repo, agent, "1234")

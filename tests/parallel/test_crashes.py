import itertools
import json
import random
import sys
import time

import pytest

from support.agent import eventually
from support.repo import Repo, finished, task
from support.tools import SOURCE

DYING_LOOP = SOURCE / "tests" / "support" / "dying_loop.py"
STRIDE = 6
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
@pytest.mark.parametrize("first", range(1, STRIDE + 1))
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


@pytest.mark.parametrize("seed", range(4))
def test_kills_at_random_moments(repo, agent, seed):
    repo.write("shared.txt", "")
    repo.plan(
        task(1), task(2), task(3), task(4, 1), task(5, 2), task(6, 4, 5), verifyCommand="true"
    )
    agent.does(STEADY)
    moments = random.Random(seed)
    for _ in range(8):
        loop = repo.start_loop("--parallel", "--merge")
        time.sleep(moments.uniform(0.3, 1.5))
        loop.kill()
        finished(loop, None)
        assert_done_means_landed(repo)
    repo.parallel()
    assert {*repo.read("shared.txt").split()} == {*"123456"}
    assert_whole(repo, agent, "123456")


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

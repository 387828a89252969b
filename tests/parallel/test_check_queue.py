"""One check at a time, on everything that is queued."""

import pytest

from support.agent import eventually
from support.repo import finished, task

LOG = 'echo $(ls task-*.txt 2>/dev/null | tr -dc 0-9) >> "$HOME/checked"'
# Task 1's check lasts until the test lets it go, so that the others queue up behind it.
HOLD = (
    '[ ! -e task-1.txt ] || { touch "$HOME/agent/checking"; '
    'until [ -e "$HOME/agent/go" ]; do sleep 0.05; done; }'
)


def queued(repo):
    runs = repo.json("status")["runs"]
    return sum(entry["phase"] == "queued" for run in runs for entry in run["tasks"])


def queue_behind_the_first(repo, agent, number, check, breaks=""):
    repo.plan(*map(task, range(1, number + 1)), verifyCommand=f"{LOG}; {HOLD}; {check}")
    agent.does(f"""
        task == "1" or wait_for("checking")
        sh("touch bad" if (task, attempt) == ("{breaks}", 1) else "rm -f bad")
        finish()
    """)
    loop = repo.start_loop("--parallel", number, "--merge")
    agent.wait_for("checking")
    eventually(lambda: queued(repo) == number - 1)
    agent.announce("go")
    finished(loop)
    return (repo.home / "checked").read_text().split()


def test_all_that_is_queued_is_checked_together(repo, agent):
    assert queue_behind_the_first(repo, agent, 5, "true") == ["1", "12345"]
    repo.assert_tidy()


def test_a_failing_batch_is_split_until_the_culprit_is_known(repo, agent):
    queue_behind_the_first(repo, agent, 6, "test ! -e bad", breaks="4")
    assert sorted(agent.tasks()) == [*"1234456"]
    for tip in repo.git("rev-list", "--walk-reflogs", "main").split():
        assert "bad" not in repo.git("ls-tree", "--name-only", tip).split()
    repo.assert_tidy()


def test_a_batch_that_the_checkout_obstructs_lands_one_by_one(repo, agent):
    repo.plan(task(1), task(2), task(3), verifyCommand=f"{LOG}; {HOLD}")
    repo.write("task-3.txt", "mine")
    agent.does("task == '1' or wait_for(f'start-{task}'); finish()")
    loop = repo.start_loop("--parallel", 3, "--merge")
    agent.wait_for("checking")
    agent.announce("start-2")
    eventually(lambda: queued(repo) == 1)
    agent.announce("start-3")
    eventually(lambda: queued(repo) == 2)
    agent.announce("go")
    finished(loop, 1)
    assert repo.statuses() == {"1": "done", "2": "done", "3": "review"}
    assert (repo.home / "checked").read_text().split() == ["1", "123", "12"]
    assert repo.read("task-3.txt") == "mine"


def test_checks_never_overlap_even_between_two_loops(repo, agent):
    alone = "mkdir ~/busy || touch ~/overlapped; sleep 0.2; rmdir ~/busy; true"
    repo.plan(*map(task, range(1, 5)), verifyCommand=alone)
    for loop in [repo.start_loop("--parallel", 2) for _ in range(2)]:
        finished(loop)
    assert set(repo.statuses().values()) == {"review"}
    assert not (repo.home / "overlapped").exists()


@pytest.mark.parametrize("merge", [(), ("--merge",)])
def test_verify_jobs_lets_checks_overlap_with_numbers_of_their_own(repo, agent, merge):
    both = "for i in $(seq 200); do [ -e ~/in-3 -a -e ~/in-4 ] && exit; sleep 0.05; done; false"
    mark = 'touch "$HOME/agent/checking" ~/in-$TASKGRAPH_WORKER'
    check = f"ls task-*.txt || exit 0; {mark}; {both}"
    setup = "echo $TASKGRAPH_WORKER > worker"
    repo.plan(task(1), task(2), verifyCommand=check, verifyJobs=2, setupCommand=setup)
    agent.does("""
        assert Path("worker").read_text().strip() == os.environ["TASKGRAPH_WORKER"]
        task == "1" or wait_for("checking")
        finish()
    """)
    assert "flaky" not in repo.loop("--parallel", 2, *merge).stdout
    assert sorted(call.env["TASKGRAPH_WORKER"] for call in agent.calls()) == ["1", "2"]


def test_garbage_collection_during_a_check_stops_nothing(repo, agent):
    prune = 'git -C "$TASKGRAPH_PROJECT_ROOT" gc -q --prune=now; true'
    queue_behind_the_first(repo, agent, 3, prune)
    assert (len(agent.calls()), set(repo.statuses(revision="HEAD").values())) == (3, {"done"})
    repo.git("fsck", "--strict")


@pytest.mark.parametrize("merge", [(), ("--merge",)])
def test_a_check_that_breaks_by_itself_costs_one_iteration_and_blocks_no_task(repo, agent, merge):
    repo.plan(task(1), verifyCommand="test ! -e ~/database-is-down")
    agent.does("sh('touch ~/database-is-down'); finish()")
    assert "No task is to blame" in repo.loop("--parallel", *merge, code=1).stderr
    assert (len(agent.calls()), repo.statuses()) == (2, {"1": "review"})


def test_a_flaky_failure_is_forgotten_once_it_is_reported(repo, agent):
    fails_at_first = "[ -e ~/failed ] || { touch ~/failed; exit 1; }"
    repo.plan(task(1), verifyCommand=f"{fails_at_first}; test ! -e bad")
    # The task's second failure has main checked again, and that passes.
    agent.does("sh('touch bad' if attempt < 3 else 'rm bad'); finish()")
    repo.parallel()
    assert repo.json("status")["runs"][0]["flakyChecks"] == 1

"""A sequential and a parallel run decide alike."""

import os
import signal

import pytest

from support.agent import eventually, is_alive
from support.repo import finished, task

pytestmark = pytest.mark.parametrize(
    "mode", [(), ("--parallel", "--merge")], ids=["alone", "parallel"]
)
WAIT_IN_CHECK = (
    '[ ! -e task-1.txt ] || { touch "$HOME/agent/checking"; '
    'until [ -e "$HOME/agent/go" ]; do sleep 0.05; done; }'
)


def test_a_new_open_subtask_sends_the_work_back(repo, agent, mode):
    repo.plan(task(1), verifyCommand="true")
    agent.does("""
        sh("taskgraph " + ("add-subtask 1 --title More" if attempt == 1 else "set-status 1.1 done"))
        finish()
    """)
    repo.loop(*mode)
    assert "new subtasks that are open: 1.1" in agent.calls()[1].prompt
    landed = repo.tasks(revision="HEAD")["1"]
    assert (landed["status"], landed["subtasks"][0]["status"]) == ("done", "done")


def test_the_check_sees_the_commit_and_nothing_else(repo, agent, mode):
    repo.write(".gitignore", "lib.txt\n")
    repo.plan(task(1), verifyCommand="[ ! -e task-1.txt ] || cat lib.txt")
    agent.does("""
        write("lib.txt")
        if attempt == 2:
            sh("git add -f lib.txt")
        finish()
    """)
    repo.loop(*mode)
    assert "lib.txt: No such file" in agent.calls()[1].prompt
    assert repo.git("show", "HEAD:lib.txt") == "1"


def test_work_that_was_not_committed_is_checked_once_it_is(repo, agent, mode):
    repo.plan(task(1), verifyCommand='cat task-1.txt >> "$HOME/checked"; true')
    repo.write("mine.txt", "not the agent's")
    agent.does("write(); attempt == 1 or sh('git add task-1.txt; git commit -m Work'); done()")
    repo.loop(*mode)
    assert (repo.home / "checked").read_text() == "1\n"
    assert repo.git("status", "--porcelain") == "?? mine.txt"


def test_a_cancellation_during_the_check_stands(repo, agent, mode):
    repo.plan(task(1), verifyCommand=WAIT_IN_CHECK)
    loop = repo.start_loop(*mode)
    agent.wait_for("checking")
    assert repo.json("show", 1)["task"]["status"] == "review"
    repo.taskgraph("set-status", 1, "cancelled")
    agent.announce("go")
    finished(loop)
    assert repo.statuses(revision="HEAD") == {"1": "cancelled"}
    assert repo.kept_branches() == (["taskgraph/task-1"] if mode else [])


def test_a_persons_done_is_no_report(repo, agent, mode):
    repo.plan(task(1), verifyCommand="true")
    agent.does("write('half.txt'); announce('working'); wait_for('go')")
    loop = repo.start_loop(*mode)
    agent.wait_for("working")
    repo.taskgraph("set-status", 1, "done")
    agent.announce("go")
    finished(loop)
    assert "half.txt" not in repo.git("ls-files")
    assert (repo.statuses(revision="HEAD"), len(agent.calls())) == ({"1": "done"}, 1)


def test_reviewers_are_paid_only_for_work_that_passes(repo, agent, mode):
    repo.plan(task(1), verifyCommand="test ! -e bad")
    agent.does("""
        if role == "qa":
            result(structured_output={"score": 90, "findings": []})
        else:
            sh("touch bad" if attempt == 1 else "rm bad"); finish()
    """)
    repo.loop(*mode, "--qa", 1)
    assert [call.role for call in agent.calls()] == ["developer", "developer", "qa"]


def test_a_flaky_check_buys_no_iteration_and_is_reported(repo, agent, mode):
    once = '[ ! -e task-1.txt ] || [ -e ~/failed ] || { touch ~/failed; echo "timed out"; false; }'
    repo.plan(task(1), verifyCommand=once)
    out = repo.loop(*mode).stdout
    assert "The check is flaky" in out
    assert "timed out" in out
    assert len(agent.calls()) == 1
    assert repo.json("status")["runs"][0]["flakyChecks"] == 1


def test_the_tasks_file_can_be_pulled_while_an_agent_works(repo, agent, mode):
    repo.plan(task(1), task(2, status="deferred"))
    repo.git("branch", "mate")
    repo.on("mate", "note 2 hello")
    repo.git("switch", "-q", "main")
    agent.does("sh('taskgraph note 1 mine'); announce('working'); wait_for('go'); finish()")
    loop = repo.start_loop(*mode)
    agent.wait_for("working")
    assert repo.git("status", "--porcelain") == ""
    assert repo.json("show", 1)["task"]["status"] == "in-progress"
    repo.git("merge", "mate")
    agent.announce("go")
    finished(loop)
    tasks = repo.tasks(revision="HEAD")
    assert ("mine" in tasks["1"]["details"], "hello" in tasks["2"]["details"]) == (True, True)
    assert tasks["1"]["status"] == "done"


def test_a_status_set_by_hand_is_a_report(repo, agent, mode):
    repo.plan(task(1), verifyCommand="test ! -e bad")
    agent.does("""
        path = Path(".taskgraph/tasks/tasks.json")
        path.write_text(path.read_text().replace('"pending"', '"done"'))
        write("bad"); commit()
    """)
    repo.loop(*mode, code=1)
    assert repo.statuses(revision="HEAD") == {"1": "blocked"}
    assert "the check" in agent.calls()[1].prompt


def test_an_agent_cannot_start_a_loop(repo, agent, mode):
    repo.plan(task(1), task(2, status="deferred"))
    agent.does("announce('said', sh('taskgraph loop --parallel --id 2 2>&1; true')); finish()")
    repo.loop(*mode)
    assert "cannot start another loop" in agent.wait_for("said")


def test_output_that_nobody_reads_stops_neither_a_timeout_nor_a_signal(repo, agent, mode):
    repo.plan(task(1), timeoutMs=1000)
    agent.does("""
        for _ in range(200):
            say(type="assistant", message={"content": [{"type": "text", "text": "x" * 1999}]})
        time.sleep(300)
    """)
    with repo.start_loop(*mode, "--verbose", "-n", 3) as loop:
        try:
            eventually(lambda: len(agent.calls()) == 2)
            os.kill(loop.pid, signal.SIGTERM)
            assert loop.wait(30) == 130
        finally:
            loop.kill()
    assert not any(is_alive(call.pid) for call in agent.calls())

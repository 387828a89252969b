"""Money is never spent where it cannot help."""

import signal

import pytest

from support.agent import eventually, is_alive
from support.repo import finished, task

MODES = pytest.mark.parametrize("mode", [(), ("--parallel", "--merge")], ids=["alone", "parallel"])
STUBBORN_CHILD = """
    deaf = ["sh", "-c", "trap '' INT TERM HUP; sleep 300"]
    child = subprocess.Popen(deaf, start_new_session=True)
    write("draft.txt")
    try:
        announce("child", child.pid)
        time.sleep(300)
    except KeyboardInterrupt:
        fail(0.3)
"""


@MODES
def test_two_idle_runs_set_a_task_aside_and_the_rest_go_on(repo, agent, mode):
    repo.plan(task(1), task(2, 1), task(3))
    agent.does("""
        denied = [{"tool_name": "Write", "tool_input": {"file_path": "x.py"}}]
        finish() if task == "3" else result(permission_denials=denied)
    """)
    out = repo.loop("-n", 20, *mode, code=1).stdout
    assert sorted(agent.tasks()) == ["1", "1", "3"]
    assert repo.statuses() == {"1": "blocked", "2": "pending", "3": "done"}
    assert "made no commit" in repo.tasks()["1"]["details"]
    assert "Permission denied: Write x.py" in out
    repo.loop(*mode)
    assert len(agent.calls()) == 3


@MODES
def test_ten_iterations_set_a_task_aside(repo, agent, mode):
    repo.plan(task(1), resumeMaxContextTokens=0)
    agent.does("write(text=str(attempt)); commit(); result(1)")
    repo.loop("-n", 50, *mode, code=1)
    assert repo.spend() == {"1": (10, 10)}
    assert repo.statuses() == {"1": "blocked"}


@MODES
def test_a_task_that_always_fails_holds_back_only_its_dependents(repo, agent, mode):
    repo.plan(task(1), task(2, 1), task(3))
    agent.does("fail() if task == '1' else finish()")
    repo.loop(*mode, code=1)
    assert "2" not in agent.tasks()
    assert [id for id, status in repo.statuses().items() if status == "done"] == ["3"]


def test_a_missing_claude_code(repo):
    repo.plan(task(1), agentCommand="no-such-claude")
    assert "npm install" in repo.loop(code=1).stderr
    assert repo.spend() == {}


@MODES
@pytest.mark.parametrize(
    ("script", "fix"),
    [
        ("sys.exit('cannot be used with root/sudo privileges'); start()", "ordinary user"),
        ("api_error('authentication_failed', 'Invalid API key')", "ANTHROPIC_API_KEY"),
        ("api_error('billing_error', 'Credit balance is too low')", "Add credit"),
        ("api_error('model_not_found', 'No such model')", "--model"),
        ("api_error('rate_limit', 'Used up', api_error='usage_limit_reached')", "after it resets"),
    ],
)
def test_what_no_attempt_can_fix_ends_the_run_and_blames_no_task(repo, agent, mode, script, fix):
    repo.plan(task(1), task(2, 1))
    agent.does(script)
    assert fix in repo.loop(*mode, code=1).stderr
    assert agent.tasks() == ["1"]
    assert repo.spend() == {}
    assert repo.statuses() == {"1": "pending", "2": "pending"}
    repo.assert_tidy()


@MODES
def test_a_usage_limit_is_waited_out(repo, agent, mode):
    repo.plan(task(1), task(2, 1))
    agent.does("""
        if not calls:
            announce("reset", int(time.time()) + 2)
            limit = {"status": "rejected", "resetsAt": int((HERE / "reset").read_text())}
            say(type="rate_limit_event", rate_limit_info=limit)
            api_error("rate_limit", "You have hit your limit")
        finish()
    """)
    assert "Usage limit reached. Waiting" in repo.loop(*mode).stdout
    assert agent.calls()[1].time >= int(agent.wait_for("reset"))
    assert repo.spend() == {"1": (0.1, 1), "2": (0.1, 1)}


def test_prose_about_a_limit_is_not_a_limit(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("finish(); result(text='Claude usage limit reached. 429 rate_limit resets 3am')")
    assert repo.json("loop", "--trust")["status"] == "complete"


def test_an_outage_ends_a_parallel_run_and_blocks_no_task(repo, agent):
    repo.plan(task(1))
    agent.does("api_error('server_error', 'Overloaded')")
    assert "Three errors in a row" in repo.parallel(code=1).stderr
    assert repo.statuses() == {"1": "pending"}


@MODES
def test_a_timeout_interrupts_the_agent_and_ends_its_descendants(repo, agent, mode):
    repo.plan(task(1), timeoutMs=2500)
    agent.does(STUBBORN_CHILD)
    assert "timed out" in repo.loop("-n", 1, *mode, code=1).stdout
    assert repo.spend() == {"1": (0.3, 1)}
    assert not is_alive(agent.wait_for("child"))


def test_a_silent_agent_is_timed_out_while_others_finish(repo, agent):
    repo.plan(task(1), task(2), timeoutMs=4000)
    agent.does("""
        import signal
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        finish() if task == "2" else (write(), time.sleep(300))
    """)
    assert "cost unknown" in repo.parallel("-n", 2, code=1).stdout
    assert repo.statuses() == {"1": "pending", "2": "done"}
    assert repo.git("show", "taskgraph/task-1:task-1.txt") == "1"


@MODES
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_after_a_signal_nothing_lives_and_the_next_run_carries_on(repo, agent, mode, number):
    repo.plan(task(1))
    agent.does(STUBBORN_CHILD)
    loop = repo.start_loop(*mode)
    child = agent.wait_for("child")
    loop.send_signal(number)
    finished(loop, -9 if number == signal.SIGKILL else 130)
    eventually(lambda: not (is_alive(child) or is_alive(agent.calls()[0].pid)), seconds=15)
    agent.does("finish()")
    repo.loop(*mode)
    assert "draft.txt" in agent.calls()[1].files
    assert repo.spend() == {"1": (0.4, 2)}
    assert repo.json("usage")["total"]["usd"] == 0.4
    repo.assert_tidy()


def test_what_an_agent_leaves_running_is_ended(repo, agent):
    repo.plan(task(1))
    agent.does("announce('child', sh('nohup sleep 300 >/dev/null 2>&1 & echo $!')); finish()")
    repo.loop()
    assert not is_alive(agent.wait_for("child"))


def test_an_agent_that_hangs_after_its_result(repo, agent):
    repo.plan(task(1))
    agent.does("finish(); result(); time.sleep(3000)")
    assert "✓ Iteration 1 · $0.10" in repo.loop().stdout


def test_a_closed_pipe_does_not_stop_the_run(repo, agent):
    repo.plan(task(1), task(2))
    repo.run("sh", "-c", "taskgraph loop --trust | true")
    assert set(repo.statuses().values()) == {"done"}


def test_a_failed_check_goes_back_to_the_developer(repo, agent):
    repo.plan(task(1), verifyCommand="! grep -r wrong task-1.txt")
    agent.does("write(text='wrong' if attempt == 1 else 'right'); commit(); done()")
    repo.loop()
    assert "wrong" in agent.calls()[1].prompt.partition("\n<feedback>\n")[2]
    assert repo.statuses() == {"1": "done"}
    repo.assert_tidy()


def test_a_check_that_failed_from_the_start_blames_no_task(repo, agent):
    repo.plan(task(1))
    assert "Before any work" in repo.loop("--verify", "false", code=1).stdout
    assert repo.spend() == {"1": (0.1, 1)}

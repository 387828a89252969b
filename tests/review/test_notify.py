import json
import time

from support.agent import is_alive
from support.repo import task

RECORDING = "cat >> ~/told"


def told(repo):
    return [json.loads(line) for line in (repo.home / "told").read_text().splitlines()]


def test_a_block_a_cap_and_the_end(repo, agent):
    repo.plan(task(1, title="$(touch x)\n'"), task(2), task(3), notifyCommand=RECORDING)
    agent.does("result(text='Which region?') if task == '1' else (finish(), result(0.8))")
    repo.loop("--max-budget-usd", 1, code=1)
    blocked, limit, ended = told(repo)
    assert blocked == {
        "event": "blocked",
        "task": "1",
        "text": "Task 1 ($(touch x) ') needs you: the agent asks: Which region?",
    }
    assert (limit["event"], limit["task"], ended["event"]) == ("limit", None, "ended")
    assert "$0.90" in ended["text"]
    assert "1 task needs you" in ended["text"]


def test_a_usage_limit(repo, agent):
    repo.plan(task(1), notifyCommand=RECORDING)
    agent.does("""
        if attempt == 1:
            info = {"status": "rejected", "resetsAt": int(time.time()) + 2}
            say(type="rate_limit_event", rate_limit_info=info)
            api_error("rate_limit", "Limit reached")
        finish()
    """)
    repo.parallel()
    assert [message["event"] for message in told(repo)] == ["limit", "ended"]


def test_a_command_that_hangs_stalls_nothing_and_is_not_left_behind(repo, agent):
    repo.plan(task(1), task(2), notifyCommand=f"{RECORDING}; echo $$ >> ~/pids; exec sleep 600")
    agent.does("result(text='Which region?')")
    began = time.monotonic()
    assert "took too long" in repo.loop(code=1).stderr
    assert time.monotonic() - began < 120
    assert len(told(repo)) == 3
    assert not any(map(is_alive, (repo.home / "pids").read_text().split()))


def test_a_command_that_fails_is_named_and_changes_no_result(repo, agent):
    repo.plan(task(1), notifyCommand="no-such-program")
    assert "loop.notifyCommand failed: it exited with 127" in repo.parallel().stderr


def test_it_needs_trust_and_its_script_is_protected(repo, agent):
    repo.write("tell.sh", "true\n")
    repo.plan()
    repo.loop()
    repo.configure(loop={"notifyCommand": "sh tell.sh"})
    repo.taskgraph("add-task", "--title", "One")
    repo.commit()
    assert "changed since you trusted it" in repo.taskgraph("loop", code=1).stderr
    agent.does("write('tell.sh', 'false'); finish()")
    repo.parallel(code=1)
    assert "loop.notifyCommand" in repo.reviewed()["1"]["needs"]

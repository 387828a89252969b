"""The dashboard in a real terminal of 80 by 24."""

from support.agent import eventually, is_alive
from support.repo import task

WORKING = """
    tool = {"type": "tool_use", "name": "Bash", "input": {"command": "make [red]all"}}
    usage = {"input_tokens": 50_000, "cache_read_input_tokens": 150_000, "output_tokens": 1000}
    say(type="assistant", message={"id": "1", "model": "opus", "usage": usage, "content": [tool]})
    announce(task, os.getpid()); wait_for("go"); finish(); result(0.3)
"""


def test_it_shows_live_cost_workers_and_calls_and_leaves_the_summary(repo, agent, screen):
    repo.plan(task(1, title="[bold]Odd\x1b[2J"), task(2))
    agent.does(WORKING)
    screen.start("--parallel --merge --max-cost 5")
    shown = screen.wait_for("$0.50  cap $5.00 · 10% used")
    for text in ("400k in · 2k out · 75% from cache", "[bold]Odd", "make [red]all", "0 of 2"):
        assert text in shown
    screen("send-keys", "2")
    assert screen.wait_for("2 API calls").count("$0.2500") == 2
    screen.click("integrator")
    screen.wait_for("0 API calls")
    agent.announce("go")
    assert "2 tasks completed in 2 iterations · $0.60" in screen.wait_for("exit 0")


def test_the_check_in_card(repo, agent, screen):
    repo.plan(task(1), task(2), task(3))
    agent.does("finish(); result(1)")
    screen.start("--max-cost 1.6")
    screen.wait_for("$1.00 spent · cap $1.60")
    screen("send-keys", "+")
    screen.wait_for("cap $1.85")
    screen.click("Raise")
    screen.wait_for("$2.00 spent · cap $2.10")
    screen("send-keys", "s")
    assert "--max-cost reached · 2 tasks" in screen.wait_for("exit 0")


def test_ctrl_c_interrupts(repo, agent, screen):
    repo.plan(task(1))
    agent.does(WORKING)
    screen.start("--parallel --merge")
    screen.wait_for("make [red]all")
    screen("send-keys", "C-c")
    assert "Interrupted" in screen.wait_for("exit 130")


def test_closing_the_terminal_ends_the_run_and_its_agents(repo, agent, screen):
    repo.plan(task(1))
    agent.does("announce('loop', os.getppid())\n" + WORKING.replace("\n    ", "\n"))
    screen.start("--parallel --merge")
    screen.wait_for("make [red]all")
    screen("kill-server")
    eventually(lambda: not (is_alive(agent.wait_for("1")) or is_alive(agent.wait_for("loop"))), 20)
    assert repo.statuses() == {"1": "pending"}


def test_a_run_that_outlives_its_terminal_still_ends(repo, agent, screen):
    repo.plan(task(1))
    agent.does("""
        announce("loop", os.getppid()); wait_for("go")
        for number in range(60):
            tool = {"type": "tool_use", "name": "Bash", "input": {"command": f"step {number}"}}
            say(type="assistant", message={"id": str(number), "model": "opus", "content": [tool]})
            time.sleep(0.2)
        finish()
    """)
    screen.start("--parallel --merge", before="trap '' HUP; ")
    loop = agent.wait_for("loop")
    screen("kill-server")
    agent.announce("go")
    eventually(lambda: not is_alive(loop))
    assert repo.statuses() == {"1": "done"}

"""Acting from the review and from the dashboard, in a real terminal."""

import pytest

from support.agent import eventually
from support.repo import task

ASKS = """
    if role == "person":
        print("In the session"); input(); write("mine.txt")
    elif task == "1" and "Use UTC" not in prompt:
        result(text="[b]Which zone?")
    else:
        finish()
"""


@pytest.mark.parametrize("size", [(80, 24), (180, 50)], ids=["80x24", "wide"])
def test_answer_approve_and_undo(repo, agent, screen, size):
    repo.plan(task(1), task(2, title="[red]Odd\x1b[2J"))
    agent.does(ASKS)
    repo.loop("--parallel", "--max-budget-usd", 9, code=1)
    screen.open("taskgraph review", *size)
    shown = screen.wait_for("-m ANSWER")
    assert all(
        text in shown for text in ("2 tasks need you", "[b]Which zone?", "[red]Odd", "q quit")
    )
    screen.press("r")
    screen.wait_for("Your answer or hint")
    screen.press("Use UTC", "Tab")
    screen.wait_for("Use UTC")
    screen.press("haiku", "Enter")
    screen.wait_for("1 task needs you")
    screen.press("Down")
    screen.wait_for("+++ b/task-2.txt")
    assert "\x1b[" in next(
        line for line in screen("capture-pane", "-p", "-e").split("\n") if "+2" in line
    )
    screen.press("a")
    screen.wait_for("1 landed")
    screen.press("u")
    screen.wait_for("Undo task 2")
    screen.press("Enter")
    screen.wait_for("○ undone")
    screen.press("q")
    assert "--max-budget-usd 9" in screen.wait_for("exit 0")
    repo.parallel("--id", 1)
    assert agent.calls()[-1].flag("--model") == "haiku"
    assert not (repo.path / "task-2.txt").exists()


def test_attach_and_an_error(repo, agent, screen):
    repo.plan(task(1))
    agent.does(ASKS)
    repo.parallel(code=1)
    screen.open("taskgraph review")
    screen.wait_for("-m ANSWER")
    screen.press("a")
    screen.wait_for("has no work that waits")
    screen.press("Escape")
    eventually(lambda: "has no work" not in screen("capture-pane", "-p"))
    screen.press("t")
    screen.wait_for("In the session")
    screen.press("Enter")
    screen.wait_for("+++ b/mine.txt")


def test_the_dashboard_keeps_a_question_lists_the_tasks_and_acts(repo, agent, screen):
    repo.plan(task(1), task(2), task(3, 2))
    agent.does("task == '2' and time.sleep(100)\n" + ASKS.replace("\n    ", "\n"))
    screen.start("--parallel --merge")
    screen.wait_for("Task 1 asks: [b]Which zone?")
    screen.wait_for(" 3s ")
    screen.press("l")
    assert "Task 1 asks" in screen.wait_for("waits for 2")
    screen.press("r")
    screen.wait_for("Your answer or hint")
    screen.press("Use UTC", "Enter")
    assert "Task 1 asks" not in screen.wait_for("✓ done")
    screen.press("Up", "Up", "x")
    screen.wait_for("exit 0")
    assert repo.statuses(revision="HEAD") == {"1": "done", "2": "deferred", "3": "pending"}

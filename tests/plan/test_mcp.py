import asyncio
import json

from mcp import Client, StdioServerParameters

from support.agent import eventually, is_alive
from support.repo import BIN, task


def server_for(repo, cwd=None):
    place = {"env": repo.env, "cwd": cwd or repo.path}
    return StdioServerParameters(command=str(BIN / "taskgraph"), args=["mcp"], **place)


def call(repo, *requests, cwd=None):
    """Each request is a tool's name and arguments. An error comes back as its text."""

    async def session():
        async with Client(server_for(repo, cwd)) as client:
            if not requests:
                return (await client.list_tools()).tools
            results = [await client.call_tool(name, arguments) for name, arguments in requests]
        return [r.content[0].text if r.is_error else json.loads(r.content[0].text) for r in results]

    return asyncio.run(session())


def test_no_tool_takes_spend(repo):
    tools = call(repo)
    assert len(tools) == 14
    assert not any({"spend", "context"} & {*tool.input_schema["properties"]} for tool in tools)


def test_reading_and_editing(repo):
    repo.plan(task(1, status="done", details="Long", spend={"usd": 1.24}), task(2, 1))
    compact, costs, claimed, added, _, _, shown, missing, usage = call(
        repo,
        ("get_tasks", {}),
        ("get_tasks", {"fields": "spend", "status": ["Done"]}),
        ("next_task", {"claim": True}),
        ("add_task", {"title": "New", "dependencies": [2]}),
        ("add_note", {"id": 3, "note": "Mind this"}),
        ("set_task_status", {"id": "3", "status": "deferred"}),
        ("get_task", {"id": 3}),
        ("get_task", {"id": 9}),
        ("get_usage", {"by": "role"}),
    )
    assert [*compact["tasks"][0]] == ["id", "title", "status", "priority", "dependencies"]
    assert [entry["spend"]["usd"] for entry in costs["tasks"]] == [1.24]
    assert (claimed["task"]["id"], added["task"]["dependencies"]) == ("2", ["2"])
    assert "Mind this" in shown["task"]["details"]
    assert "There is no task 9" in missing
    assert usage["total"]["usd"] == 0
    assert repo.statuses() == {"1": "done", "2": "in-progress", "3": "deferred"}


def test_planning(repo, agent):
    repo.plan()
    repo.write("prd.md", "Build it")
    entry = {
        "id": 1,
        "title": "T",
        "description": "D",
        "testStrategy": "",
        "complexity": 1,
        "dependencies": [],
    }
    agent.does(f"result(structured_output={{'tasks': [{entry}], 'subtasks': [{entry}]}})")
    planned, expanded = call(repo, ("parse_prd", {"file": "prd.md"}), ("expand_task", {"id": 1}))
    assert (planned["usd"], expanded["tasks"][0]["id"]) == (0.1, "1.1")
    repo.configure(loop={"agentCommand": str(agent.program)})
    assert "trusted" in call(repo, ("expand_task", {"id": 1}))[0]


def test_from_a_worktree_it_acts_on_the_main_project(repo, folder):
    repo.plan(task(1))
    repo.git("worktree", "add", "-q", folder / "side")
    call(repo, ("set_task_status", {"id": 1, "status": "done"}), cwd=folder / "side")
    assert repo.statuses() == {"1": "done"}


def test_a_cancelled_call_stops_its_agent(repo, agent):
    repo.plan(task(1))
    agent.does("announce('pid', os.getpid()); time.sleep(300)")

    async def session():
        async with Client(server_for(repo)) as client:
            request = asyncio.create_task(client.call_tool("expand_task", {"id": 1}))
            pid = await asyncio.to_thread(agent.wait_for, "pid")
            request.cancel()
            await asyncio.to_thread(eventually, lambda: not is_alive(pid), 20)

    asyncio.run(session())
    assert "greater than" in call(repo, ("expand_task", {"id": 1, "num": -3}))[0]


def test_a_long_call_reports_progress(repo, agent):
    repo.plan(task(1))
    agent.does("wait_for('heard'); fail()")
    messages = []

    async def on_progress(step, total, message):
        messages.append(message)
        agent.announce("heard")

    async def session():
        async with Client(server_for(repo)) as client:
            await client.call_tool("expand_task", {"id": 1}, progress_callback=on_progress)

    asyncio.run(session())
    assert messages[0] == "Still working"


def test_reviewing_and_acting(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("finish() if task == '1' else result(text='Which zone?')")
    repo.loop("--parallel", code=1)
    review, one, by_hand, approved, retried, undone, stopped = call(
        repo,
        ("get_review", {}),
        ("get_review", {"id": 1, "diff": True}),
        ("set_task_status", {"id": 1, "status": "done"}),
        ("approve_task", {"id": 1}),
        ("retry_task", {"id": 2, "message": "--use UTC"}),
        ("undo_task", {"id": 1}),
        ("stop_task", {"id": 2}),
    )
    assert [entry["needKind"] for entry in review["tasks"]] == ["question", "approval"]
    assert "+++ b/task-1.txt" in one["diff"]
    assert "has not landed" in by_hand["warnings"][0]
    assert (approved["landed"], undone["files"]) == (True, ["task-1.txt"])
    assert retried["next"].startswith("taskgraph loop")
    assert "--use UTC" in repo.tasks()["2"]["details"]
    assert "Task 2 is not running" in stopped


def test_an_agent_of_the_loop_is_offered_no_action(repo):
    repo.plan(task(1))
    repo.env["TASKGRAPH_REPORT"] = str(repo.path / ".git/taskgraph/reports/task-1")
    assert len(call(repo)) == 10
    assert "approve_task" in call(repo, ("approve_task", {"id": 1}))[0]

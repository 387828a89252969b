import json

from support.mock_api import answer, bash, use
from support.models import developer
from support.repo import BIN, Repo, task


def planned(id, *after):
    texts = {"title": f"Part {id}", "description": "Build it", "testStrategy": "Try it"}
    return {"id": id, **texts, "complexity": 2, "dependencies": [*after]}


def test_go_from_an_empty_folder_to_a_merged_graph(repo, api, folder):
    empty = Repo(folder / "empty", repo.home)
    empty.env = repo.env
    empty.write("prd.md", "Build a notes app.")
    empty.hand_to_ordinary_user()

    def model(question):
        if question.block("prd"):
            return answer(tasks=[planned(1), planned(2, 1), planned(3, 1), planned(4, 2, 3)])
        return developer(question)

    api.model = model
    flags = ("prd.md", "--parallel", "--merge", "--trust", "--verify", "test -f saw-1.txt")
    assert "2 tasks wide" in empty.taskgraph("go", *flags, "-n", 1).stdout
    empty.taskgraph("go", *flags)
    (plan,) = [question for question in api.questions if question.block("prd")]
    assert {"Read", "Bash", "Edit", "Write"} & {*plan.tools} == {"Read"}
    assert empty.statuses(revision="HEAD") == dict.fromkeys("1234", "done")
    usage = empty.json("usage", "--by", "role")
    assert {row["role"] for row in usage["rows"]} == {"planner", "developer"}
    assert usage["total"]["usd"] == api.billed
    empty.assert_tidy()


def test_every_planning_schema_is_one_that_claude_code_accepts(repo, api):
    repo.plan(task(1))
    scored = {
        "complexityScore": 4,
        "recommendedSubtasks": 2,
        "expansionPrompt": "",
        "reasoning": "",
    }
    for command, value in (
        (["analyze-complexity"], {"complexityAnalysis": [{"taskId": 1, **scored}]}),
        (["expand", 1], {"subtasks": [planned(1), planned(2, 1)]}),
        (["scope", 1, "--up"], {"tasks": [{"id": "1", "complexity": 9}]}),
    ):
        api.model = lambda question, value=value: answer(**value)
        repo.taskgraph(*command)
    shown = repo.json("show", 1)["task"]
    assert (shown["complexity"], len(shown["subtasks"]), "spend" in shown) == (9, 2, False)


def test_reviewers_and_feedback(repo, api):
    repo.plan(task(1))
    repo.hand_to_ordinary_user()
    scores = iter((40, 95))

    def model(question):
        if question.block("diff"):
            assert not {"Bash", "Write", "Edit"} & {*question.tools}
            return answer(score=next(scores), findings=["No test"])
        if question.block("reviews"):
            assert question.tools == []
            return "1. Add a test."
        if question.block("feedback") and not question.turn:
            return bash("echo test > test.txt; taskgraph set-status 1 done")
        return developer(question)

    api.model = model
    repo.parallel("--qa", 1)
    assert repo.read("test.txt") == "test\n"
    assert repo.spend() == {"1": (api.billed, 2)}


def test_claude_code_calls_get_tasks_on_our_server(repo, api):
    repo.plan(task(1, spend={"usd": 1.24, "durationMs": 5, "iterations": 3}))
    repo.run("claude", "mcp", "add", "taskgraph", "--", BIN / "taskgraph", "mcp")
    tool = "mcp__taskgraph__get_tasks"
    api.model = lambda question: "Seen." if question.turn else use(tool, fields="spend")
    repo.run(
        "claude", "-p", "List the tasks", "--permission-mode", "dontAsk", "--allowedTools", tool
    )
    (listed,) = json.JSONDecoder().raw_decode(api.questions[-1].results[0])[0]["tasks"]
    assert (listed["id"], listed["spend"]["usd"]) == ("1", 1.24)

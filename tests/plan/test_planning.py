import json

import pytest

from support.repo import Repo, finished, task

REPORT = ".taskgraph/reports/task-complexity-report.json"
PRECIOUS = {
    "spend": {"usd": 77.77, "durationMs": 1, "iterations": 1},
    "metadata": {"receipts": {"r": "77.77 1 1"}, "own": 1},
    "unknown": [1],
}


def new(id, *after, **fields):
    texts = {"title": f"New {id}", "description": "What", "testStrategy": "How"}
    return {"id": id, **texts, "complexity": 4, "dependencies": [*after], **fields}


def answers(agent, *values):
    agent.does(f"result(0.2, structured_output={values!r}[min(len(calls), {len(values) - 1})])")


@pytest.fixture
def prd(repo):
    return repo.write("prd.md", b"\xef\xbb\xbfBuild it\r\nwell \xe6\x97\xa5\r\n")


def test_parse_prd(repo, agent, prd):
    repo.plan(roles={"planner": {"model": "opus"}})
    answers(
        agent, {"tasks": [new(1, status="done", **PRECIOUS), new(3, "2"), new(2, 1), new(4, 1)]}
    )
    out = repo.taskgraph("parse-prd", prd, "--num-tasks", 4).stdout
    assert "Planned 4 tasks for $0.20" in out
    assert "3 steps deep, 2 tasks wide. Critical path: 1 → 3 → 2" in out
    (call,) = agent.calls()
    assert "Build it\nwell 日\n" in call.prompt
    assert (call.role, call.flag("--model"), call.flag("--tools")) == (
        "planner",
        "opus",
        "Read,Glob,Grep",
    )
    assert "--dangerously-skip-permissions" not in call.argv
    first = repo.tasks()["1"]
    assert (first["status"], first["complexity"]) == ("pending", 4)
    assert [*first["metadata"]] == ["uid", "plannedFrom"]
    assert repo.spend() == {}
    assert repo.json("usage", "--by", "role")["rows"][0]["usd"] == 0.2


def test_parse_prd_never_replaces_tasks_unasked(repo, agent, prd):
    repo.plan(task(1))
    answers(agent, {"tasks": [new(2, 1)]}, {"tasks": [new(1)]})
    assert "--append" in repo.taskgraph("parse-prd", prd, code=1).stderr
    assert agent.calls() == []
    repo.taskgraph("parse-prd", prd, "--append")
    assert repo.tasks()["2"]["dependencies"] == [1]
    repo.taskgraph("parse-prd", prd, "--force")
    assert [*repo.tasks()] == ["3"]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ([new(1, 2), new(2, 1)], "cycle"),
        ([new(1, 9)], "does not exist"),
        ([new(1), new(1)], "same id"),
        ([new(1, complexity=11)], "complexity"),
        ([], "tasks"),
    ],
)
def test_a_bad_answer_is_sent_back_once(repo, agent, prd, bad, reason):
    repo.plan()
    answers(agent, {"tasks": bad}, {"tasks": bad}, {"tasks": bad}, {"tasks": [new(1)]})
    assert reason in repo.taskgraph("parse-prd", prd, code=1).stderr
    assert len(agent.calls()) == 2
    assert reason in agent.calls()[1].prompt.partition("\n<reason>\n")[2]
    repo.assert_tidy()
    repo.taskgraph("parse-prd", prd)
    assert [*repo.tasks()] == ["1"]


@pytest.mark.parametrize("script", ["result()", "fail()"])
def test_no_answer_leaves_the_file_alone(repo, agent, prd, script):
    repo.plan()
    agent.does(script)
    assert "was not changed" in repo.taskgraph("parse-prd", prd, code=1).stderr
    repo.assert_tidy()


@pytest.mark.parametrize(
    ("content", "said"),
    [(b"", "empty"), (b"%PDF\xff\xfe\x00", "not UTF-8"), (b"x" * 3_000_000, "limit of 2 MB")],
    ids=["empty", "binary", "large"],
)
def test_a_prd_that_cannot_be_used(repo, agent, content, said):
    repo.plan()
    assert said in repo.taskgraph("parse-prd", repo.write("prd", content), code=1).stderr
    assert agent.calls() == []


def test_a_rewrite_keeps_all_that_is_not_the_models(repo, agent):
    subtasks = [task(1, status="done"), task(2, own=1)]
    repo.plan(task(1, status="in-progress", subtasks=subtasks, **PRECIOUS), task(2))
    changed = [{"id": 1, "title": "No"}, {"id": "1.2", "title": "Yes"}, new(3, 2)]
    answers(
        agent,
        {
            "tasks": [
                {"id": 1, "details": "New", "status": "done", "spend": {}, "subtasks": changed}
            ]
        },
    )
    repo.taskgraph("update-task", 1, "--prompt", "Use Postgres")
    assert "77.77" not in agent.calls()[0].prompt
    stored = repo.tasks()["1"]
    assert (
        stored.items() >= {"id": 1, "status": "in-progress", "details": "New", **PRECIOUS}.items()
    )
    assert [sub["title"] for sub in stored["subtasks"]] == ["Task 1", "Yes", "New 3"]
    assert stored["subtasks"][1]["own"] == 1
    assert repo.json("show", "1.3")["task"]["dependencies"] == ["1.2"]


def test_update_rewrites_open_tasks_from_an_id_on(repo, agent):
    repo.plan(task(1), task(2), task(3, status="done"), task(10))
    answers(
        agent, {"tasks": [{"id": 3, "title": "No"}]}, {"tasks": [{"id": 10, "dependencies": [2]}]}
    )
    repo.taskgraph("update", "--from", 2, "--prompt", "Change")
    shown = json.loads(agent.calls()[0].prompt.split("\n<tasks>\n")[1].split("</")[0])
    assert [entry["id"] for entry in shown] == ["2", "10"]
    assert (repo.tasks()["3"]["title"], repo.tasks()["10"]["dependencies"]) == ("Task 3", [2])


def test_edits_made_while_the_model_thinks_are_kept(repo, agent):
    repo.plan(task(1))
    answer = {"tasks": [new(2, 1)]}
    agent.does(f"announce('thinking'); wait_for('go'); result(structured_output={answer})")
    planning = repo.start("taskgraph", "add-task", "--prompt", "More", "--priority", "high")
    agent.wait_for("thinking")
    repo.taskgraph("set-status", 1, "done")
    repo.taskgraph("add-task", "--title", "By hand")
    agent.announce("go")
    assert "3     New 2" in finished(planning)
    facts = [(t["title"], t["status"], t.get("priority")) for t in repo.tasks().values()]
    assert facts == [
        ("Task 1", "done", None),
        ("By hand", "pending", "medium"),
        ("New 2", "pending", "high"),
    ]


def test_expand_all_asks_several_at_once(repo, agent):
    repo.plan(task(1), task(2), task(3, status="done"), task(4, subtasks=[task(1)]))
    agent.does(f"""
        announce(task); wait_for("1"); wait_for("2")
        result(structured_output={{"subtasks": {[new(1), new(2, 1)]}}})
    """)
    assert len(repo.json("expand", "--all")["tasks"]) == 4
    assert repo.json("show", "2.2")["task"]["dependencies"] == ["2.1"]
    assert repo.statuses()["1"] == "pending"


def test_analyze_then_scope_changes_the_band(repo, agent):
    repo.plan(task(1), task(2), tag="web")
    entry = {
        "complexityScore": 9,
        "recommendedSubtasks": 3,
        "expansionPrompt": "p",
        "reasoning": "r",
    }
    scores = {"complexityAnalysis": [{"taskId": id, **entry} for id in ("1", 2)]}
    answers(agent, scores, {"tasks": [{"id": 1, "title": "Smaller", "complexity": 2}]})
    assert "Task 2" in repo.taskgraph("analyze-complexity").stdout
    report = json.loads(repo.read(REPORT.replace(".json", "_web.json")))
    assert report["complexityAnalysis"][0] == {"taskId": 1, "taskTitle": "Task 1", **entry}
    assert report["meta"]["tasksAnalyzed"] == 2
    repo.taskgraph("scope", 1, "--down")
    steps = repo.json("loop", "--dry-run")["tasks"]
    assert [(step["complexity"], step["model"]) for step in steps] == [(2, "sonnet"), (9, None)]


def test_planning_needs_trust_only_where_the_project_names_commands(repo, agent, prd):
    repo.plan(agentCommand=str(agent.program))
    assert "--trust" in repo.taskgraph("parse-prd", prd, code=1).stderr
    assert agent.calls() == []


def test_one_budget_covers_go(repo, agent, folder):
    empty = Repo(folder / "empty", repo.home)
    empty.env = repo.env
    empty.write("prd.md", "Build it")
    empty.write("private.txt", "not for git")
    plan = {"tasks": [new(1), new(2)]}
    agent.does(f"""
        if role == "planner":
            result(0.6, structured_output={plan})
        else:
            write(); sh("git add task-* && git commit -qm Work"); done()
    """)
    assert empty.json("go", "prd.md", "--trust", "--max-budget-usd", 0.9)["total"]["usd"] == 0.7
    assert [call.flag("--max-budget-usd") for call in agent.calls()] == ["0.9", "0.3"]
    empty.write("prd.md", "Build it better")
    assert "has changed" in empty.taskgraph("go", "prd.md").stdout
    assert (len(agent.calls("planner")), empty.statuses()) == (1, {"1": "done", "2": "done"})
    assert "private.txt" not in empty.git("ls-files")


def test_expanding_several_says_what_was_saved(repo, agent):
    repo.plan(task(1), task(2), task(3, status="done"))
    agent.does(f"result(structured_output={{'subtasks': [{new(1)}]}} if task == '1' else None)")
    repo.taskgraph("expand", 1, 3, code=1)
    assert agent.calls() == []
    said = repo.taskgraph("expand", "--all", code=1).stderr
    assert "Task 2: " in said and "1 of 2 answers were good" in said


def test_go_tells_a_renamed_prd_from_another_one(repo, agent):
    agent.does(
        f"result(structured_output={{'tasks': [{new(1)}]}}) if role == 'planner' else finish()"
    )
    for name in ("prd.md", "more/prd.md"):
        repo.taskgraph("go", repo.write(name, f"Build {name}"), "--trust")
    repo.run("rm", "prd.md", "more/prd.md")
    repo.taskgraph("go", repo.write("plan.md", "Build prd.md, please"), "--trust")
    assert len(agent.calls("planner")) == 2


def test_go_knows_its_prd_after_task_master_replaced_the_tags_metadata(repo, agent):
    agent.does(
        f"result(structured_output={{'tasks': [{new(1)}]}}) if role == 'planner' else finish()"
    )
    repo.taskgraph("go", repo.write("prd.md", "Build it"), "--trust")
    repo.on("main", lambda: repo.write_tasks(*repo.tasks().values()))
    repo.taskgraph("go", "prd.md", "--trust")
    assert len(agent.calls("planner")) == 1


def test_an_endless_prd_is_refused(repo, agent):
    repo.plan()
    assert "2 MB" in repo.taskgraph("parse-prd", "/dev/zero", code=1).stderr
    assert agent.calls() == []

import pytest

from support.repo import task

TOGETHER = """
    if role == "developer":
        announce(task); wait_for("1"); wait_for("2")
        write("shared.txt"); commit(); done()
    else:
"""


def test_an_integrator_gets_both_intents_and_adds_no_iteration(repo, agent):
    repo.plan(
        task(1, details="Apples"),
        task(2, details="Pears"),
        roles={"integrator": {"model": "haiku"}},
    )
    agent.does(TOGETHER + "        keep_both_sides(); result(0.05)")
    repo.parallel()
    (call,) = agent.calls("integrator")
    assert all(word in call.prompt for word in ("Apples", "Pears", "shared.txt"))
    assert call.flag("--model") == "haiku"
    assert repo.spend()[call.task] == (0.15, 1)
    assert repo.read("shared.txt") == "1\n2\n"
    repo.assert_tidy()


def test_an_integrator_need_not_stage_or_commit(repo, agent):
    repo.plan(task(1), task(2))
    agent.does(TOGETHER + "        write('shared.txt', 'both')")
    repo.parallel()
    assert repo.read("shared.txt") == "both"


@pytest.mark.parametrize(
    "integrator",
    [
        "pass",
        "commit()",
        "sh('git merge --abort')",
        "sh('git reset --hard MERGE_HEAD')",
        "sh('git add -A'); done()",
        "write('new.txt', '<<<<<<< HEAD'); keep_both_sides()",
        "write('.env', 'A=b'); keep_both_sides()",
        "write('.mcp.json', '{}'); keep_both_sides()",
        "keep_both_sides(); fail()",
        "write('shared.txt', 'no'); result(text='<loop-blocked>cannot</loop-blocked>')",
    ],
)
def test_a_bad_resolution_never_lands(repo, agent, integrator):
    repo.plan(task(1), task(2), task(3, 1, 2))
    repo.write("notes.txt", "mine")
    agent.does(f"{TOGETHER}        {integrator}")
    repo.parallel(code=1)
    (loser,) = set(agent.tasks("integrator"))
    winner = str(3 - int(loser))
    assert len(agent.calls("integrator")) == 3
    assert repo.statuses() == {winner: "done", loser: "blocked", "3": "pending"}
    assert repo.read("shared.txt") == f"{winner}\n"
    assert repo.git("show", f"taskgraph/task-{loser}:shared.txt") == loser
    assert repo.git("status", "--short") == "?? notes.txt"


def test_a_later_run_integrates_without_developing_again(repo, agent):
    repo.plan(task(1), task(2))
    agent.does(TOGETHER + "        pass")
    repo.parallel(code=1)
    agent.does("keep_both_sides()")
    repo.parallel()
    assert len(agent.tasks()) == 2
    repo.assert_tidy()


def test_a_conflict_without_markers_is_not_taken_as_resolved(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("""
        if role == "developer":
            announce(task); wait_for("1"); wait_for("2")
            write("README.md") if task == "1" else os.remove("README.md")
            done()
    """)
    assert "left README.md unresolved" in repo.parallel(code=1).stdout


def test_a_resolution_must_pass_the_check(repo, agent):
    repo.plan(task(1), task(2), verifyCommand="! grep -s junk shared.txt")
    agent.does("""
        if role == "integrator":
            write("shared.txt", "junk"); commit()
        elif attempt == 1:
            announce(task); wait_for("1"); wait_for("2"); write("shared.txt"); done()
        else:
            write("shared.txt", "good"); done()
    """)
    repo.parallel()
    assert repo.read("shared.txt") == "good"


def test_other_work_lands_while_an_integrator_works(repo, agent):
    repo.plan(task(1), task(2), task(3), task(4, 3))
    agent.does("""
        announce(role + task)
        if role == "integrator":
            announce("integrating"); wait_for("developer4"); keep_both_sides()
        elif task in "12":
            wait_for("developer1"); wait_for("developer2"); write("shared.txt"); done()
        else:
            wait_for("integrating"); finish()
    """)
    repo.parallel()
    assert len(agent.calls("integrator")) == 1


@pytest.mark.parametrize("workers", [4, 12])
def test_twelve_tasks_on_one_registry_need_at_most_one_integrator_each(repo, agent, workers):
    repo.write("registry.txt", "")
    repo.plan(*map(task, range(1, 13)))
    agent.does("""
        if role == "integrator":
            keep_both_sides()
        else:
            sh(f"echo {task} >> registry.txt"); done()
    """)
    repo.parallel(workers=workers)
    assert sorted(map(int, repo.read("registry.txt").split())) == [*range(1, 13)]
    assert len(agent.tasks("integrator")) == len({*agent.tasks("integrator")})
    repo.assert_tidy()


@pytest.mark.parametrize("ending", ["commit()", "pass"])
def test_edits_to_the_worktrees_own_tasks_file_go_through_our_merge(repo, agent, ending):
    repo.plan(task(1), task(2))
    agent.does(f"""
        announce(task); wait_for("1"); wait_for("2")
        path = Path(".taskgraph/tasks/tasks.json")
        data = json.loads(path.read_text())
        tasks = data["master"]["tasks"]
        tasks[int(task) - 1] |= {{"status": "done", "details": "by " + task}}
        tasks.append({{"id": 3, "title": "Idea of " + task, "status": "deferred"}})
        path.write_text(json.dumps(data)); write(); {ending}
    """)
    repo.parallel()
    tasks = repo.tasks(revision="HEAD")
    assert [(tasks[id]["status"], tasks[id]["details"]) for id in "12"] == [
        ("done", "by 1"),
        ("done", "by 2"),
    ]
    assert {tasks["3"]["title"], tasks["4"]["title"]} == {"Idea of 1", "Idea of 2"}
    repo.taskgraph("validate")
    repo.assert_tidy()


def test_two_branches_that_ran_one_task_clash_on_spend_alone(repo, agent):
    repo.plan(task(1))
    repo.git("branch", "other")
    repo.parallel()
    repo.git("switch", "-q", "other")
    agent.does("finish(); result(0.25)")
    repo.parallel()
    repo.git("merge", "main", code=1)
    assert [clash["field"] for clash in repo.json("resolve", code=None)["clashes"]] == ["spend"]
    repo.taskgraph("resolve", "--spend", "sum")
    repo.git("commit", "--no-edit")
    assert repo.spend(revision="HEAD") == {"1": (0.35, 2)}

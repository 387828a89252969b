import json
from pathlib import Path

from support.repo import finished, task


def test_a_diamond_lands_and_each_task_sees_its_dependencies(repo, agent):
    repo.git("switch", "-qc", "feature")
    repo.write("feature.txt", "only on this branch")
    repo.plan(task(1), task(2, 1), task(3, 1), task(4, 2, 3))
    out = repo.loop("--parallel", "--merge").stdout
    last = agent.calls()[-1]
    assert {"feature.txt", "task-1.txt", "task-2.txt", "task-3.txt"} <= {*last.files}
    assert Path(last.cwd).relative_to(repo.home).match(".local/state/taskgraph/worktrees/*/task-4")
    assert last.env["TASKGRAPH_PROJECT_ROOT"] == str(repo.path)
    assert set(repo.statuses(revision="HEAD").values()) == {"done"}
    assert repo.spend(revision="HEAD") == dict.fromkeys("1234", (0.1, 1))
    assert "Merges are unchecked" in out
    assert "Work" in [commit["subject"] for commit in repo.json("show", 4)["commits"]]
    repo.assert_tidy()


def test_three_workers_by_default(repo, agent):
    repo.plan(*map(task, range(1, 6)))
    agent.does("announce(task); wait_for('go'); finish()")
    loop = repo.start_loop("--parallel", "--merge")
    for name in "123":
        agent.wait_for(name)
    tasks = repo.json("status")["runs"][0]["tasks"]
    assert {entry["id"]: entry["phase"] for entry in tasks} == dict.fromkeys("123", "developer")
    assert repo.json("next")["task"]["id"] == "4"
    agent.announce("go")
    finished(loop)


def test_longest_path_first_with_priority_breaking_ties(repo, agent):
    repo.plan(
        task(1, complexity=3, priority="medium"),
        task(2, complexity=1, priority="low"),
        task(3, 2, complexity=9),
        task(4, complexity=3, priority="high"),
    )
    repo.parallel(workers=1)
    assert agent.tasks() == ["2", "3", "4", "1"]


def test_there_are_no_waves(repo, agent):
    repo.plan(task(1), task(2), task(3, 2), task(4, 3))
    agent.does("announce(task); task == '1' and wait_for('4'); finish()")
    repo.parallel(workers=2)
    assert set(repo.statuses().values()) == {"done"}


def test_tasks_that_are_added_or_changed_meanwhile_are_picked_up(repo, agent):
    repo.plan(task(1), task(2, 1))
    agent.does("announce(task); task == '1' and wait_for('3'); finish()")
    loop = repo.start_loop("--parallel", "--merge")
    agent.wait_for("1")
    repo.taskgraph("set-status", 2, "deferred")
    repo.taskgraph("add-task", "--title", "New")
    finished(loop)
    assert repo.statuses(revision="HEAD") == {"1": "done", "2": "deferred", "3": "done"}


def test_a_task_is_done_only_once_it_has_landed(repo, agent):
    repo.plan(task(1, subtasks=[task(1)]), task(2, "1.1"), task(3))
    agent.does("""
        if task == "1":
            sh("taskgraph set-status 1.1 done")
            finish(); announce("said"); wait_for("go")
        else:
            wait_for("said"); finish()
    """)
    loop = repo.start_loop("--parallel", "--merge")
    while "Task 3 landed" not in loop.stdout.readline():
        assert loop.poll() is None
    assert repo.json("show", 1)["task"]["status"] == "in-progress"
    committed = repo.tasks(revision="HEAD")["1"]
    assert (committed["status"], committed["subtasks"][0]["status"]) == ("pending", "pending")
    assert "2" not in agent.tasks()
    agent.announce("go")
    finished(loop)
    assert repo.tasks(revision="HEAD")["1"]["subtasks"][0]["status"] == "done"


def test_subtasks_that_are_only_on_a_branch_are_not_done(repo, agent):
    repo.plan(task(1, subtasks=[task(1), task(2)]))
    agent.does("write(f'{attempt}.txt'); sh(f'taskgraph set-status 1.{attempt} done')")
    repo.parallel("-n", 1)
    assert [sub["status"] for sub in repo.tasks()["1"]["subtasks"]] == ["review", "pending"]
    repo.parallel()
    assert [sub["status"] for sub in repo.tasks()["1"]["subtasks"]] == ["done", "done"]
    assert (repo.path / "1.txt").exists()
    repo.assert_tidy()


def test_faults_in_the_graph_do_not_stop_healthy_tasks(repo, agent):
    knot = [task(6, subtasks=[task(1, "7.1")]), task(7, subtasks=[task(1), task(2, "6.1")])]
    repo.plan(task(1, 2), task(2, 1), task(3, 99), task(4), task(5, status="cancelled"), *knot)
    out = repo.parallel().stdout
    assert sorted(agent.tasks()) == ["4", "6", "7"]
    assert "waiting: 1, 2, 3" in out


def test_a_task_with_a_clash_is_not_started(repo, agent):
    clash = {"field": "title", "ours": "Task 1", "theirs": "Other"}
    repo.plan(task(1, metadata={"mergeClashes": [clash]}))
    for flags in ((), ("--parallel", "--merge"), ("--id", 1)):
        assert "taskgraph resolve" in repo.loop(*flags).stdout
    assert agent.calls() == []


def test_many_workers(repo, agent):
    repo.plan(*(task(n, *([n - 32] if n > 32 else [])) for n in range(1, 49)))
    repo.parallel(workers=32)
    assert repo.spend(revision="HEAD") == {str(n): (0.1, 1) for n in range(1, 49)}
    assert len([*repo.path.glob("task-*.txt")]) == 48
    repo.assert_tidy()


def test_two_loops_never_take_the_same_task(repo, agent):
    repo.plan(*map(task, range(1, 13)))
    loops = [repo.start_loop("--parallel", "--merge") for _ in range(2)]
    for loop in loops:
        finished(loop)
    assert sorted(map(int, agent.tasks())) == [*range(1, 13)]
    assert set(repo.statuses(revision="HEAD").values()) == {"done"}
    repo.assert_tidy()


def test_without_merge_tasks_wait_in_review_for_a_later_run(repo, agent):
    repo.plan(task(1), task(2, 1))
    assert "taskgraph loop --trust --parallel 2 --merge" in repo.loop("--parallel", 2).stdout
    assert repo.statuses(revision="HEAD") == {"1": "review", "2": "pending"}
    assert repo.json("status")["branches"][0]["branch"] == "taskgraph/task-1"
    repo.loop("--parallel")
    repo.loop()
    repo.parallel()
    assert agent.tasks() == ["1", "2"]
    assert repo.spend() == {"1": (0.1, 1), "2": (0.1, 1)}
    repo.assert_tidy()


def test_kept_work_follows_its_task_through_a_renumbering(repo, agent):
    repo.plan(task(1, title="Mine"))
    repo.loop("--parallel")
    repo.write_tasks(task(1, title="Theirs"), repo.tasks()["1"] | {"id": 2})
    repo.commit()
    agent.does("write('theirs.txt'); done()")
    repo.parallel()
    assert [
        json.loads(c.prompt.split("<task>\n")[-1].split("</")[0])["title"] for c in agent.calls()
    ] == ["Mine", "Theirs"]
    assert repo.spend() == {"1": (0.1, 1), "2": (0.1, 1)}
    assert (repo.path / "task-1.txt").exists()
    repo.assert_tidy()


def test_a_kept_branch_that_the_user_merged_by_hand(repo, agent):
    repo.plan(task(1))
    repo.loop("--parallel")
    repo.git("merge", "taskgraph/task-1")
    repo.git("branch", "-d", "taskgraph/task-1")
    repo.parallel()
    assert (agent.tasks(), repo.statuses()) == (["1"], {"1": "done"})
    repo.assert_tidy()


def test_someone_elses_branch_of_the_same_name_is_left_alone(repo, agent):
    repo.plan(task(1))
    repo.git("branch", "taskgraph/task-1", "HEAD~")
    before = repo.git("rev-parse", "taskgraph/task-1")
    repo.parallel()
    assert repo.git("rev-parse", "taskgraph/task-1") == before


def test_stop_lets_running_tasks_land(repo, agent):
    repo.plan(task(1), task(2, 1))
    agent.does("announce(task); wait_for('go'); finish()")
    loop = repo.start_loop("--parallel", "--merge")
    agent.wait_for("1")
    repo.taskgraph("stop")
    agent.announce("go")
    assert "Stopped · 1 task completed" in finished(loop)
    assert repo.statuses() == {"1": "done", "2": "pending"}
    repo.assert_tidy()


def test_logs_as_json(repo, agent):
    repo.plan(task(1))
    repo.parallel()
    (developer,) = repo.json("logs", 1)["agents"]
    assert [event["type"] for event in developer["events"]] == ["system", "result"]


def test_logs_follow_an_agent_and_stay_text(repo, agent):
    repo.plan(task(1))
    agent.does("""
        def text(words):
            say(type="assistant", message={"content": [{"type": "text", "text": words}]})
        text("first \\x1b[2J"); announce("1"); wait_for("go"); text("second"); finish()
    """)
    loop = repo.start_loop("--parallel", "--merge")
    agent.wait_for("1")
    follower = repo.start("taskgraph", "logs", 1, "-f")
    assert "developer" in follower.stdout.readline()
    agent.announce("go")
    assert "second" in finished(follower)
    finished(loop)
    out = repo.taskgraph("logs", 1).stdout
    assert "first" in out
    assert "\x1b" not in out


def test_discard_asks_and_then_drops_the_branch(repo, agent):
    repo.plan(task(1))
    repo.loop("--parallel")
    assert "--yes" in repo.taskgraph("discard", 1, code=1).stderr
    assert repo.kept_branches() == ["taskgraph/task-1"]
    repo.taskgraph("discard", 1, "--yes")
    assert (repo.kept_branches(), repo.statuses()) == ([], {"1": "pending"})
    assert repo.spend() == {"1": (0.1, 1)}

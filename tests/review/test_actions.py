"""approve, retry, stop and attach, after a run and during one."""

import pytest

from support.agent import eventually, is_alive
from support.repo import finished, task

MODES = pytest.mark.parametrize("mode", [(), ("--parallel", "--merge")], ids=["alone", "parallel"])
ASKS_WHILE_ANOTHER_WORKS = """
    if task == "2":
        announce("working"); wait_for("go"); finish()
    elif "Use UTC" in prompt or task == "3":
        finish()
    else:
        result(text="Which zone?")
"""


def test_approve_lands_one_task_and_starts_no_developer(repo, agent):
    repo.plan(task(1), task(2), task(3, 1))
    repo.loop("--parallel")
    assert [entry["needKind"] for entry in repo.reviewed().values()] == ["approval"] * 2
    assert "+1" in repo.taskgraph("show", 1, "--diff").stdout
    assert repo.json("approve", 1)["landed"]
    assert repo.statuses(revision="HEAD") == {"1": "done", "2": "review", "3": "pending"}
    assert (len(agent.calls()), repo.kept_branches()) == (2, ["taskgraph/task-2"])
    assert (repo.reviewed()["1"]["files"], repo.reviewed()["1"]["answer"]) == (
        ["task-1.txt"],
        "Done.",
    )
    assert "done already" in repo.taskgraph("approve", 1, code=1).stderr
    assert "no work that waits" in repo.taskgraph("approve", 3, code=1).stderr
    assert repo.json("leaderboard")["rows"][0]["tasks"] == 2


def test_approve_runs_the_check_of_the_last_loop_on_the_merged_code(repo, agent):
    repo.plan(task(1), task(2))
    repo.loop("--parallel", "--verify", "! ls task-1.txt task-2.txt")
    repo.taskgraph("approve", 1)
    assert "the check `! ls" in repo.taskgraph("approve", 2, code=1).stderr
    assert not (repo.path / "task-2.txt").exists()
    assert (len(agent.calls()), repo.reviewed()["2"]["needKind"]) == (2, "failed")


def test_approve_can_land_the_fix_for_a_failing_branch(repo, agent):
    repo.plan(task(1))
    repo.loop("--parallel")
    repo.taskgraph("approve", 1, "--verify", "test -e task-1.txt")
    repo.assert_tidy()


def test_approve_has_a_conflict_resolved_within_the_last_cap(repo, agent):
    repo.write("shared.txt", "")
    repo.plan(task(1), task(2))
    agent.does("keep_both_sides() if role == 'integrator' else (write('shared.txt'), finish())")
    repo.loop("--parallel", "--max-budget-usd", 7)
    repo.taskgraph("approve", 1)
    assert repo.json("approve", 2)["usd"] == 0.1
    assert float(agent.calls("integrator")[0].flag("--max-budget-usd")) <= 7
    assert repo.read("shared.txt") == "1\n2\n"


@MODES
def test_approve_accepts_a_deleted_test_and_keeps_the_flag(repo, agent, mode):
    repo.write("tests/test_a.py", "def test_a(): pass\n")
    repo.plan(task(1))
    agent.does("sh('rm -f tests/test_a.py'); finish()")
    repo.loop(*mode, code=1)
    assert "tests/test_a.py" in repo.reviewed()["1"]["needs"]
    repo.taskgraph("approve", 1)
    assert not (repo.path / "tests/test_a.py").exists()
    assert (repo.statuses(revision="HEAD"), repo.reviewed()["1"]["flags"]) == (
        {"1": "done"},
        ["tests-removed"],
    )
    repo.assert_tidy()


def test_approving_unfinished_work_commits_it_through_the_hooks(repo, agent):
    repo.plan(task(1), land="merge")
    agent.does("write(); result(text='<loop-blocked>no more time</loop-blocked>')")
    repo.parallel(code=1)
    repo.hook("pre-commit", "touch ~/hooked")
    repo.taskgraph("approve", 1)
    assert (repo.read("task-1.txt"), (repo.home / "hooked").exists()) == ("1\n", True)
    assert not any("unfinished" in subject for subject in repo.subjects())
    repo.assert_tidy()


def test_approve_during_a_run_frees_the_dependents(repo, agent):
    repo.write("tests/test_a.py", "")
    repo.plan(task(1), task(2), task(3, 1))
    agent.does("""
        task == "1" and sh("rm -f tests/test_a.py")
        task == "2" and wait_for("third")
        task == "3" and (os.stat("task-1.txt"), announce("third"))
        finish()
    """)
    loop = repo.start_loop("--parallel", "--merge")
    eventually(lambda: repo.reviewed().get("1", {}).get("needs"))
    assert "would not run" in repo.taskgraph("approve", 1, "--verify", "false", code=1).stderr
    repo.taskgraph("approve", 1)
    finished(loop)
    assert repo.statuses(revision="HEAD") == dict.fromkeys("123", "done")
    repo.assert_tidy()


@MODES
@pytest.mark.parametrize("again", [(), ("--parallel", "--merge")], ids=["alone", "parallel"])
def test_retry_gives_the_answer_and_the_model_to_that_task_alone(repo, agent, mode, again):
    repo.plan(task(1), task(3, 1))
    agent.does(ASKS_WHILE_ANOTHER_WORKS)
    repo.loop(*mode, "--max-budget-usd", 9, code=1)
    said = repo.taskgraph("retry", 1, "-m", "Use UTC", "--model", "haiku").stdout
    assert "--max-budget-usd 9" in said
    assert not repo.reviewed()["1"]["needs"]
    repo.loop(*again, "--model", "opus")
    _, second, dependent = agent.calls()
    assert (second.flag("--model"), dependent.flag("--model")) == ("haiku", "opus")
    assert "Which zone?" in second.prompt
    assert "Use UTC" in dependent.prompt
    repo.assert_tidy()


@MODES
def test_retry_during_a_run(repo, agent, mode):
    repo.plan(task(1), task(2))
    agent.does(ASKS_WHILE_ANOTHER_WORKS)
    loop = repo.start_loop(*mode)
    agent.wait_for("working")
    eventually(lambda: repo.reviewed().get("1", {}).get("needs"))
    assert "being worked on" in repo.taskgraph("retry", 2, code=1).stderr
    assert "takes it up" in repo.taskgraph("retry", 1, "-m", "Use UTC").stdout
    agent.announce("go")
    finished(loop)
    assert repo.statuses(revision="HEAD") == {"1": "done", "2": "done"}


def test_retry_opens_a_blocked_subtask(repo, agent):
    repo.plan(task(1, status="in-progress", subtasks=[task(1), task(2, 1)]))
    agent.does("finish() if 'Use UTC' in prompt else result(text='Which zone?')")
    repo.loop(code=1)
    assert "Which zone?" in repo.reviewed()["1"]["needs"]
    repo.taskgraph("retry", 1, "-m", "Use UTC")
    repo.loop()
    assert repo.statuses() == {"1": "done"}


def test_a_hint_may_allow_a_protected_change(repo, agent):
    repo.write("tests/test_a.py", "")
    repo.plan(task(1))
    agent.does("sh('rm -f tests/test_a.py'); finish()")
    repo.parallel(code=1)
    repo.taskgraph("retry", 1, "-m", "Yes, delete tests/test_a.py")
    repo.parallel()
    assert "undo 1 -m" in repo.taskgraph("retry", 1, code=1).stderr


@MODES
def test_stop_ends_one_task_at_once_and_keeps_its_work_and_cost(repo, agent, mode):
    repo.plan(task(1), task(2))
    agent.does("""
        if task == "1" and attempt == 1:
            try:
                write("begun.txt"); commit(); announce("pid", os.getpid()); time.sleep(100)
            except KeyboardInterrupt:
                fail(0.4)
        task == "1" and os.stat("begun.txt")
        finish()
    """)
    loop = repo.start_loop(*mode)
    pid = agent.wait_for("pid")
    assert repo.json("stop", 1)["stopped"]
    assert not is_alive(pid)
    finished(loop)
    assert repo.statuses(revision="HEAD") == {"1": "deferred", "2": "done"}
    assert (repo.spend()["1"][0], repo.reviewed()["1"]["needKind"]) == (0.4, "stopped")
    assert "not running" in repo.taskgraph("stop", 1, code=1).stderr
    repo.taskgraph("retry", 1)
    repo.loop(*mode)
    repo.assert_tidy()


@pytest.mark.parametrize("has_begun", [True, False])
def test_attach_resumes_the_session_where_it_worked_and_keeps_the_changes(repo, agent, has_begun):
    repo.plan(task(1))
    agent.does(f"""
        if role == "person":
            write("mine.txt", "by hand")
        else:
            {has_begun} and write("begun.txt")
            result(text="Which zone?")
    """)
    repo.parallel(code=1)
    repo.taskgraph("attach", 1)
    developer, person = agent.calls()
    assert (person.cwd, person.argv) == (developer.cwd, ["--resume", f"session-{developer.pid}"])
    assert ("begun.txt" in person.files) == has_begun
    assert "mine.txt" in repo.reviewed()["1"]["files"]
    repo.taskgraph("approve", 1)
    assert (repo.read("mine.txt"), (repo.path / "begun.txt").exists()) == ("by hand", has_begun)
    assert "no unlanded work" in repo.taskgraph("attach", 1, code=1).stderr
    repo.assert_tidy()


def test_what_was_changed_in_a_killed_attach_is_kept(repo, agent):
    repo.plan(task(1))
    agent.does("""
        role == "person" and (write("mine.txt"), os.kill(os.getppid(), 9))
        role == "developer" and (write("begun.txt"), result(text="Which zone?"))
    """)
    repo.parallel(code=1)
    repo.taskgraph("attach", 1, code=-9)
    repo.taskgraph("approve", 1)
    assert all((repo.path / name).exists() for name in ("mine.txt", "begun.txt"))


def test_attach_refuses_work_that_would_run_its_own_hooks(repo, agent):
    repo.plan(task(1))
    agent.does("write('.claude/settings.json', '{}'); finish()")
    repo.parallel(code=1)
    assert ".claude/settings.json" in repo.taskgraph("attach", 1, code=1).stderr
    assert agent.calls("person") == []


def test_an_agent_can_use_none_of_them(repo, agent):
    repo.plan(task(1, status="done"), task(2))
    agent.does("""
        for command in ("approve 1", "retry 1", "undo 1 --yes", "attach 1", "stop 2", "stop"):
            assert "a person's decision" in sh(f"! taskgraph {command} 2>&1")
        finish()
    """)
    repo.parallel()
    assert len(agent.calls()) == 1


@MODES
def test_done_by_hand_says_so_and_holds_the_dependents_back(repo, agent, mode):
    repo.plan(task(1), task(2, 1))
    repo.loop("--parallel")
    assert "has not landed" in repo.taskgraph("set-status", 1, "done").stderr
    repo.loop(*mode)
    assert (agent.tasks(), repo.json("next")["found"]) == (["1"], False)
    assert "approve 1" in repo.taskgraph("why", 2).stdout
    assert repo.reviewed()["1"]["outcome"] == "held"
    repo.taskgraph("approve", 1)
    repo.loop(*mode)
    assert "task-1.txt" in agent.calls()[1].files


def test_done_by_hand_after_merging_by_hand_holds_nothing_back(repo, agent):
    repo.plan(task(1), task(2, 1))
    agent.does("write(); commit(); result(text='<loop-blocked>why not</loop-blocked>')")
    repo.parallel(code=1)
    repo.git("merge", "--no-edit", "taskgraph/task-1")
    assert repo.taskgraph("set-status", 1, "done").stderr == ""
    agent.does("finish()")
    repo.parallel()
    repo.assert_tidy()


def test_done_by_hand_while_it_runs(repo, agent):
    repo.plan(task(1), task(2, 1))
    agent.does("write(); commit(); announce('working'); wait_for('go')")
    loop = repo.start_loop("--parallel", "--merge")
    agent.wait_for("working")
    assert "has not landed" in repo.taskgraph("set-status", 1, "done").stderr
    agent.announce("go")
    finished(loop)
    assert agent.tasks() == ["1"]


def test_done_by_hand_and_discarded_is_not_shown_as_landed_work(repo, agent):
    repo.plan(task(1), task(2, 1))
    repo.loop("--parallel")
    repo.taskgraph("set-status", 1, "done")
    repo.taskgraph("discard", 1, "--yes")
    assert (repo.reviewed()["1"]["files"], repo.reviewed()["1"]["flags"]) == ([], ["no-changes"])
    repo.parallel()
    assert "\n<earlier-work>" not in agent.calls()[1].prompt


def test_approve_refuses_work_in_the_checkout_until_it_is_committed(repo, agent):
    repo.plan(task(1), verifyCommand="true")
    agent.does("write(); done()")
    repo.loop(code=1)
    assert "task-1.txt" in repo.taskgraph("approve", 1, code=1).stderr
    repo.commit()
    assert (
        "the check `false` failed"
        in repo.taskgraph("approve", 1, "--verify", "false", code=1).stderr
    )
    assert repo.statuses() != {"1": "done"}


def test_a_sequential_run_takes_an_approval_unless_it_lacks_the_check(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("""
        if task == "1":
            write(); commit(); result(text="<loop-blocked>enough</loop-blocked>")
        else:
            announce("working"); wait_for("go"); finish()
    """)
    loop = repo.start_loop()
    agent.wait_for("working")
    assert (
        "would not run that check"
        in repo.taskgraph("approve", 1, "--verify", "false", code=1).stderr
    )
    repo.loop(code=1)
    assert "unchecked" in repo.taskgraph("approve", 1).stderr
    agent.announce("go")
    finished(loop)
    assert (repo.statuses(), agent.tasks()) == ({"1": "done", "2": "done"}, ["1", "2"])
    assert "All tasks complete" in repo.taskgraph("review").stdout


def test_retry_names_a_loop_that_can_take_the_branch(repo, agent):
    repo.plan(task(1))
    repo.loop("--parallel")
    repo.loop("--max-budget-usd", 3)
    assert repo.json("retry", 1)["next"].endswith("--max-budget-usd 3 --parallel --merge")


def test_attach_stops_a_running_task_first(repo, agent):
    repo.plan(task(1))
    agent.does("""
        if role == "developer":
            write("begun.txt"); announce("working"); time.sleep(100)
    """)
    loop = repo.start_loop("--parallel", "--merge")
    agent.wait_for("working")
    repo.taskgraph("attach", 1)
    finished(loop)
    developer, person = agent.calls()
    assert (person.flag("--resume"), "begun.txt" in person.files) == (
        f"session-{developer.pid}",
        True,
    )

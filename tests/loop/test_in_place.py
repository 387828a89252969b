"""A sequential run shares the checkout with the user."""

from support.repo import finished, task


def test_nothing_is_committed_for_the_agent_and_doubt_waits_for_a_person(repo, agent):
    repo.plan(task(1), task(2, 1), verifyCommand="true")
    agent.does("write(); write('private-notes.txt'); done()")
    assert "approve 1" in repo.loop(code=1).stdout
    assert "task-1.txt" in agent.calls()[1].prompt
    assert repo.git("log", "--format=%h", "--", "*.txt") == ""
    repo.loop()
    assert (agent.tasks(), repo.statuses()) == (["1", "1"], {"1": "review", "2": "pending"})


def test_what_an_agent_left_out_of_its_commit_is_named(repo, agent):
    repo.plan(task(1), verifyCommand="true")
    agent.does("finish(); write('forgotten.txt')")
    assert "do not land: forgotten.txt" in repo.loop().stdout


def test_the_runs_own_log_is_not_taken_for_work(repo, agent):
    repo.plan(task(1), verifyCommand="true")
    agent.does("sh('echo more >> loop.log'); done('done --no-changes Fine')")
    repo.run("sh", "-c", "taskgraph loop --trust > loop.log")
    assert (agent.tasks(), repo.statuses()) == (["1"], {"1": "done"})


def test_work_that_was_reverted_before_its_check_is_done_again(repo, agent):
    slow = "[ ! -e task-1.txt ] || [ -e ~/agent/checking ] || { touch ~/agent/checking; sleep 60; }"
    repo.plan(task(1), verifyCommand=slow)
    loop = repo.start_loop()
    agent.wait_for("checking")
    loop.terminate()
    finished(loop, 130)
    repo.git("revert", "--no-edit", repo.git("log", "-1", "--format=%H", "--", "task-1.txt"))
    repo.loop()
    assert "its commits were undone" in agent.calls()[1].prompt
    assert repo.git("show", "HEAD:task-1.txt") == "1"


def test_a_check_that_comes_to_pass_in_the_checkout_alone_ends_the_run(repo, agent):
    repo.write(".gitignore", ".env\n")
    repo.plan(task(1), task(2), verifyCommand="cat .env task-1.txt")
    repo.write(".env", "")
    assert ".worktreeinclude" in repo.loop(code=1).stderr
    assert repo.statuses() == {"1": "review", "2": "pending"}


def test_a_change_to_a_file_that_was_uncommitted_already_counts(repo, agent):
    repo.plan(task(1), verifyCommand="true")
    repo.write("draft.txt", "the user's start")
    agent.does("write('draft.txt'); attempt == 1 or commit(); done()")
    repo.loop()
    assert repo.git("show", "HEAD:draft.txt") == "1"

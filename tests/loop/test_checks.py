"""--verify and --qa in the user's own checkout, and what counts as progress there."""

import time

from support.repo import finished, task

CHECK = ("--verify", "! test -e broken")
BREAKS_IT = "task == '1' and write('broken'); finish()"


def test_a_task_stays_held_to_the_check_that_it_broke(repo, agent):
    repo.plan(task(1))
    agent.does(BREAKS_IT)
    repo.loop(*CHECK, "-n", 1)
    repo.loop(*CHECK, code=1)
    assert repo.statuses() == {"1": "blocked"}
    agent.does("os.remove('broken'); finish()")
    repo.loop(*CHECK)
    assert repo.statuses() == {"1": "done"}


def test_also_if_the_run_ends_before_the_check(repo, agent):
    repo.plan(task(1), task(2, priority="high"))
    agent.does("write('broken'); commit(); attempt > 1 and done()")
    repo.loop(*CHECK, "--id", 1)
    repo.loop(*CHECK, code=1)
    assert repo.statuses() == {"1": "blocked", "2": "pending"}


def test_a_task_that_gives_up_halfway_ends_the_run_too(repo, agent):
    repo.plan(task(1), task(2))
    agent.does("write('broken'); commit(); result(text='<loop-blocked>no key</loop-blocked>')")
    assert "Task 1 left the check failing" in repo.loop(*CHECK, code=1).stderr
    assert agent.tasks() == ["1"]


def test_other_tasks_do_not_pay_for_it(repo, agent):
    repo.plan(task(1), task(2))
    agent.does(BREAKS_IT)
    assert "Task 1 left the check failing" in repo.loop(*CHECK, code=1).stderr
    assert agent.tasks() == ["1", "1", "1"]


def test_a_reopened_task_is_reviewed_whole_and_told_the_findings(repo, agent):
    repo.plan(task(1))
    agent.does("""
        review = {"score": 10, "findings": ["It leaks"]}
        finish() if role == "developer" else result(structured_output=review)
    """)
    for _ in range(2):
        repo.taskgraph("set-status", 1, "pending")
        repo.loop("--qa", 1, "--max-iterations", 1, code=1)
    assert "It leaks" in agent.calls("developer")[1].prompt
    assert "task-1.txt" in agent.calls("qa")[1].prompt


def test_reviewers_that_keep_failing_end_the_run(repo, agent):
    repo.plan(*map(task, range(1, 5)))
    agent.does("finish() if role == 'developer' else fail(subtype='error_max_turns')")
    assert "Three reviews in a row failed" in repo.loop("--qa", 2, code=1).stderr
    assert agent.tasks() == ["1", "2"]


def test_no_reviewer_starts_below_the_floor(repo, agent):
    repo.plan(task(1))
    agent.does("""
        if role == "developer":
            finish(); result(0.4)
        else:
            result(0.25, structured_output={"score": 90})
    """)
    repo.loop("--qa", 4, "--max-budget-usd", 1)
    assert [call.flag("--max-budget-usd") for call in agent.calls("qa")] == ["0.3", "0.3"]


def test_committing_only_the_loops_claim_is_no_progress(repo, agent):
    repo.plan(task(1))
    agent.does("commit(); done('pending')")
    repo.loop("-n", 12, code=1)
    assert agent.tasks() == ["1", "1"]


def test_a_reset_cannot_erase_the_spend_of_earlier_runs(repo, agent):
    repo.plan(task(1), task(2))
    start = repo.git("rev-parse", "HEAD")
    repo.loop("--id", 1)
    agent.does(f"sh('git checkout {start} -- .taskgraph'); finish()")
    repo.loop("--id", 2)
    assert repo.spend() == {"1": (0.1, 1), "2": (0.1, 1)}


def test_stop_ends_the_wait_for_a_usage_limit(repo, agent):
    repo.plan(task(1))
    limit = {"status": "rejected", "resetsAt": int(time.time()) + 3600}
    agent.does(
        f"say(type='rate_limit_event', rate_limit_info={limit}); api_error('rate_limit', '')"
    )
    loop = repo.start_loop()
    assert any("Usage limit reached" in line for line in loop.stdout)
    repo.taskgraph("stop")
    finished(loop)
    assert agent.tasks() == ["1"]

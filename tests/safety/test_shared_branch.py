"""In a sequential run, the agent's commits lie among the user's."""

import json

import pytest

from support.repo import finished, task

COMMITS_AND_WAITS = "announce('committed'); wait_for('user'); done()"


def killed_in(repo, agent, script):
    agent.does(f"{script}; announce('working'); wait_for('never')")
    loop = repo.start_loop()
    agent.wait_for("working")
    loop.kill()
    finished(loop, None)


@pytest.mark.parametrize("command", ["push -f", "pull --rebase"])
def test_its_commits_count_after_the_user_has_pushed_or_rebased_them(repo, agent, command):
    repo.plan(task(1), verifyCommand="true")
    repo.git("init", "-q", "--bare", "../remote")
    repo.git("remote", "add", "origin", str(repo.path.parent / "remote"))
    repo.commit("A teammate's")
    repo.git("push", "-qu", "origin", "main")
    repo.git("reset", "-q", "HEAD~")
    agent.does(f"write(); commit(); {COMMITS_AND_WAITS}")
    loop = repo.start_loop()
    agent.wait_for("committed")
    repo.git(*command.split())
    agent.announce("user")
    finished(loop)
    assert (len(agent.calls()), repo.statuses()) == (1, {"1": "done"})


@pytest.mark.parametrize(("then", "status"), [("finish()", "done"), ("done()", "review")])
def test_what_the_user_commits_after_a_kill_is_theirs(repo, agent, then, status):
    repo.write("tests/test_old.py", "")
    repo.plan(task(1))
    killed_in(repo, agent, "pass")
    repo.git("rm", "-q", "tests/test_old.py")
    repo.commit("Mine")
    agent.does(then)
    repo.loop(code=None)
    assert (repo.statuses(), (repo.path / "tests").exists()) == ({"1": status}, False)


def test_a_killed_agents_uncommitted_work_is_still_its_own(repo, agent):
    repo.plan(task(1), verifyCommand="true")
    killed_in(repo, agent, "write('half.txt')")
    agent.does("finish()")
    repo.loop()
    assert repo.git("show", "HEAD:half.txt") == "1"


def test_a_secret_that_a_killed_agent_committed_is_taken_out(repo, agent):
    repo.write(".gitignore", ".env\n")
    repo.plan(task(1))
    repo.write(".env", "API_TOKEN=dummy-value-123\n")
    killed_in(repo, agent, "sh('cp .env copy'); commit()")
    agent.does("sh('rm copy; taskgraph note 1 dummy-value-123'); finish()")
    repo.loop()
    assert "dummy-value" not in repo.git("log", "-p")


def test_the_users_change_to_the_check_is_not_blamed_on_it(repo, agent):
    repo.write("package.json", json.dumps({"scripts": {"test": "old"}}))
    repo.plan(task(1), verifyCommand="true || npm test")
    agent.does("announce('working'); wait_for('user'); sh('echo >> package.json'); finish()")
    loop = repo.start_loop()
    agent.wait_for("working")
    repo.write("package.json", json.dumps({"scripts": {"test": "new"}}))
    repo.commit("Mine")
    agent.announce("user")
    finished(loop)
    assert ("new" in repo.read("package.json"), len(agent.calls())) == (True, 1)


def test_with_the_hooks_off_the_users_commit_is_still_not_rewritten(repo, agent):
    repo.plan(task(1))
    commit = "git add -A; git -c core.hooksPath=/dev/null commit -m Work"
    agent.does(f"write('.env.local', 'A=b'); sh({commit!r}); {COMMITS_AND_WAITS}")
    loop = repo.start_loop()
    agent.wait_for("committed")
    mine = repo.commit("Mine")
    agent.announce("user")
    assert "rewrite that commit" in " ".join(finished(loop, 1).split())
    repo.git("merge-base", "--is-ancestor", mine, "main")


def test_it_can_amend_its_commit_of_an_earlier_iteration(repo, agent):
    repo.plan(task(1), verifyCommand="test ! -e broken")
    agent.does("""
        if attempt == 1:
            write("broken"); finish()
        else:
            sh("git rm broken; git commit --amend -m Mended"); done()
    """)
    repo.loop()
    assert "broken" not in repo.git("log", "--stat")


def test_accepting_held_work_brings_its_protected_change_back(repo, agent):
    repo.write("check.sh", "true\n")
    repo.plan(task(1), verifyCommand="sh check.sh")
    agent.does("write('check.sh', 'true # stricter'); commit(); done()")
    repo.loop(code=1)
    assert "check.sh" in repo.tasks()["1"]["details"]
    assert repo.read("check.sh") == "true\n"
    repo.taskgraph("set-status", 1, "review")
    repo.loop()
    assert (repo.statuses(), repo.read("check.sh")) == ({"1": "done"}, "true # stricter")


def test_what_it_writes_into_the_tasks_file_by_hand_is_guarded(repo, agent):
    repo.env["API_TOKEN"] = "dummy-value-123"
    repo.plan(task(1))
    agent.does("""
        root = json.load(open(".taskgraph/tasks/tasks.json"))
        root["master"]["tasks"].append({"id": 2, "title": "Use dummy-value-123"})
        write(".taskgraph/tasks/tasks.json", json.dumps(root))
        write(); sh("git add task-1.txt; git commit -m Work"); done()
    """)
    repo.loop("-n", 3)
    assert repo.statuses() == {"1": "done", "2": "deferred"}
    assert "dummy-value" not in repo.git("log", "-p")

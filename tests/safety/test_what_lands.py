"""Leftovers, secrets and empty work, with the sandbox off."""

import json

import pytest

from support.repo import finished, task

MODES = pytest.mark.parametrize("mode", [(), ("--parallel", "--merge")], ids=["alone", "parallel"])
PASSWORD = "dummy-password-123"
TOKEN = "dummy-token-456789"
# Built here, so that no scanner takes this file for a leak.
KEY = "-----BEGIN {0}-----\n{1}\n-----END {0}-----\n".format("RSA PRIVATE KEY", "QUJD" * 16)


def kept(repo, name):
    return [path.read_text() for path in (repo.path / ".git/taskgraph/kept").rglob(name)]


@pytest.fixture
def secretive(repo):
    repo.write(".gitignore", "/.env\n")
    repo.write(".worktreeinclude", ".env\n")
    repo.write("compose.yml", "password: well-known-default\n")
    repo.write(".env", f"\ufeffDB=postgres://u:{PASSWORD}@db\r\nPG_PASSWORD=well-known-default\r\n")
    repo.env["DEPLOY_TOKEN"] = TOKEN
    return repo


def test_what_it_left_out_is_kept_and_named(repo, agent):
    repo.plan(task(1), verifyCommand="true")
    agent.does("finish(); write('server.log', 'noise'); write('README.md', 'debugging')")
    out = repo.parallel().stdout
    assert "README.md, server.log" in out
    assert (repo.read("README.md"), (repo.path / "server.log").exists()) == ("A project\n", False)
    assert (kept(repo, "server.log"), kept(repo, "README.md")) == (["noise"], ["debugging"])
    assert len(agent.calls()) == 1
    repo.assert_tidy()


def test_it_does_not_land_later_either(repo, agent):
    repo.plan(task(1), verifyCommand="true")
    agent.does("finish(); write('server.log', 'noise')")
    repo.loop("--parallel")
    repo.parallel()
    assert (repo.statuses(), kept(repo, "server.log")) == ({"1": "done"}, ["noise"])
    assert "server.log" not in repo.git("log", "--stat")


@MODES
def test_with_no_check_it_is_asked_once(repo, agent, mode):
    repo.plan(task(1))
    agent.does("""
        if attempt == 1:
            finish(); write("needed.txt"); write("junk.txt")
        else:
            sh("git add needed.txt && git commit -qm More"); done()
    """)
    repo.loop(*mode)
    assert "junk.txt, needed.txt" in agent.calls()[1].prompt
    assert (len(agent.calls()), repo.statuses()) == (2, {"1": "done"})
    assert repo.git("ls-files", "*.txt").split() == ["needed.txt", "task-1.txt"]


def test_saying_done_again_does_not_commit_what_it_left_out(repo, agent):
    repo.plan(task(1))
    agent.does("attempt == 1 and finish(); write('junk.txt', str(attempt)); done()")
    repo.parallel()
    assert (repo.git("ls-files", "*.txt"), kept(repo, "junk.txt")) == ("task-1.txt", ["2"])


def test_after_a_failed_check_it_finds_what_it_left_out(repo, agent):
    check = "test ! -e task-1.txt || { test -e needed.txt && grep -q new README.md; }"
    repo.plan(task(1), verifyCommand=check)
    agent.does("""
        if attempt == 1:
            finish(); write("needed.txt"); write("README.md", "new")
        else:
            commit(); done()
    """)
    repo.parallel()
    assert (repo.statuses(), repo.read("README.md")) == ({"1": "done"}, "new")


@pytest.mark.parametrize(
    "rule", [r"^(feat|fix|chore): [a-z].{5,40}$", r"^\[core\] ", r"^Signed-off-by: Test"]
)
def test_our_commit_suits_the_commit_msg_hook(repo, agent, rule):
    repo.plan(task(1, title="A title that is far too long for the strictest of these rules"))
    repo.commit("[core] Earlier work")
    repo.write(".git/hooks/commit-msg", f"#!/bin/sh\ngrep -qE '{rule}' \"$1\"\n").chmod(0o755)
    agent.does("write(); write('.env.local', 'A=b'); done()")
    repo.parallel("--verify", "true")
    assert (len(agent.calls()), repo.read("task-1.txt")) == (1, "1\n")
    assert ".env.local" not in repo.git("log", "--stat")


@MODES
@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (f"write('bad', 'url = {PASSWORD}')", "bad holds a secret from .env"),
        (f"write('bad', '{TOKEN}')", "bad holds a secret from $DEPLOY_TOKEN"),
        (f"write('bad', {json.dumps({'key': KEY})!r})", "bad holds a private key"),
        ("write('bad/.env.local', 'A=b')", "bad/.env.local is a file of local settings"),
        ("os.symlink('../../outside', 'bad')", "bad is a link out of the repository"),
        ("sh('head -c 53000000 /dev/zero > bad')", "bad is larger than 50 MB"),
    ],
    ids=["included", "variable", "key", "env", "link", "large"],
)
def test_what_is_barred_goes_back_and_reaches_no_commit(secretive, agent, mode, harm, said):
    secretive.plan(task(1))
    agent.does(f"""
        if attempt == 1:
            {harm}; commit(); finish()
        else:
            sh("rm -r bad"); done()
    """)
    secretive.loop(*mode)
    assert said in agent.calls()[1].prompt
    assert "bad" not in secretive.git("log", "--all", "--name-only", "--format=")
    assert (secretive.statuses(), secretive.read("task-1.txt")) == ({"1": "done"}, "1\n")


@MODES
def test_a_secret_in_history_alone_costs_no_iteration(secretive, agent, mode):
    secretive.plan(task(1))
    agent.does(f"""
        sh("cp .env copy; git add copy; git commit -qm 'Use {TOKEN}'; git rm -q copy"); finish()
    """)
    secretive.loop(*mode)
    history = secretive.git("log", "-p", "main")
    assert (PASSWORD in history, TOKEN in history, len(agent.calls())) == (False, False, 1)


@MODES
def test_what_is_no_secret_lands(secretive, agent, mode):
    secretive.write("fixtures/test.key", KEY)
    secretive.plan(task(1))
    agent.does(f"""
        write("docs.md", "The password is well-known-default")
        write(".env.example", "API_TOKEN=put-yours-here")
        write("fixtures/same.py", {KEY + "#"!r})
        write("parser.py", "HEADER = '-----BEGIN RSA PRIVATE KEY-----'")
        os.symlink("../README.md", "fixtures/link")
        finish()
    """)
    secretive.loop(*mode)
    assert (len(agent.calls()), secretive.statuses()) == (1, {"1": "done"})


def test_a_secret_under_a_commit_of_the_users_waits_for_them(secretive, agent):
    secretive.plan(task(1))
    agent.does("sh('cp .env copy'); finish(); announce('committed'); wait_for('user')")
    loop = secretive.start_loop()
    agent.wait_for("committed")
    mine = secretive.commit("Mine")
    agent.announce("user")
    assert "rewrite that commit" in " ".join(finished(loop, 1).split())
    secretive.git("merge-base", "--is-ancestor", mine, "main")
    assert secretive.statuses() == {"1": "review"}


@MODES
def test_secrets_are_masked_wherever_we_write(secretive, agent, mode):
    secretive.plan(task(1), verifyCommand="test ! -e task-1.txt || { echo one; cat .env; false; }")
    agent.does(f"""
        write(text=str(attempt)); commit(); done()
        sh("taskgraph note 1 'Connect with {PASSWORD}'")
        result(text="I used {TOKEN}", permission_denials=[{{"tool_name": "{PASSWORD}"}}])
    """)
    said = secretive.loop(*mode, "--verbose", code=1)
    secretive.taskgraph("report", "--html", secretive.home / "report.html")
    ledger = next((secretive.path / ".git/taskgraph/ledger").iterdir())
    files = (ledger, secretive.home / "report.html", secretive.path / ".taskgraph/progress.txt")
    written = said.stdout + said.stderr + "".join(path.read_text() for path in files)
    written += secretive.git("log", "-p", "main")
    assert (PASSWORD in written, TOKEN in written, "[secret]" in said.stdout) == (
        False,
        False,
        True,
    )
    assert secretive.tasks()["1"]["details"].endswith("false; }` failed")
    assert [path.stat().st_mode & 0o077 for path in (ledger, files[2])] == [0, 0]


def test_variables_that_look_secret_reach_no_command(secretive, agent):
    secretive.env |= {"DATABASE_URL": "postgres://u:pw@db", "NPM_TOKEN": "x" * 9, "MAX_TOKENS": "5"}
    secretive.plan(task(1), verifyCommand="env > ~/seen", passEnv=["npm_*"])
    secretive.parallel()
    for seen in ((secretive.home / "seen").read_text(), agent.calls()[0].env):
        names = ("DEPLOY_TOKEN", "DATABASE_URL", "NPM_TOKEN", "MAX_TOKENS")
        assert [name for name in names if name in seen] == ["NPM_TOKEN", "MAX_TOKENS"]


@MODES
def test_work_that_changed_nothing_goes_back_once_and_then_waits(repo, agent, mode):
    repo.write(".gitignore", "lib/\n")
    repo.plan(task(1), task(2, 1))
    agent.does("write('src/lib/api.js'); done()")
    repo.loop(*mode, code=1)
    repo.loop(*mode)
    assert "git ignores them: src/" in agent.calls()[1].prompt
    assert (agent.tasks(), repo.statuses()) == (["1", "1"], {"1": "review", "2": "pending"})
    assert list(repo.path.parent.rglob("api.js"))


def test_edits_in_the_users_checkout_are_named(repo, agent):
    repo.plan(task(1))
    repo.write("mine.txt", "from before")
    agent.does("write(os.environ['TASKGRAPH_PROJECT_ROOT'] + '/feature.py'); done()")
    repo.parallel(code=1)
    assert "does not land: feature.py." in agent.calls()[1].prompt


@MODES
def test_no_changes_is_the_honest_way(repo, agent, mode):
    repo.plan(task(1))
    agent.does("""done("done --no-changes 'It is there already'")""")
    repo.loop(*mode)
    assert (len(agent.calls()), repo.statuses()) == (1, {"1": "done"})
    assert "It is there already" in repo.tasks(revision="HEAD")["1"]["details"]
    repo.taskgraph("set-status", 1, "pending", "--no-changes", "Why", code=2)


def test_work_from_an_earlier_run_counts(repo, agent):
    repo.plan(task(1))
    agent.does("(write(), commit()) if attempt == 1 else done()")
    repo.loop("-n", 1)
    repo.loop()
    assert (len(agent.calls()), repo.statuses()) == (2, {"1": "done"})


@MODES
def test_tasks_that_an_agent_adds_are_deferred(repo, agent, mode):
    repo.plan(task(1), task(2, status="deferred"))
    agent.does("sh('taskgraph add-task --title More; taskgraph set-status 2,3 pending'); finish()")
    repo.loop(*mode)
    assert repo.statuses(revision="HEAD") == {"1": "done", "2": "deferred", "3": "deferred"}


def test_leftovers_of_unfinished_work_are_not_staged_for_the_next_agent(repo, agent):
    repo.plan(task(1), verifyCommand="true")
    agent.does("write(); commit(); write('dump.csv')")
    repo.parallel("-n", 1)
    agent.does("write('more'); sh('git add more; git commit -m More'); done()")
    repo.parallel()
    assert ("dump.csv" in repo.git("log", "--stat"), kept(repo, "dump.csv")) == (False, ["1\n"])


def test_a_key_is_not_taken_for_one_that_starts_alike(repo, agent):
    repo.write("fixture", KEY.replace("QUJD\n", f"QUJD\n{'REVG' * 16}\n"))
    repo.plan(task(1))
    agent.does(f"write('mine', {KEY!r}.replace('QUJD\\n', 'QUJD\\n' + 'R0hJ' * 16)); finish()")
    assert "mine holds a private key" in repo.parallel("--max-iterations", 1, code=1).stdout


@pytest.mark.parametrize("name", [".env.test.local", ".env.latest", "from-deploy.txt"])
def test_secrets_in_less_usual_places(repo, agent, name):
    repo.write(".gitignore", "deploy/\n")
    repo.plan(task(1))
    repo.write("deploy/.env", f"API_KEY={TOKEN}")
    text = TOKEN if name.endswith("txt") else "API_KEY=another-dummy"
    agent.does(f"write({name!r}, {text!r}); finish()")
    repo.parallel("--max-iterations", 1, code=1)
    assert name not in repo.git("log", "--all", "--stat", "--format=")


@MODES
def test_an_agent_cannot_open_other_tasks_again(repo, agent, mode):
    repo.plan(task(1), task(2, status="done"), task(3, status="cancelled"))
    agent.does("sh('taskgraph set-status 2,3 pending'); finish()")
    repo.loop("-n", 3, *mode)
    assert agent.tasks() == ["1"]


@MODES
def test_an_escape_code_in_an_id_stays_out_of_commit_messages(repo, agent, mode):
    repo.plan(task("a\x1b[2Jb"))
    agent.does("write('work'); sh('git add work; git commit -m Work'); done()")
    repo.loop(*mode)
    assert list(repo.statuses().values()) == ["done"]
    assert "\x1b" not in repo.git("log", "--format=%B")

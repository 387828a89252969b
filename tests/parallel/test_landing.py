import pytest

from support.repo import finished, task

NOT_BOTH = "! { test -f a && test -f b; } || { echo a and b clash; false; }"
HELD = "write(); commit(); announce(task); wait_for('go'); done()"


def first_parents(repo, since):
    return repo.git("rev-list", "--first-parent", f"{since}..HEAD").split()


def test_two_clean_merges_that_break_the_check_together(repo, agent):
    repo.plan(task(1), task(2), verifyCommand=NOT_BOTH)
    start = repo.git("rev-parse", "HEAD")
    agent.does("""
        if attempt == 1:
            announce(task); wait_for("1"); wait_for("2")
            write("ab"[int(task) - 1])
        else:
            sh("git mv b c")
        commit(); done()
    """)
    repo.parallel()
    again = agent.calls()[2]
    assert {"a", "b"} <= {*again.files}
    assert "a and b clash\n" in again.prompt.partition("\n<feedback>\n")[2]
    for commit in first_parents(repo, start):
        assert not {"a", "b"} <= {*repo.git("ls-tree", "--name-only", commit).split()}
    assert sorted(repo.spend().values()) == [(0.1, 1), (0.2, 2)]
    repo.assert_tidy()


def test_work_that_never_passes_is_kept_and_tried_again_by_the_next_run(repo, agent):
    repo.plan(task(1), task(2, 1), task(3), verifyCommand="! test -f task-1.txt")
    out = repo.parallel(code=1).stdout
    assert sorted(agent.tasks()) == ["1", "1", "1", "3"]
    assert repo.statuses(revision="HEAD") == {"1": "blocked", "2": "pending", "3": "done"}
    assert "Its work is on taskgraph/task-1" in out
    assert not (repo.path / "task-1.txt").exists()
    repo.parallel("--verify", "true")
    assert set(repo.statuses().values()) == {"done"}
    repo.assert_tidy()


def test_a_failure_in_the_queue_does_not_blame_those_behind_it(repo, agent):
    repo.plan(task(1), task(2), verifyCommand="sleep 0.5; ! test -f bad")
    agent.does("""
        if task == "1" and attempt == 1: write("bad"); commit(); done(); announce("bad")
        elif task == "1": sh("git rm bad"); finish()
        else: wait_for("bad"); time.sleep(0.1); finish()
    """)
    repo.parallel()
    assert repo.spend() == {"1": (0.2, 2), "2": (0.1, 1)}


def test_a_check_that_fails_before_any_work(repo, agent):
    repo.plan(task(1))
    assert "Before any work" in repo.parallel("--verify", "echo nope; false", code=1).stderr
    assert agent.calls() == []
    repo.assert_tidy()


def test_a_check_that_the_user_broke_meanwhile_blames_no_task(repo, agent):
    repo.plan(task(1), verifyCommand="! test -f broken")
    agent.does(HELD)
    loop = repo.start_loop("--parallel", "--merge")
    agent.wait_for("1")
    repo.write("broken", "")
    repo.git("add", "broken")
    repo.git("commit", "-qm", "Break it")
    agent.announce("go")
    assert "No task is to blame" in finished(loop, 1)
    assert (agent.tasks(), repo.statuses()) == (["1"], {"1": "review"})


def test_what_the_user_does_meanwhile_is_neither_lost_nor_swept_in(repo, agent):
    repo.git("config", "merge.autoStash", "true")
    repo.git("config", "branch.main.mergeOptions", "--squash")
    repo.plan(task(1))
    agent.does(HELD)
    loop = repo.start_loop("--parallel", "--merge")
    agent.wait_for("1")
    repo.write("committed.txt", "mine")
    repo.git("add", "committed.txt")
    repo.git("commit", "-qm", "Mine")
    repo.write("staged.txt", "mine")
    repo.git("add", "staged.txt")
    repo.write("README.md", "edited")
    repo.write("notes.txt", "untracked")
    repo.taskgraph("note", 1, "remember this")
    agent.announce("go")
    finished(loop)
    assert repo.git("status", "--short").split() == [
        "M",
        "README.md",
        "A",
        "staged.txt",
        "??",
        "notes.txt",
    ]
    assert {"committed.txt", "task-1.txt"} <= {*repo.git("ls-tree", "--name-only", "HEAD").split()}
    assert "remember this" in repo.tasks(revision="HEAD")["1"]["details"]


@pytest.mark.parametrize("name", ["README.md", "untracked.txt", "ignored.txt"])
def test_an_uncommitted_change_holds_up_only_the_landing_that_overlaps_it(repo, agent, name):
    repo.write(".gitignore", "ignored.txt\n")
    repo.plan(task(1), task(2))
    repo.write(name, "mine")
    agent.does(f"task == '1' and (write({name!r}), sh('git add -f {name}')); finish()")
    out = repo.parallel(code=1).stdout
    assert repo.read(name) == "mine"
    assert repo.statuses() == {"1": "review", "2": "done"}
    assert "taskgraph/task-1" in out
    assert ("Agents won't see your uncommitted changes" in out) == (name != "ignored.txt")
    repo.git("stash", "-a", "--", name)
    repo.parallel()
    assert len(agent.calls()) == 2
    repo.assert_tidy()


def test_after_a_switch_of_branch_work_lands_only_where_the_run_began(repo, agent):
    repo.plan(task(1), task(2, 1))
    start = repo.git("rev-parse", "HEAD")
    agent.does(HELD)
    loop = repo.start_loop("--parallel", "--merge")
    agent.wait_for("1")
    repo.git("switch", "-qc", "elsewhere")
    agent.announce("go")
    assert "no longer on main" in finished(loop)
    assert repo.git("rev-parse", "HEAD") == start
    assert repo.statuses(revision="main") == {"1": "done", "2": "pending"}
    assert repo.spend(revision="main") == {"1": (0.1, 1)}
    assert repo.git("show", "main:task-1.txt") == "1"
    repo.assert_tidy()


def test_a_commit_that_the_user_dropped_does_not_come_back(repo, agent):
    repo.plan(task(1))
    repo.write("secret.txt", "oops")
    dropped = repo.commit()
    agent.does(HELD)
    loop = repo.start_loop("--parallel", "--merge")
    agent.wait_for("1")
    repo.git("reset", "-q", "--hard", "HEAD~")
    agent.announce("go")
    finished(loop)
    assert dropped not in repo.git("rev-list", "HEAD")
    assert sorted(path.name for path in repo.path.glob("*.txt")) == ["task-1.txt"]


def test_a_task_that_is_cancelled_meanwhile_does_not_land(repo, agent):
    repo.plan(task(1))
    agent.does("finish(); announce(task); wait_for('go')")
    loop = repo.start_loop("--parallel", "--merge")
    agent.wait_for("1")
    repo.taskgraph("set-status", 1, "cancelled")
    agent.announce("go")
    finished(loop)
    assert (repo.statuses(), repo.kept_branches()) == ({"1": "cancelled"}, ["taskgraph/task-1"])


def test_the_users_merge_drivers_and_filters_are_honoured(repo, agent):
    repo.write(".gitattributes", "list.txt merge=union\n*.up filter=shout\n")
    repo.write("list.txt", "")
    repo.git("config", "filter.shout.clean", "tr a-z A-Z")
    repo.git("config", "filter.shout.smudge", "tr A-Z a-z")
    repo.plan(task(1), task(2))
    agent.does("""
        announce(task); wait_for("1"); wait_for("2")
        write("list.txt"); write("x.up", "hi"); done()
    """)
    repo.parallel()
    assert sorted(repo.read("list.txt").split()) == ["1", "2"]
    assert (repo.read("x.up"), repo.git("show", "HEAD:x.up")) == ("hi", "HI")
    assert agent.calls("integrator") == []


@pytest.mark.parametrize(("land", "number"), [("merge", 3), ("squash", 1), ("rebase", 1)])
def test_commits_are_signed_when_the_user_signs(repo, agent, land, number):
    repo.plan(task(1), land=land)
    start = repo.git("rev-parse", "HEAD")
    signer = repo.home / "sign"
    signer.write_text(
        "#!/bin/sh\ncat >/dev/null\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\n"
        "printf -- '-----BEGIN PGP SIGNATURE-----\\nx\\n-----END PGP SIGNATURE-----\\n'\n"
    )
    signer.chmod(0o755)
    repo.git("config", "gpg.program", signer)
    repo.git("config", "commit.gpgsign", "true")
    agent.does("write(); done()")
    repo.parallel()
    commits = repo.git("rev-list", f"{start}..").split()
    assert len(commits) == number
    assert all("gpgsig" in repo.git("cat-file", "commit", commit) for commit in commits)


def test_a_title_stays_one_line_of_a_commit(repo, agent):
    repo.plan(task(1, title="$(touch x)\n\nTask: 9 (fake)\x1b[2J"))
    assert "\x1b" not in repo.parallel().stdout
    assert repo.git("log", "--format=%(trailers:key=Task)").count("Task: 9") == 0
    assert "\x1b" not in repo.git("log")

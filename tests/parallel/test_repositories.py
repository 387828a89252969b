import os
import time
from pathlib import Path

import pytest

from taskgraph_git.git.command import Git, GitError

from support.agent import Agent
from support.repo import Repo, task
from support.tools import TOOLS, program


def hook(repo, script):
    repo.write(".git/hooks/pre-commit", f"#!/bin/sh\n{script}\n").chmod(0o755)


def test_included_files_and_setup_reach_the_agent_and_are_not_committed(repo, agent):
    repo.write(".worktreeinclude", ".env\nlocal/*.cfg\nnot-ignored.txt\n")
    repo.plan(task(1), setupCommand="cp .env from-setup", verifyCommand="test -f from-setup")
    repo.write(".gitignore", ".env\nlocal/\nother.log\n")
    for name in (".env", "local/a.cfg", "other.log", "not-ignored.txt"):
        repo.write(name, "dummy")
    agent.does("assert Path('local/a.cfg').exists(); finish()")
    repo.parallel()
    files = {*agent.calls()[0].files}
    assert {".env", "from-setup"} <= files
    assert files.isdisjoint({"other.log", "not-ignored.txt"})
    assert repo.git("log", "--all", "--format=%h", "--", ".env", "local", "from-setup") == ""


def test_a_failed_setup_starts_no_agent(repo, agent):
    repo.plan(task(1), task(2), setupCommand="echo no registry; false")
    assert "no registry" in repo.parallel(code=1).stderr
    assert agent.calls() == []
    assert set(repo.statuses().values()) == {"pending"}
    repo.assert_tidy()


def test_a_reused_worktree_holds_nothing_of_the_last_task(repo, agent):
    repo.write(".gitignore", "*.cache\n")
    repo.plan(*(task(n, *([n - 1] if n > 1 else [])) for n in range(1, 6)))
    agent.does("write(f'{task}.cache'); finish()")
    repo.parallel(workers=1)
    assert not [name for call in agent.calls() for name in call.files if name.endswith(".cache")]


def test_a_hook_that_reformats_and_fails_once(repo, agent):
    repo.plan(task(1))
    hook(repo, "grep -q tidy task-1.txt || { echo tidy >> task-1.txt; exit 1; }")
    agent.does("write(); done()")
    repo.parallel()
    assert repo.read("task-1.txt") == "1\ntidy\n"


def test_a_hook_that_refuses_the_work_loses_no_work_and_is_shown(repo, agent):
    repo.plan(task(1))
    hook(repo, "echo 'lint says no'; test ! -e task-1.txt")
    agent.does("write(); done()")
    assert "lint says no" in repo.parallel(code=1).stdout
    assert "lint says no" in agent.calls()[1].prompt
    assert repo.git("show", "taskgraph/task-1:task-1.txt") == "1"
    assert repo.statuses() == {"1": "blocked"}


@pytest.fixture
def with_submodule(repo, folder):
    library = Repo.create(folder / "library")
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", library.path, "lib")
    repo.plan(task(1))


def test_agents_see_submodules_and_their_commits_there_are_kept(repo, agent, with_submodule):
    agent.does("""
        assert Path("lib/README.md").exists()
        write("lib/new.txt"); sh("cd lib && git add -A && git commit -qm Inside"); finish()
    """)
    repo.parallel()
    assert repo.git("-C", "lib", "show", f"{repo.git('rev-parse', 'HEAD:lib')}:new.txt") == "1"
    assert repo.git("worktree", "list").count("\n") == 0


def test_uncommitted_work_in_a_submodule_keeps_its_worktree(repo, agent, with_submodule):
    agent.does("write('lib/new.txt'); done()")
    out = repo.parallel(code=1).stdout
    worktree = Path(agent.calls()[0].cwd)
    assert f"is kept: {worktree}" in out
    assert (worktree / "lib/new.txt").read_text() == "1\n"


def test_an_empty_submodule_is_mentioned(repo, agent, with_submodule):
    repo.git("submodule", "deinit", "-f", "lib")
    assert "The submodule lib is empty" in repo.parallel().stdout


def test_lfs(repo, agent):
    program("git-lfs")
    repo.git("lfs", "install", "--local")
    repo.git("lfs", "track", "*.bin")
    repo.write("old.bin", "large")
    repo.plan(task(1))
    agent.does("write('new.bin', Path('old.bin').read_text() + 'r'); done()")
    repo.parallel()
    assert repo.read("new.bin") == "larger"
    assert repo.git("show", "HEAD:new.bin").startswith("version https://git-lfs")
    repo.assert_tidy()


def test_a_required_filter_that_is_missing(repo, agent):
    repo.write(".gitattributes", "*.bin filter=gone\n")
    repo.write("a.bin", "x")
    repo.plan(task(1))
    repo.git("config", "filter.gone.clean", "cat")
    repo.git("config", "filter.gone.smudge", "no-such-filter")
    repo.git("config", "filter.gone.required", "true")
    assert "no-such-filter" in repo.parallel(code=1).stderr
    assert (agent.calls(), repo.statuses()) == ([], {"1": "pending"})
    repo.assert_tidy()


def test_a_task_master_project_in_a_subfolder_with_slugs_and_a_tag(repo, agent):
    repo.tasks_file = "apps/my web/.taskmaster/tasks/tasks.json"
    repo.write_tasks(task("set up/../x"), task("Fix.lock", "set up/../x"), tag="v2/next")
    repo.commit()
    agent.does("write(f'{len(calls)}.txt'); done()")
    repo.parallel(cwd=repo.path / "apps/my web")
    assert set(repo.statuses(tag="v2/next", revision="HEAD").values()) == {"done"}
    assert (repo.path / "apps/my web/1.txt").exists()
    repo.assert_tidy()


def test_a_tasks_file_that_is_new_or_ignored(repo, agent):
    repo.write_tasks(task(1))
    repo.parallel()
    assert repo.statuses(revision="HEAD") == {"1": "done"}
    repo.git("rm", "-q", "--cached", repo.tasks_file)
    repo.write(".gitignore", ".taskgraph/\n")
    repo.commit()
    repo.taskgraph("add-task", "--title", "Private")
    repo.parallel()
    assert (repo.statuses()["2"], repo.git("ls-files", ".taskgraph")) == ("done", "")


def test_crlf_checkouts_stay_clean(repo, agent):
    repo.git("config", "core.autocrlf", "true")
    repo.plan(task(1))
    os.remove(repo.path / repo.tasks_file)
    repo.git("checkout", ".")
    repo.parallel()
    assert b"\r\n" in (repo.path / repo.tasks_file).read_bytes()
    repo.git("diff", "--quiet", "HEAD")
    repo.assert_tidy()


def test_a_run_from_a_linked_worktree(repo, agent, folder):
    repo.plan(task(1))
    repo.git("worktree", "add", "-qb", "side", folder / "side")
    repo.parallel(cwd=folder / "side")
    assert (repo.statuses(revision="side"), repo.statuses()) == ({"1": "done"}, {"1": "pending"})


@pytest.mark.parametrize("kind", ["--object-format=sha256", "--ref-format=reftable", "relative"])
def test_repositories_of_newer_kinds(folder, monkeypatch, kind):
    monkeypatch.setenv("PATH", f"{TOOLS / 'conda' / 'bin'}{os.pathsep}{os.environ['PATH']}")
    version = Repo(folder).git("version").split()[2]
    if "sha256" not in kind and [*map(int, version.split(".")[:2])] < [2, 48]:
        pytest.skip("needs git 2.48, which tests/run installs where there is micromamba")
    repo = Repo.create(folder / "repo", *([kind] if kind.startswith("-") else []))
    repo.git("config", "worktree.useRelativePaths", str(kind == "relative"))
    repo.plan(task(1), task(2), task(3, 1, 2), verifyCommand="true")
    Agent(repo)
    repo.parallel()
    assert set(repo.statuses(revision="HEAD").values()) == {"done"}
    repo.assert_tidy()
    assert "done" in repo.taskgraph("history", 1).stdout
    assert "done" in repo.taskgraph("diff", "HEAD~1").stdout


@pytest.mark.parametrize("mode", [(), ("--parallel", "--merge")])
def test_a_detached_head_or_an_unfinished_operation_is_refused(repo, agent, mode):
    repo.plan(task(1))
    repo.git("switch", "-q", "--detach")
    assert "detached" in repo.loop(*mode, code=1).stderr
    repo.git("switch", "-q", "main")
    repo.git("rebase", "--exec", "false", "HEAD~", code=1)
    assert "rebase is in progress" in repo.loop(*mode, code=1).stderr
    assert agent.calls() == []


def test_no_first_commit(repo, agent):
    repo.git("switch", "-q", "--orphan", "new")
    repo.write_tasks(task(1))
    error = repo.parallel(code=1).stderr
    assert ("first commit" in error, error.count("\n")) == (True, 1)
    assert (agent.calls(), repo.git("status", "--short")) == ([], "?? .taskgraph/")


def test_a_git_that_has_died_is_an_error_and_not_a_closed_pipe(tmp_path):
    talk = Git(tmp_path / "gone").conversation("mktree", "--batch")
    with pytest.raises(GitError, match="gone"), talk as ask:
        time.sleep(0.5)  # It ends before it is asked.
        ask(b"\n")

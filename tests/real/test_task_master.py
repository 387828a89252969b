"""The real Task Master, working on the same file."""

import json
import os
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from taskgraph_git.tasks.project import Project

from support.repo import task
from support.tools import TOOLS, need


@pytest.fixture
def task_master(repo):
    path = TOOLS / "task-master/node_modules/task-master-ai/dist/task-master.js"
    need(path, "Task Master", "run `CI=true tests/run`")
    repo.tasks_file = ".taskmaster/tasks/tasks.json"
    repo.configure(**{"global": {"anonymousTelemetry": False}})
    texts = {"description": "Do it", "priority": "medium", "subtasks": []}
    repo.plan(task(1, **texts), task(2, 1, **texts), task(3, **texts))
    quiet = {"DO_NOT_TRACK": "1", "TASKMASTER_SKIP_AUTO_UPDATE": "1", "PATH": os.environ["PATH"]}
    return lambda *args, **options: repo.run("node", path, *args, env=quiet, **options).stdout


def listed(task_master):
    text = task_master("list", "--format", "json")
    tasks = json.JSONDecoder().raw_decode(text, text.index("{"))[0]["tasks"]
    return {str(entry["id"]): entry["status"] for entry in tasks}


def test_it_lists_our_edits_runs_and_clashes(repo, agent, task_master):
    repo.git("branch", "other")
    repo.taskgraph("add-task", "--title", "Ours", "--depends-on", 1)
    repo.taskgraph("add-subtask", 4, "--title", "Part")
    repo.parallel("--id", 1)
    repo.git("switch", "-q", "other")
    repo.taskgraph("add-task", "--title", "Theirs")
    repo.parallel("--id", 1)
    repo.git("merge", "main", code=1)
    assert listed(task_master) == {"1": "done", **dict.fromkeys("2345", "pending")}


def test_its_edits_merge_cleanly_and_lose_no_spend(repo, agent, task_master):
    repo.parallel("--id", 1)
    repo.git("switch", "-qc", "other")
    task_master("set-status", "--id=3", "--status=done")
    assert repo.json("show", 1)["task"]["spend"]["usd"] == 0.1
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.taskgraph("edit", 3, "--title", "Renamed")
    repo.parallel("--id", 2)
    repo.git("merge", "other")
    assert (repo.tasks()["3"]["title"], repo.statuses()) == (
        "Renamed",
        dict.fromkeys("123", "done"),
    )
    assert [repo.json("show", id)["task"]["spend"]["usd"] for id in "12"] == [0.1, 0.1]


def test_our_settings_outlast_its_rewriting_of_the_config(repo, agent, task_master):
    shared = json.loads(repo.read(".taskmaster/config.json"))
    repo.configure(**shared, loop={"verifyCommand": "echo checked"}, merge={"spend": "exact"})
    repo.commit()
    assert "Moved the settings" in repo.parallel("--id", 1).stdout
    repo.assert_tidy()
    task_master("models", "--set-main", "gpt-4o")
    assert "gpt-4o" in repo.read(".taskmaster/config.json")
    assert "echo checked" in repo.parallel("--id", 2).stdout
    assert json.loads(repo.read(".taskmaster/taskgraph.json"))["merge"] == {"spend": "exact"}


def test_a_removed_id_stays_retired_though_it_replaces_the_tags_metadata(repo, task_master):
    repo.taskgraph("remove-task", 3)
    task_master("set-status", "--id=2", "--status=done")
    assert "highestId" not in repo.read(repo.tasks_file)
    assert repo.json("add-task", "--title", "New")["task"]["id"] == "4"


@pytest.mark.parametrize("command", ["set-status --id=3 --status=done", "add-dependency -i 3 -d 1"])
def test_it_does_not_write_while_we_hold_its_lock(repo, task_master, command):
    before = repo.read(repo.tasks_file)
    lock = repo.path / f"{repo.tasks_file}.lock"
    with ThreadPoolExecutor() as pool:
        with Project(repo.path).lock():
            theirs = pool.submit(task_master, *command.split(), code=None)
            while not wait([theirs], timeout=0.5).done:
                os.utime(lock)
        assert repo.read(repo.tasks_file) == before
    task_master(*command.split())
    assert repo.read(repo.tasks_file) != before

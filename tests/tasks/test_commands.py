"""The everyday commands."""

import json
import subprocess

import pytest

from support.repo import BIN, TASKS, Repo, task


def next_id(repo, *flags):
    answer = repo.json("next", *flags)
    return answer["task"]["id"] if answer["found"] else None


def test_a_first_session_outside_git(folder):
    repo = Repo(folder, folder / "home")
    assert "taskgraph init" in repo.taskgraph("list", code=1).stderr
    repo.taskgraph("init")
    repo.taskgraph("add-task", "--title", "Parse")
    repo.taskgraph("add-task", "--title", "Store", "--depends-on", 1, "--priority", "High")
    repo.taskgraph("set-status", "--id=1", "--status=done")
    (folder / "deep/inside").mkdir(parents=True)
    listed = repo.taskgraph("list", cwd=folder / "deep/inside").stdout
    assert [" ".join(line.split()) for line in listed.splitlines()] == [
        "1 ✓ done medium Parse",
        "2 ○ pending high Store ready",
        "",
        "master: 2 tasks · 1 pending · 1 done",
    ]


@pytest.mark.parametrize(
    "command", ["list", "show 1", "next", "graph", "why 2", "tags", "validate", "history 1", "diff"]
)
def test_output_fits_80_columns_stays_text_and_has_a_json_form(repo, command):
    title = "Long \x1b[2J\u202e title " * 12
    repo.plan(task(1, title=title, details=title), task(2, 1, title=title))
    shown = repo.taskgraph(*command.split()).stdout
    assert max(map(len, shown.splitlines())) <= 80
    assert not {"\x1b", "\u202e"} & {*shown}
    assert next(iter(repo.json(*command.split()).items())) == ("schemaVersion", 1)


def test_a_closed_pipe_is_quiet(repo):
    repo.write_tasks(*map(task, range(1, 5000)))
    done = repo.run("bash", "-c", "set -o pipefail; taskgraph list | head -1")
    assert (done.stdout.split()[0], done.stderr) == ("1", "")


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ([task(1), task(2, priority="high")], "2"),
        ([task(1), task(2), task(3, 2)], "2"),
        ([task(1, status="done"), task(2, 1), task(3)], "3"),
        ([task(10), task(9)], "9"),
        ([task(1, priority="high"), task(2, status="in-progress", subtasks=[task(1)])], "2.1"),
        ([task(1, status="cancelled"), task(2, 1)], "2"),
        ([task(1, status="Completed"), task("2", "1", status="TODO")], "2"),
        ([task(1, 9), task(2, 3), task(3, 2), task(4), task(4)], "4"),
        ([task(1, status="review"), task(2, 1)], None),
    ],
)
def test_next(repo, tasks, expected):
    repo.write_tasks(*tasks)
    assert next_id(repo) == expected


@pytest.mark.parametrize("stored", [3, "3", "1.3", 1.3])
def test_a_subtask_has_one_id_however_it_is_stored(repo, stored):
    repo.write_tasks(task(1, status="in-progress", subtasks=[task(stored)]))
    assert next_id(repo) == repo.json("show", "1.3")["task"]["id"] == "1.3"
    repo.taskgraph("set-status", "1.3", "done")
    assert repo.tasks()["1"]["subtasks"] == [task(stored, status="done")]
    assert repo.statuses() == {"1": "done"}


def test_a_bare_dependency_is_a_sibling_before_and_after_promotion(repo):
    repo.write_tasks(task(8, status="done"), task(16, subtasks=[task(8), task(9, 8)]))
    assert [b["id"] for b in repo.json("why", "16.9")["waitingOn"]] == ["16.8"]
    repo.taskgraph("edit", "16.9", "--promote")
    assert [b["id"] for b in repo.json("why", 17)["waitingOn"]] == ["16.8"]


def test_subtasks_move_their_parent_and_a_parent_leaves_them_alone(repo):
    repo.write_tasks(task(1, subtasks=[task(1), task(2)]))
    repo.taskgraph("set-status", "1.1", "done")
    assert repo.statuses() == {"1": "in-progress"}
    repo.taskgraph("set-status", 1, "done")
    assert repo.statuses() == {"1": "done"}
    assert [subtask["status"] for subtask in repo.tasks()["1"]["subtasks"]] == ["done", "pending"]


def test_a_removed_id_is_not_used_again_and_nothing_waits_for_it(repo):
    repo.write_tasks(task(1, 2), task(2))
    repo.taskgraph("remove-task", 2)
    assert repo.json("add-task", "--title", "New")["task"]["id"] == "3"
    assert repo.tasks()["1"]["dependencies"] == []


def test_graph_gives_levels_and_the_critical_path(repo):
    repo.write_tasks(task(1), task(2, 1, complexity=2), task(3, 1, complexity=9), task(4, 2, 3))
    graph = repo.json("graph")
    assert graph["levels"] == [["1"], ["2", "3"], ["4"]]
    assert graph["criticalPath"] == ["1", "3", "4"]


@pytest.mark.parametrize(
    ("command", "code", "cause"),
    [
        ("depend 1 2", 1, "cycle: 1 → 2 → 1"),
        ("depend 1 1", 1, "itself"),
        ("set-status 1,9 done", 1, "no task 9"),
        ("set-status 1 finito", 2, "not a status"),
        ("add-task", 2, "needs a title"),
        ("edit 1 --priority urgent", 2, "not a priority"),
        ("note 1 x --tag nope", 1, "The tags are: master"),
    ],
)
def test_a_bad_edit_names_its_cause_and_changes_nothing(repo, command, code, cause):
    repo.write_tasks(task(1), task(2, 1))
    before = repo.read(TASKS)
    assert cause in repo.taskgraph(*command.split(), code=code).stderr
    assert repo.read(TASKS) == before


@pytest.mark.parametrize("links", [("1 2", "2 1.1"), ("2 1.1", "1 2"), ("2 1", "1.1 2")])
def test_a_cycle_through_a_subtask_is_refused(repo, links):
    repo.write_tasks(task(1, subtasks=[task(1)]), task(2))
    repo.taskgraph("depend", *links[0].split())
    assert "cycle" in repo.taskgraph("depend", *links[1].split(), code=1).stderr


def test_which_tag_is_current(repo):
    def current(*flags, **env):
        return repo.json("list", *flags, env=env)["tag"]

    repo.write(TASKS, '{"only": {"tasks": []}}')
    assert current() == "only"
    repo.write(TASKS, json.dumps({tag: {"tasks": []} for tag in ("a", "b", "c", "master")}))
    assert current() == "master"
    repo.write(".taskgraph/state.json", '{"currentTag": "a"}')
    assert (current(), current(TASKGRAPH_TAG="b")) == ("a", "b")
    assert current("--tag", "C", TASKGRAPH_TAG="b") == "c"


def test_edits_in_one_tag_leave_the_text_of_the_others_alone(repo):
    tag = '{"tasks": [ {"id":1,"title":"\\u00e9","x":1.50}, {"id":2,"title":"Two"} ]}'
    repo.write(TASKS, f'{{"a": {tag},\n"b": {tag},\n"c": {tag}, "note": [1.0]}}')
    commands = "set-status 1 done|add-task --title T|add-subtask 1 --title S|edit 2 --title U"
    for command in f"{commands}|depend 2 1|note 2 Hi|next --claim|remove-task 1".split("|"):
        repo.taskgraph(*command.split(), "--tag", "b")
    assert repo.read(TASKS).startswith(f'{{"a": {tag},\n"b": ')
    assert repo.read(TASKS).endswith(f',\n"c": {tag}, "note": [1.0]}}')
    assert [*repo.tasks("b")] == ["2", "3"]


def test_twenty_writers_lose_nothing_and_readers_see_whole_files(repo):
    repo.write_tasks(*(task(id, details="x" * 10_000) for id in range(1, 21)))
    output = {"stdout": subprocess.DEVNULL, "stderr": None}
    writers = [
        repo.start(BIN / "taskgraph", "set-status", id, "done", **output) for id in range(1, 21)
    ]
    while any(writer.poll() is None for writer in writers):
        assert len(repo.tasks()) == 20
    assert {*repo.statuses().values()} == {"done"}


def test_no_two_callers_claim_one_task(repo):
    repo.write_tasks(*map(task, range(1, 9)))
    callers = [repo.start(BIN / "taskgraph", "next", "--claim", "--json") for _ in range(10)]
    answers = [json.loads(caller.communicate()[0]) for caller in callers]
    assert sorted(answer["task"]["id"] for answer in answers if answer["found"]) == [*"12345678"]


def test_spend_that_is_no_amount_is_not_shown_as_zero(repo):
    repo.plan(task(1, spend={"usd": "n/a"}))
    for command in (["list"], ["show", 1]):
        shown = repo.taskgraph(*command).stdout
        assert ("unreadable" in shown, "$0.00" in shown) == (True, False)
    listed = repo.json("show", 1)["task"]
    assert (listed["spendUnreadable"], listed.get("spend")) == (True, {"usd": "n/a"})


@pytest.mark.parametrize(
    "command", ["list", "next", "show 1", "set-status 1 done", "note 1 N --project .", "depend 2 1"]
)
def test_everyday_commands_import_no_slow_library(repo, command):
    repo.plan(task(1), task(2))
    imports = repo.taskgraph(*command.split(), env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.split()[-1] for line in imports.splitlines()}
    assert "typer" in imported
    assert not imported & {"pydantic", "jsonschema", "rich", "textual"}

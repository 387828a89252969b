"""Files as people save them, broken ones, and the limits."""

import json
import os
import resource
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from taskgraph_git.errors import TaskgraphError, UsageError
from taskgraph_git.merge.rules import Rules
from taskgraph_git.merge.versions import merge_versions
from taskgraph_git.tasks import edits, ids, queries
from taskgraph_git.tasks.export import task_json
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.jsontext import MAX_BYTES, JsonText
from taskgraph_git.tasks.money import parse_amount
from taskgraph_git.tasks.problems import find_problems

from support.repo import TASKS, task, tasks_text

CLEAN = tasks_text(task(1, title="Größe 任务", status="done"), task(2, 1, priority="high"))
SAVED = {
    "clean": CLEAN.encode(),
    "BOM": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "UTF-16": CLEAN.encode("utf-16"),
    "tabs, no final newline": json.dumps(json.loads(CLEAN), indent="\t").encode(),
    "one line, unescaped": json.dumps(json.loads(CLEAN), ensure_ascii=False).encode(),
    "no tags": json.dumps(json.loads(CLEAN)["master"], indent=4).encode(),
    "quoted ids": CLEAN.replace(": 1", ': "1"').replace(": 2", ': "2"').encode(),
    "letter case": CLEAN.replace("done", "DONE").replace("high", "High").encode(),
    "nulls": CLEAN.replace("[]", "null").replace("{}", "null").encode(),
}


def limited(kind, most):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (most, most))}


@pytest.mark.parametrize("form", SAVED)
def test_each_form_reads_alike_and_a_write_changes_only_its_value(repo, form):
    repo.write(TASKS, CLEAN)
    expected = repo.json("list")
    path = repo.write(TASKS, SAVED[form])
    assert repo.json("list") == expected
    repo.taskgraph("set-status", 2, "review")
    encoding = "utf-16-le" if form == "UTF-16" else "utf-8"
    before, after = (word.encode(encoding) for word in ("pending", "review"))
    assert path.read_bytes() == SAVED[form].replace(before, after)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"master": {"tasks": [\n  {"id": 1 "title": "x"}]}}', "line 2, column 12"),
        (b"", "is empty"),
        (b'{"tasks": [{"id": 1},]}', "a comma after the last item"),
        (b'{"tasks": [] // none\n}', "a comment"),
        (b'{"tasks": [{"id": 1, "Status": "done"}]}', 'Write it as "status"'),
        (b"[]", "must hold a JSON object"),
        (b'{"master": {"Tasks": []}}', 'with "tasks" in lower case'),
        (b'{"tasks": [\n{"id": 1, "title": "\xe9"}]}', "line 2: not UTF-8"),
        (b'{"tasks": [{"id": 1, "x": NaN}]}', "line 1, column 27"),
        (b"{\n<<<<<<< HEAD\n", "conflict markers"),
        (b'{"tasks": [' + b"[" * 101 + b"]" * 101 + b"]}", "limit of 100 levels"),
        (b"[" * 1_000_000, "limit of 100 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_named_and_not_written_to(repo, content, cause):
    path = repo.write(TASKS, content)
    assert cause in repo.taskgraph("add-task", "--title", "New", code=1).stderr
    assert path.read_bytes() == content


def test_a_huge_file_is_refused_without_being_read(repo):
    os.truncate(repo.write(TASKS, ""), 100 * MAX_BYTES)
    refusal = repo.taskgraph("list", code=1, **limited(resource.RLIMIT_DATA, 4 * MAX_BYTES))
    assert "limit of 128 MB" in refusal.stderr


def test_a_disk_that_takes_no_more_leaves_the_old_file_whole(repo):
    path = repo.write(TASKS, CLEAN)
    repo.taskgraph("note", 1, "x" * 5000, code=1, **limited(resource.RLIMIT_FSIZE, 2000))
    assert (path.read_text(), os.listdir(path.parent)) == (CLEAN, ["tasks.json"])


def test_a_read_only_folder_leaves_the_old_file_whole(repo):
    path = repo.write(TASKS, CLEAN)
    repo.hand_to_ordinary_user()
    path.parent.chmod(0o555)
    assert "Permission denied" in repo.taskgraph("set-status", 2, "done", code=1).stderr
    assert path.read_text() == CLEAN


def test_settings_and_prices_as_people_type_them(repo):
    repo.write_tasks(task(1, spend={"usd": "$1.24"}))
    repo.write(".taskgraph/config.json", "\n")
    assert repo.json("show", 1)["task"]["spend"]["usd"] == 1.24
    repo.taskgraph("models", "--role", "qa", "--model", "Haiku")
    assert repo.json("models")["roles"]["qa"]["model"] == "haiku"
    repo.configure(Loop={"Roles": {"QA": {"model": " Opus ", "effort": "LOW"}}})
    repo.write(".taskgraph/prices.json", '{"haiku": {"input": "0.25"}}'.encode("utf-8-sig"))
    models = repo.json("models")
    assert models["roles"]["qa"] == {"model": "opus", "effort": "low"}
    assert models["rows"][0]["input"] == 0.25


def test_validate_names_the_task_and_the_field(repo):
    repo.write_tasks(task(1, complexity=11), task(2, status="soon"), {"title": "No id"})
    said = repo.taskgraph("validate", code=1).stdout
    assert all(text in said for text in ("Task 1: complexity", '"soon"', "Entry 3"))


@pytest.mark.parametrize(
    ("typed", "micros"), [("10", 10**7), ("2.50", 25 * 10**5), ("$.5", 500_000)]
)
def test_amounts_as_people_type_them(typed, micros):
    assert parse_amount(typed, "--max-cost") == micros


@pytest.mark.parametrize("typed", ["nan", "inf", "-1", "0", "2,50", "1e3", ""])
def test_other_amounts_are_refused_by_name(typed):
    with pytest.raises(UsageError, match=f'--max-cost cannot be "{typed}"'):
        parse_amount(typed, "--max-cost")


NAMES = "id title status dependencies subtasks spend usd metadata mergeClashes field receipts uid"
KEYS = st.sampled_from([*NAMES.split(), "details", "complexity", "priority", "ours", "parentId"])
SCALARS = st.one_of(
    st.sampled_from([None, True, "1", "1.1", "²", "done", "spend", "dependencies", 1.1, 1e300]),
    st.integers(-1, 3),
    st.text(max_size=3),
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
ENTRIES = st.builds(
    lambda id, rest: {"id": id, **rest},
    st.integers(1, 3),
    st.dictionaries(KEYS, VALUES, max_size=5),
)
FILES = st.lists(ENTRIES | VALUES, max_size=4).map(lambda tasks: tasks_text(*tasks).encode())


@given(VALUES, VALUES, st.sampled_from([None, 0, 2, "\t"]))
def test_a_rewritten_file_holds_the_new_value(old, new, indent):
    data = json.dumps(old, indent=indent).encode()
    text = JsonText(data, "file")
    assert text.render(text.value) == data
    assert json.loads(text.render(new)) == new


@given(st.integers(0, len(CLEAN)), st.integers(0, 3), st.text('{}[]",:\\ 1e-\n', max_size=3))
def test_the_reader_agrees_with_the_standard_one_on_damaged_text(at, cut, noise):
    text = CLEAN[:at] + noise + CLEAN[at + cut :]
    try:
        expected = json.loads(text)
    except ValueError:
        with pytest.raises(TaskgraphError):
            JsonText(text.encode(), "file")
    else:
        assert JsonText(text.encode(), "file", like=JsonText(CLEAN.encode(), "")).value == expected


@given(FILES)
def test_any_shape_of_task_can_be_read_checked_and_edited(data):
    file = TasksFile(data)
    graph = file.graph("master")
    find_problems(file)
    queries.next_task(graph)
    listed = [task_json(each)["id"] for each in graph.tasks]
    for each in [*graph.walk()]:
        edits.set_status(each, "done")
        edits.add_note(each, "Seen")
    with suppress(TaskgraphError):
        listed.append(edits.add_task(graph, {"title": "New"}).id)
    assert [each.id for each in TasksFile(file.render()).graph("master").tasks] == listed


@given(FILES, FILES, FILES)
@example(b"", *(tasks_text(task(1, subtasks=odd)).encode() for odd in ([], "none")))
@example(b"", *(tasks_text(task(1, subtasks=[task(1, parentId=n)])).encode() for n in (1, 7)))
def test_any_shapes_of_task_merge_into_a_readable_file(base, ours, theirs):
    assert TasksFile(merge_versions(base, ours, theirs, Rules())[0]).tags == ["master"]


@given(SCALARS | st.floats(allow_nan=False) | st.text("0123. ²a", max_size=6))
def test_an_id_has_one_spelling(value):
    spelled = ids.canonical(value)
    assert ids.canonical(spelled) == spelled
    assert ids.canonical(ids.spelled_like(1, spelled)) == spelled

"""Laws of the merge, over random histories of edits.

Every task has a `key` that the merge knows nothing of, by which the tests tell who is who.
"""

import json
import random
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.merge.rules import Rules
from taskgraph_git.merge.versions import merge_versions
from taskgraph_git.tasks import edits, queries
from taskgraph_git.tasks.clashes import EXISTENCE, open_records
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.receipts import Spend, add_receipt, receipts_of

from support.repo import tasks_text

KINDS = "add add subtask subtask status priority retitle note depend depend undepend remove spend"
PLAIN = ("title", "status", "priority")
STEP = st.tuples(st.sampled_from(KINDS.split()), st.integers(0, 30), st.integers(0, 30))
HISTORY = st.lists(STEP, max_size=8)
many = settings(max_examples=250)


def words(seed, number=4):
    chance = random.Random(seed)
    return " ".join("".join(chance.choices("abcdefgh", k=5)) for _ in range(number))


def take_step(graph, key, kind, first, second):
    tasks = list(graph.walk())
    new = {"title": words(key), "description": words(key * 2, 8), "key": key}
    if kind == "add" or not tasks:
        added = edits.add_task(graph, new)
    else:
        added, task, other = None, tasks[first % len(tasks)], tasks[second % len(tasks)]
        if kind == "subtask":
            added = edits.add_subtask(task.top, new)
        elif kind == "status":
            edits.set_status(task, ("done", "review", "blocked")[second % 3])
        elif kind == "priority":
            edits.set_field(task, "priority", ("high", "low")[second % 2])
        elif kind == "retitle":
            edits.set_field(task, "title", words(key))
        elif kind == "note":
            edits.add_note(task, f"<{key}>")
        elif kind == "depend":
            edits.add_dependency(task, other)
        elif kind == "undepend" and task.dependencies:
            edits.remove_dependency(task, task.dependencies[0])
        elif kind == "remove":
            edits.remove_tasks(graph, [task])
        elif kind == "spend":
            add_receipt(task, key, Spend(second, 1, 1))
    if added and second % 2:
        del added.edit()["metadata"]  # As an editor or another tool would have written it.


def edited(data, name, history):
    for number, step in enumerate(history):
        file = TasksFile(data)
        with suppress(TaskgraphError):
            take_step(file.graph("master"), f"{name}{number}", *step)
            data = file.render()
    return data


@st.composite
def versions(draw):
    start = [("add", 0, n) for n in range(3)] + draw(HISTORY)
    base = edited(tasks_text().encode(), "base", start)
    return base, edited(base, "ours", draw(HISTORY)), edited(base, "theirs", draw(HISTORY))


def merged(base, ours, theirs):
    return merge_versions(base, ours, theirs, Rules())[0]


def facts(data):
    """Each task by its key, with nothing that depends on numbering."""
    graph = TasksFile(data).graph("master")
    tasks = list(graph.walk())
    assert (
        len({task.id for task in tasks}) == len({task.raw["key"] for task in tasks}) == len(tasks)
    )
    assert not queries.cycles({task.id: task.dependencies for task in tasks})
    return {
        task.raw["key"]: {
            **{field: task.raw.get(field) for field in PLAIN},
            "has subtasks": bool(task.subtasks),
            "parent": task.top.raw["key"],
            "notes": {word for word in task.text("details").split() if word.startswith("<")},
            "receipts": {*receipts_of(task.raw)},
            "links": {graph.get(name).raw["key"] for name in task.dependencies},
            "clashes": {record["field"]: record for record in open_records(task.raw)},
        }
        for task in tasks
    }


@many
@given(versions())
def test_merging_with_an_unchanged_side_gives_the_other(three):
    base, ours, _ = three
    assert merged(base, ours, base) == merged(base, ours, ours) == ours
    assert json.loads(merged(base, base, ours)) == json.loads(ours)


@many
@given(versions())
def test_swapping_sides_gives_the_same_tasks(three):
    base, ours, theirs = three
    one, other = facts(merged(base, ours, theirs)), facts(merged(base, theirs, ours))
    assert one.keys() == other.keys()
    has_cycle = any("dependencies" in t["clashes"] for t in (*one.values(), *other.values()))
    for key, task in one.items():
        assert task["clashes"].keys() == other[key]["clashes"].keys() or has_cycle
        # Each order keeps its own side's value in a clash, and a parent follows its subtasks.
        family = [t for t in one.values() if t["parent"] == key]
        open_fields = {field for member in (task, *family) for field in member["clashes"]}
        for field in task.keys() - {"clashes", *open_fields, *(["links"] * has_cycle)}:
            assert task[field] == other[key][field]


@many
@given(versions())
def test_every_edit_is_in_the_result_or_in_a_clash(three):
    base, ours, theirs, result = map(facts, (*three, merged(*three)))
    for side in (ours, theirs):
        for key in base.keys() - side.keys():
            if key in result:
                holders = (result[key], result[result[key]["parent"]])
                assert any(EXISTENCE in holder["clashes"] for holder in holders)
        for key, task in side.items():
            old = base.get(key, {"notes": set(), "receipts": set(), "links": set()})
            for field in (field for field in PLAIN if task[field] != old.get(field)):
                clash = result[key]["clashes"].get(field, {})
                follows_subtasks = field == "status" and (
                    task["has subtasks"] or result[key]["has subtasks"]
                )
                assert task[field] in (result[key][field], clash.get("theirs")) or follows_subtasks
            for field in ("notes", "receipts", "links"):
                if added := task[field] - old[field]:
                    is_held_back = field == "links" and "dependencies" in result[key]["clashes"]
                    assert added <= result[key][field] or is_held_back


@many
@given(versions())
def test_no_reference_changes_its_meaning(three):
    _, ours, theirs, result = map(facts, (*three, merged(*three)))
    for key, task in result.items():
        meant = [side[key] for side in (ours, theirs) if key in side]
        assert task["links"] <= set().union(*(version["links"] for version in meant))
        assert task["parent"] == meant[0]["parent"]


@many
@given(versions(), HISTORY)
def test_a_second_merge_of_a_branch_reaches_the_same_tasks(three, more):
    base, ours, theirs = three
    first, later = merged(base, ours, theirs), edited(theirs, "later", more)
    before, after, result = facts(theirs), facts(later), facts(merged(theirs, first, later))
    for key, task in after.items():
        if new := task["notes"] - before.get(key, {"notes": set()})["notes"]:
            assert new <= result[key]["notes"]
    assert after.keys() - before.keys() <= result.keys()

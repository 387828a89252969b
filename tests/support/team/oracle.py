"""What a merge must give. It imports nothing from the package.

No title is given twice, so `key_of_title` tells who is who. The merge cannot see that.
"""

import json
from typing import NamedTuple

SINGLE_VALUES = ("title", "status", "priority")

TEMPLATE = "Reported by a customer"


class Unknowable(Exception):
    """Two additions are one task, and have nothing in common but a text that others have too."""


class Facts(NamedTuple):
    id: str
    parent: str | None
    title: str
    status: str
    priority: str | None
    notes: tuple
    receipts: frozenset
    links: frozenset
    has_subtasks: bool
    is_anonymous: bool
    clashes: frozenset
    # Ids of tasks that an open clash says it may be the same as.
    twins: frozenset


def entries(text):
    """Each task and subtask as stored, with its full id and its parent."""
    for entry in json.loads(text)["master"]["tasks"]:
        yield str(entry["id"]), entry, None
        for part in entry.get("subtasks", []):
            yield f"{entry['id']}.{str(part['id']).split('.')[-1]}", part, entry


def read(text, key_of_title):
    """For each key its facts: twice over where an open clash asks whether two tasks are one."""
    rows = list(entries(text))
    key_at = {id: key_of_title[entry["title"]] for id, entry, _ in rows}
    assert len(key_at) == len(rows), "two tasks share an id"
    found = {}
    for id, entry, parent in rows:
        names = [str(name) for name in entry.get("dependencies", [])]
        if parent:
            names = [f"{parent['id']}.{n}" if f"{parent['id']}.{n}" in key_at else n for n in names]
        assert set(names) <= set(key_at), f"{id} waits for a task that is not there"
        marks = entry.get("metadata", {})
        records = marks.get("mergeClashes", [])
        prefix = f"{parent['id']}." if parent else ""
        facts = Facts(
            id=id,
            parent=parent and key_of_title[parent["title"]],
            title=entry["title"],
            status=entry["status"],
            priority=entry.get("priority"),
            notes=tuple(word for word in entry.get("details", "").split() if "@" in word),
            receipts=frozenset(marks.get("receipts", {})),
            links=frozenset(key_at[name] for name in names),
            has_subtasks=bool(entry.get("subtasks")),
            is_anonymous=entry["description"] == TEMPLATE and "uid" not in marks,
            clashes=frozenset(record["field"] for record in records),
            twins=frozenset(
                prefix + record["twin"]["id"] for record in records if "twin" in record
            ),
        )
        found.setdefault(key_at[id], []).append(facts)
    return found


def settled(found):
    """The facts of a file in which no question is open."""
    for key, versions in found.items():
        assert len(versions) == 1, f"{key} is there twice"
        assert not versions[0].clashes, f"{key} has an open clash"
    check_marks(found)
    return {key: versions[0] for key, versions in found.items()}


def check_marks(found):
    """Each note and receipt names the task that it was made on."""
    for key, versions in found.items():
        for task in versions:
            assert len(set(task.notes)) == len(task.notes), f"a note on {key} is doubled"
            for mark in (*task.notes, *task.receipts):
                assert mark.endswith(f"@{key}"), f"{mark} has moved to {key}"


def check_merge(bases, ours, theirs, found, once_had):
    """`once_had` are the keys that a side had and lost since the base."""
    check_marks(found)
    check_nothing_is_buried(ours, theirs, found)
    asked = in_question(found)
    for key in {*ours, *theirs, *found} - asked:
        sides = [side[key] for side in (ours, theirs) if key in side]
        olds = [base[key] for base in bases if key in base]
        if len(found.get(key, [])) > 1:
            is_retitled = len({side.title for side in sides}) == 2
            if is_retitled and not olds and all(side.is_anonymous for side in sides):
                raise Unknowable
            raise AssertionError(f"{key} is there twice")
        if key not in found:
            assert len(sides) == 1 and olds, f"{key} is lost"
            assert is_unchanged(olds, *sides), f"a change to the removed {key} is lost"
        elif len(sides) == 2:
            check_fields(key, olds, *sides, found, asked)
        else:
            assert sides, f"{key} came from nowhere"
            assert len(olds) < len(bases), f"{key} was removed, and is back"
            assert olds or key not in once_had, f"{key} was removed after a squash, and is back"
            check_fields(key, sides, *sides, *sides, found, asked)


def in_question(found):
    """Keys whose existence or identity a person is asked about, with their subtasks."""
    asked = set()
    twins = {id for versions in found.values() for task in versions for id in task.twins}
    for key, versions in found.items():
        if any(task.clashes & {"(removed)", "(identity)"} or task.id in twins for task in versions):
            asked.add(key)
    while more := {k for k, v in found.items() if any(t.parent in asked for t in v)} - asked:
        asked |= more
    return asked


def is_unchanged(olds, new):
    """With several bases, each part may come from any of them."""

    def in_bases(name):
        return [getattr(old, name) for old in olds]

    return all(getattr(new, name) in in_bases(name) for name in SINGLE_VALUES) and all(
        set(getattr(new, name)) <= set().union(*in_bases(name))
        for name in ("notes", "receipts", "links")
    )


def check_fields(key, olds, mine, other, found, asked):
    (result,) = found[key]
    for name in set(SINGLE_VALUES) - result.clashes:
        values = [getattr(side, name) for side in (mine, other)]
        before = {getattr(old, name) for old in olds} or {None}
        news = {value for value in values if value not in before}
        follows = name == "status" and (
            result.has_subtasks or mine.has_subtasks or other.has_subtasks
        )
        is_inherited = name == "priority" and any(task.parent for task in (mine, other, *olds))
        if not (follows or is_inherited):
            assert len(news) < 2, f"{name} of {key} was set twice, and does not clash"
            assert getattr(result, name) in (news or values), f"{name} of {key} is wrong"
    for name, field in (("notes", "details"), ("receipts", None), ("links", "dependencies")):
        if field not in result.clashes:
            tasks = (result, mine, other, *olds)
            check_set(f"{name} of {key}", *(set(getattr(task, name)) - asked for task in tasks))


def check_set(what, result, mine, other, *olds):
    in_any, in_all = set().union(*olds), set.intersection(*olds) if olds else set()
    assert (mine & other) | ((mine | other) - in_any) <= result, f"some {what} are lost"
    assert result <= mine | other, f"some {what} are invented"
    assert not result & (in_all - (mine & other)), f"removed {what} are back"


def check_nothing_is_buried(ours, theirs, found):
    """An open subtask is under a finished task only if someone left it so."""
    for key, (task, *_) in found.items():
        parent_id = task.id.partition(".")[0]
        parent = next((each for each in found.get(task.parent, ()) if each.id == parent_id), None)
        if parent and parent.status == "done" and task.status != "done" and not parent.clashes:
            seen = [side for side in (ours, theirs) if key in side and side[key].status != "done"]
            was_so = any(side[side[key].parent or key].status == "done" for side in seen)
            assert was_so or task.clashes, f"{key} is buried"


def check_published_ids(before, after):
    for key in before.keys() & after.keys():
        if before[key].parent == after[key].parent:
            assert before[key].id == after[key].id, f"the published {key} has another id"

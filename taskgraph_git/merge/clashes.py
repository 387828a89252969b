"""Clashes as values, so that they merge again like any other, and as records in the file."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from taskgraph_git.merge.members import identity, merge_members
from taskgraph_git.tasks.clashes import (
    EXISTENCE,
    open_on,
    open_records,
    path_of,
    records_of,
    store_records,
)
from taskgraph_git.tasks.jsontext import Json, same

MISSING: Any = type("Missing", (), {"__repr__": lambda _: "MISSING"})()


class Rival(NamedTuple):
    base: Any
    theirs: Any


class Contested:
    """Our value, and the incoming values that clash with it."""

    def __init__(self, value: Any, rivals: list[Rival]) -> None:
        self.value = value
        self.rivals = rivals

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Contested) and same(self._sides(), other._sides())

    def _sides(self) -> list[Any]:
        return [self.value, *(rival.theirs for rival in self.rivals)]


def with_contests(holder: Mapping[str, Any], besides: tuple[str, ...] = ()) -> Json:
    """A copy in which each open clash stands in place of its value, and no records are left."""
    copy = dict(holder)
    store_records(copy, [])
    for record in open_records(holder):
        if record["field"] in besides:
            continue
        *parents, last = path_of(record)
        inner = copy
        for key in parents:
            inner[key] = dict(inner[key]) if isinstance(inner.get(key), dict) else {}
            inner = inner[key]
        value, rivals = _parts(inner.get(last, MISSING))
        rival = Rival(record.get("base", MISSING), record.get("theirs", MISSING))
        inner[last] = Contested(value, [*rivals, rival])
    return copy


def with_records(merged: Json) -> tuple[Json, list[Json]]:
    """The reverse: plain JSON with our values, and the records of its clashes."""
    return _lift(merged, ())


def record_of(field: str, base: Any, ours: Any, theirs: Any, **more: Any) -> Json:
    sides = {"base": base, "ours": ours, "theirs": theirs}
    return {"field": field, **{k: v for k, v in sides.items() if v is not MISSING}, **more}


def existence_record(*, removed_by_us: bool) -> Json:
    if removed_by_us:
        return record_of(EXISTENCE, "present", "removed", "kept")
    return record_of(EXISTENCE, "present", "kept", "removed")


def surviving_records(
    field: str, base: Mapping[str, Any], ours: Mapping[str, Any], theirs: Mapping[str, Any]
) -> list[Json]:
    """The open clashes on `field` that neither side has settled."""
    if not (records_of(ours) or records_of(theirs)):
        return []
    old, mine, other = (open_on(field, side) for side in (base, ours, theirs))
    return merge_members(old, mine, other, lambda record: identity({**record, "ours": None}))


def new_records(records: list[Json], *sides: Mapping[str, Any]) -> list[Json]:
    """Those that no side already had open."""

    def key(record: Json) -> str:
        return identity([record["field"], record.get("base"), record.get("theirs")])

    known = {key(record) for side in sides for record in open_records(side)} if records else ()
    return [record for record in records if key(record) not in known]


def _lift(value: Json, path: tuple[str, ...]) -> tuple[Json, list[Json]]:
    plain: Json = {}
    records: list[Json] = []
    for key, item in value.items():
        here = (*path, key)
        item, rivals = _parts(item)
        if isinstance(item, dict):
            lifted, inner = _lift(item, here)
            item = lifted if inner else item
            records += inner
        more = {"path": list(here)} if path else {}
        records += [
            record_of(".".join(here), _plain(rival.base), item, _plain(rival.theirs), **more)
            for rival in rivals
        ]
        if item is not MISSING:
            plain[key] = item
    return plain, records


def _plain(value: Any) -> Any:
    return _lift(value, ())[0] if isinstance(value, dict) else value


def _parts(value: Any) -> tuple[Any, list[Rival]]:
    return (value.value, value.rivals) if isinstance(value, Contested) else (value, [])


def contest(base: Any, ours: Any, theirs: Any) -> Any:
    (base_value, settled), (our_value, ours_open), (their_value, theirs_open) = map(
        _parts, (base, ours, theirs)
    )
    new = Rival(settled[0].base if settled else base_value, their_value)
    rivals: list[Rival] = []
    for rival in (*ours_open, new, *theirs_open):
        if not any(same(rival.theirs, seen) for seen in (our_value, *(r.theirs for r in rivals))):
            rivals.append(rival)
    return Contested(our_value, rivals) if rivals else our_value

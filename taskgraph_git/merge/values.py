"""Three-way merge of JSON values. A clash is a value too, so it merges again like any other."""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from taskgraph_git.merge.sequences import merge_sequence, merge_text
from taskgraph_git.tasks import ids
from taskgraph_git.tasks.clashes import open_records, path_of, store_records
from taskgraph_git.tasks.fields import equivalent
from taskgraph_git.tasks.jsontext import Json, same
from taskgraph_git.tasks.marks import FORMERLY, REMOVED

MISSING: Any = type("Missing", (), {"__repr__": lambda _: "MISSING"})()
Path = tuple[str, ...]

_TIME_KEY = r"(?i)(last|created|updated|modified|generated|completed|started|timestamp)"
# Seconds since 1970, in 2001. A smaller number under such a key is a count or an id.
_EARLIEST_MOMENT = 10**9
_RISING_KEYS = ("highestId", "nextId", "lastId")
_COUNT_KEYS = ("taskCount", "totalTasks", "completedCount")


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


def trivial(base: Any, ours: Any, theirs: Any, equal: Callable[[Any, Any], bool] = same) -> Any:
    """The three-way rule: a change on one side wins. `NotImplemented` when both changed."""
    if equal(base, theirs) or equal(ours, theirs):
        return ours
    return theirs if equal(base, ours) else NotImplemented


class ValueMerge:
    """Merges the fields of one task, tag or file.

    With `has_base` false both sides added it, so there is no telling who changed what.
    """

    def __init__(self, *, is_task: bool, has_base: bool = True) -> None:
        self.is_task = is_task
        self.has_base = has_base

    def objects(self, base: Json, ours: Json, theirs: Json, path: Path = ()) -> Json:
        merged = {
            key: self.values(
                base.get(key, MISSING),
                ours.get(key, MISSING),
                theirs.get(key, MISSING),
                (*path, key),
            )
            for key in {**ours, **theirs}
        }
        return {key: value for key, value in merged.items() if value is not MISSING}

    def values(self, base: Any, ours: Any, theirs: Any, path: Path) -> Any:
        if (merged := trivial(base, ours, theirs)) is not NotImplemented:
            return merged
        if any(isinstance(side, Contested) for side in (base, ours, theirs)):
            return _contest(base, ours, theirs)
        field = path[0] if self.is_task and len(path) == 1 else ""
        merged = self._respelled(base, ours, theirs, field)
        if merged is NotImplemented:
            merged = self._bookkeeping(ours, theirs, path)
        if merged is NotImplemented:
            merged = self._by_parts(base, ours, theirs, path)
        return _contest(base, ours, theirs) if merged is NotImplemented else merged

    def _respelled(self, base: Any, ours: Any, theirs: Any, field: str) -> Any:
        def equal(a: Any, b: Any) -> bool:
            return equivalent(field, None if a is MISSING else a, None if b is MISSING else b)

        if not field:
            return NotImplemented
        if base is MISSING and not self.has_base:
            return ours if equal(ours, theirs) else NotImplemented
        return trivial(base, ours, theirs, equal)

    def _bookkeeping(self, ours: Any, theirs: Any, path: Path) -> Any:
        key = path[-1]
        present = [side for side in (ours, theirs) if side is not MISSING]
        if any(isinstance(side, dict | list) for side in present):
            return NotImplemented
        of_list = not self.is_task and path[:-1] in ((), ("meta",), ("metadata",))
        if key in _COUNT_KEYS and of_list:
            return present[0]  # Recounted once the tasks are merged.
        if key in _RISING_KEYS or (key == "version" and of_list):
            return max(present, key=lambda side: ids.sort_key(ids.canonical(side)))
        if re.match(_TIME_KEY, key) and None not in (times := [*map(_moment, present)]):
            choose = min if key.lower().startswith("created") else max
            return present[times.index(choose(time or 0 for time in times))]
        return NotImplemented

    def _by_parts(self, base: Any, ours: Any, theirs: Any, path: Path) -> Any:
        if path == ("metadata",):
            ours, theirs = ({} if side in (MISSING, None) else side for side in (ours, theirs))
        kind: Any = type(ours)
        if kind not in (dict, list, str) or type(theirs) is not kind:
            return NotImplemented
        if base is MISSING or base is None:
            if not (self.has_base or kind is dict or path[-1] in (FORMERLY, REMOVED)):
                return NotImplemented
            base = kind()
        if type(base) is not kind:
            return NotImplemented
        if kind is dict:
            return self.objects(base, ours, theirs, path)
        if kind is list:
            return self._lists(base, ours, theirs, path)
        text = merge_text(base, ours, theirs, is_log=path == ("details",))
        return NotImplemented if text is None else text

    def _lists(self, base: list[Any], ours: list[Any], theirs: list[Any], path: Path) -> Any:
        sides = (base, ours, theirs)
        if not any(isinstance(item, dict | list) for side in sides for item in side):
            return merge_members(base, ours, theirs, identity)
        keyed = [{_id_in(item): item for item in side} for side in sides]
        if not all(
            "" not in k and len(k) == len(side) for k, side in zip(keyed, sides, strict=True)
        ):
            items = {identity(item): item for side in sides for item in side}
            order = merge_sequence(*([*map(identity, side)] for side in sides), is_log=True)
            if order is not None:
                return [items[key] for key in order]
            if not len(base) == len(ours) == len(theirs):
                return NotImplemented
            keyed = [{str(index): item for index, item in enumerate(side)} for side in sides]
        merged = self.objects(keyed[0], keyed[1], keyed[2], path)
        # A position in a list is no lasting address for a clash, so the whole list clashes.
        return NotImplemented if any(_lift(merged, ())[1]) else [*merged.values()]


def identity(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def merge_members(
    base: list[Any], ours: list[Any], theirs: list[Any], key: Callable[[Any], Any]
) -> list[Any]:
    """Both sides' additions and removals, ours first."""
    if not (ours or theirs):
        return []
    in_base, in_ours, in_theirs = (Counter(map(key, side)) for side in (base, ours, theirs))
    wanted: Counter[Any] = Counter()
    for name in {**in_ours, **in_theirs}:
        counts = (in_base[name], in_ours[name], in_theirs[name])
        number = trivial(*counts)
        wanted[name] = max(counts[1:]) if number is NotImplemented else number
    merged = []
    for item in (*ours, *theirs):
        if wanted[key(item)] > 0:
            wanted[key(item)] -= 1
            merged.append(item)
    return merged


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


def new_records(records: list[Json], *sides: Mapping[str, Any]) -> list[Json]:
    """Those that no side already had open."""

    def key(record: Json) -> str:
        return identity([record["field"], record.get("base"), record.get("theirs")])

    known = {key(record) for side in sides for record in open_records(side)} if records else ()
    return [record for record in records if key(record) not in known]


def _lift(value: Json, path: Path) -> tuple[Json, list[Json]]:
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


def _contest(base: Any, ours: Any, theirs: Any) -> Any:
    (base_value, settled), (our_value, ours_open), (their_value, theirs_open) = map(
        _parts, (base, ours, theirs)
    )
    new = Rival(settled[0].base if settled else base_value, their_value)
    rivals: list[Rival] = []
    for rival in (*ours_open, new, *theirs_open):
        if not any(same(rival.theirs, seen) for seen in (our_value, *(r.theirs for r in rivals))):
            rivals.append(rival)
    return Contested(our_value, rivals) if rivals else our_value


def _id_in(item: Any) -> str:
    return ids.canonical(item.get("id")) if isinstance(item, dict) else ""


def _moment(value: Any) -> float | None:
    from datetime import UTC, datetime

    if type(value) is int:
        return value if value >= _EARLIEST_MOMENT else None
    try:
        moment = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def is_timestamp(key: str, value: Any) -> bool:
    return bool(re.match(_TIME_KEY, key)) and _moment(value) is not None

"""Three-way merge of JSON values."""

import re
from typing import Any
lazy from datetime import UTC, datetime

from taskgraph_git.merge.clashes import MISSING, Contested, contest, with_records
from taskgraph_git.merge.members import identity, merge_members, trivial
from taskgraph_git.merge.sequences import merge_sequence, merge_text
from taskgraph_git.tasks import ids, marks
from taskgraph_git.tasks.fields import equivalent
from taskgraph_git.tasks.jsontext import Json
lazy from taskgraph_git.merge.details import merge_details

Path = tuple[str, ...]

_TIME_KEY = r"(?i)(last|created|updated|modified|generated|completed|started|timestamp)"
# Seconds since 1970, in 2001. A smaller number under such a key is a count or an id.
_EARLIEST_MOMENT = 10**9
_RISING_KEYS = (marks.HIGHEST_ID, marks.HIGHEST_TASK_ID, "nextId", "lastId")
_COUNT_KEYS = ("taskCount", "totalTasks", "completedCount")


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
            return contest(base, ours, theirs)
        field = path[0] if self.is_task and len(path) == 1 else ""
        merged = self._respelled(base, ours, theirs, field)
        if merged is NotImplemented:
            merged = self._bookkeeping(ours, theirs, path)
        if merged is NotImplemented and path == ("details",) and _are_texts(base, ours, theirs):
            merged = self._details(base, ours, theirs)
        elif merged is NotImplemented:
            merged = self._by_parts(base, ours, theirs, path)
        return contest(base, ours, theirs) if merged is NotImplemented else merged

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
            if not (self.has_base or kind is dict or path[-1] == marks.FORMERLY):
                return NotImplemented
            base = kind()
        if type(base) is not kind:
            return NotImplemented
        if kind is dict:
            return self.objects(base, ours, theirs, path)
        if kind is list:
            return self._lists(base, ours, theirs, path)
        text = merge_text(base, ours, theirs, is_log=False)
        return NotImplemented if text is None else text

    def _details(self, *versions: Any) -> Any:
        base, ours, theirs = (text if isinstance(text, str) else "" for text in versions)
        text = merge_details(base if self.has_base else None, ours, theirs)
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
        return NotImplemented if with_records(merged)[1] else [*merged.values()]


def _are_texts(*values: Any) -> bool:
    return all(isinstance(value, str) or value in (MISSING, None) for value in values)


def _id_in(item: Any) -> str:
    return ids.canonical(item.get("id")) if isinstance(item, dict) else ""


def _moment(value: Any) -> float | None:
    if type(value) is int:
        return value if value >= _EARLIEST_MOMENT else None
    try:
        moment = datetime.fromisoformat(value)
    except TypeError, ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def is_timestamp(key: str, value: Any) -> bool:
    return bool(re.match(_TIME_KEY, key)) and _moment(value) is not None

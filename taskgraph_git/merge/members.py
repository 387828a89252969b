"""The three-way rule, for one value and for the members of a list."""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any

from taskgraph_git.tasks.jsontext import same


def trivial(base: Any, ours: Any, theirs: Any, equal: Callable[[Any, Any], bool] = same) -> Any:
    """The three-way rule: a change on one side wins. `NotImplemented` when both changed."""
    if equal(base, theirs) or equal(ours, theirs):
        return ours
    return theirs if equal(base, ours) else NotImplemented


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


def interleave(leading: list[Any], other: list[Any]) -> list[Any]:
    """`leading`, with each further item of `other` before the one that follows it there."""
    placed = set(leading)
    before: dict[Any, list[Any]] = {}
    pending = []
    for item in other:
        if item not in placed:
            pending.append(item)
        elif pending:
            before[item], pending = pending, []
    return [item for anchor in leading for item in (*before.get(anchor, ()), anchor)] + pending

"""Tasks that differ only in layout or id type. Task Master restyles a whole file at once."""

from collections.abc import Mapping
from typing import Any

from taskgraph_git.tasks import ids
from taskgraph_git.tasks.graph import Graph
from taskgraph_git.tasks.jsontext import Json, same


def sharing_with(ours: Graph, tag: Json) -> Json:
    """`tag`, with our own object for each such task, so that the merge need not look into it."""
    shared = {id(task.raw) for task in ours.tasks}

    def ours_if_alike(raw: Any) -> Any:
        if id(raw) in shared or not isinstance(raw, dict):
            return raw
        mine = ours.find(ids.canonical(raw.get("id")))
        if mine is None or id(mine.raw) not in unused or not _alike(mine.raw, raw):
            return raw
        unused.remove(id(mine.raw))
        return mine.raw

    unused = shared - {*map(id, tag["tasks"])}
    return tag | {"tasks": [*map(ours_if_alike, tag["tasks"])]}


def _alike(a: Mapping[str, Any], b: Mapping[str, Any]) -> bool:
    if a.keys() != b.keys():
        return False
    for key, value in a.items():
        other = b[key]
        if key == "id":
            value, other = ids.canonical(value) or value, ids.canonical(other) or other
        elif key == "dependencies" and type(value) is type(other) is list:
            value, other = ([ids.canonical(v) or v for v in side] for side in (value, other))
        elif key == "subtasks" and type(value) is type(other) is list and len(value) == len(other):
            pairs = zip(value, other, strict=True)
            if all(type(x) is type(y) is dict and _alike(x, y) for x, y in pairs):
                continue
            return False
        if value != other or not (type(value) is str or same(value, other)):
            return False
    return True

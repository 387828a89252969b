"""Three-way merge of whole tasks files."""

from typing import Any, NamedTuple

from taskgraph_git.merge.clashes import (
    existence_record,
    new_records,
    surviving_records,
    with_contests,
    with_records,
)
from taskgraph_git.merge.outside import NOTHING_OUTSIDE, Outside
from taskgraph_git.merge.respelling import sharing_with
from taskgraph_git.merge.rules import Rules
from taskgraph_git.merge.tasks import merge_tasks
from taskgraph_git.merge.values import ValueMerge
from taskgraph_git.tasks.clashes import (
    EXISTENCE,
    Clash,
    clashes_of,
    open_records,
    store_records,
)
from taskgraph_git.tasks.file import DEFAULT_TAG, holds_tasks, is_bare, recount
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.jsontext import Json, same


class Merged(NamedTuple):
    value: Json
    # Clashes that this merge found. Those that a side brought along stay in the file too.
    clashes: list[Clash]
    news: list[tuple[Task, str]]


def merge_files(
    base: Json, ours: Json, theirs: Json, rules: Rules, outside: Outside = NOTHING_OUTSIDE
) -> Merged:
    """Merge parsed tasks files. No input is changed; the result shares parts with them."""
    versions = (base, ours, theirs)
    root_keys = {key for root in versions if not is_bare(root) for key in root}
    old, mine, other = (_tagged(root, root_keys) for root in versions)
    tags = [key for key in {**mine, **other} if _is_tag(key, old, mine, other)]
    rest = [
        {key: None if key in tags else value for key, value in root.items()}
        for root in (old, mine, other)
    ]
    root, records = _merge_fields(*rest)
    merged = Merged(root, [], [])
    merged.clashes.extend(Clash(None, None, r) for r in new_records(records, mine, other))
    for tag in tags:
        sides = (old.get(tag), mine.get(tag), other.get(tag))
        if tag in mine and tag in other:
            root[tag] = _merge_tag(tag, sides, rules, outside, merged)
        elif kept := _one_sided_tag(tag, *sides, merged):
            root[tag] = kept
        else:
            del root[tag]
    store_records(root, records)
    stays_bare = is_bare(ours) and (is_bare(theirs) or (bool(base) and not is_bare(base)))
    if stays_bare and DEFAULT_TAG in root:
        flat = {**root.pop(DEFAULT_TAG), **root}
        return merged._replace(value={key: flat[key] for key in {**ours, **flat} if key in flat})
    return merged


def _tagged(root: Json, root_keys: set[str]) -> Json:
    """A bare file as a tagged one. Keys stay at the top if another version has them there."""
    if not is_bare(root):
        return root
    top = {k: v for k, v in root.items() if holds_tasks(v) or (k in root_keys and k != "tasks")}
    return {DEFAULT_TAG: {k: v for k, v in root.items() if k not in top}, **top}


def _is_tag(key: str, *roots: Json) -> bool:
    return all(holds_tasks(root[key]) for root in roots if key in root)


def _merge_fields(base: Json, ours: Json, theirs: Json) -> tuple[Json, list[Json]]:
    old, mine, other = (with_contests(side, besides=(EXISTENCE,)) for side in (base, ours, theirs))
    return with_records(ValueMerge(is_task=False).objects(old, mine, other))


def _merge_tag(
    tag: str, sides: tuple[Any, ...], rules: Rules, outside: Outside, merged: Merged
) -> Json:
    base, ours, theirs = sides
    base = base or {"tasks": []}
    mine = Graph(tag, ours)
    old, other = (Graph(tag, sharing_with(mine, raw)) for raw in (base, theirs))
    tasks, clashing, news = merge_tasks(old, mine, other, rules, outside)
    result, records = _merge_fields(*(raw | {"tasks": None} for raw in (base, ours, theirs)))
    result["tasks"] = tasks
    recount(result)
    records += surviving_records(EXISTENCE, base, ours, theirs)
    store_records(result, records)
    merged.clashes.extend(Clash(tag, None, record) for record in new_records(records, ours, theirs))
    if new_ids := {*map(id, clashing)}:
        for task in Graph(tag, result).tasks:
            merged.clashes.extend(
                clash for clash in clashes_of(task) if id(clash.record) in new_ids
            )
    merged.news.extend(news)
    return result


def _one_sided_tag(tag: str, base: Any, ours: Any, theirs: Any, merged: Merged) -> Json | None:
    kept: Json = ours or theirs
    if base is None:
        return kept
    # Merged with an empty list, only the tasks that really changed remain.
    old, side, empty = Graph(tag, base), Graph(tag, kept), Graph(tag, {"tasks": []})
    if same(base, kept) or not merge_tasks(old, side, empty, Rules()).tasks:
        return None
    record = existence_record(removed_by_us=ours is None)
    kept = dict(kept)
    store_records(kept, [*(r for r in open_records(kept) if r["field"] != EXISTENCE), record])
    merged.clashes.append(Clash(tag, None, record))
    return kept

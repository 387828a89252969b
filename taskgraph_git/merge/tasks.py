"""Three-way merge of one tag's tasks."""

from collections.abc import Mapping
from typing import Any

from taskgraph_git.merge.lineage import Lineage, assign_ids, trace
from taskgraph_git.merge.references import References
from taskgraph_git.merge.spend import fill_spend, surviving_records
from taskgraph_git.merge.values import (
    ValueMerge,
    identity,
    is_timestamp,
    merge_members,
    new_records,
    record_of,
    with_contests,
    with_records,
)
from taskgraph_git.tasks import fields, ids, marks, receipts
from taskgraph_git.tasks.clashes import EXISTENCE, open_records, store_records
from taskgraph_git.tasks.edits import highest_number
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.jsontext import Json, same

# These have rules of their own; every other field merges as plain JSON.
_OWN_RULES = ("id", "dependencies", "spend")
_PARENT_FIELDS = ("parentTaskId", "parentId", "parentTask")
_FILLED_IN_LATER = object()


class TaskMerge:
    def __init__(self, base: Graph, ours: Graph, theirs: Graph, *, exact_spend: bool) -> None:
        self._graphs = (base, ours, theirs)
        self._exact_spend = exact_spend
        self._lineages = trace(base.tasks, ours.tasks, theirs.tasks, None)
        self._references = References(self._lineages, numeric_ids=_has_numeric_ids(ours, theirs))
        self.renumbered: list[Lineage] = []
        self.clashed: set[int] = set()  # The id() of each clash record that this merge made.

    def run(self) -> list[Any]:
        """The merged `tasks` list."""
        changed = self._decide_what_stays()
        for each in changed:
            self._references.keep_links_to_survivors(each)
        holders = [graph.raw for graph in self._graphs]
        dangling = {name for each in changed for name in each.references if isinstance(name, str)}
        assign_ids(self._lineages, _highest_mark(holders), dangling)
        for each in changed:
            if each.children:
                versions = [task.raw for task in each.versions if task]
                assign_ids(each.children, _highest_mark(versions), self._references.bare_ids(each))
        self._references.break_new_cycles(changed)
        strays = (_strays(graph.raw["tasks"], graph.tasks) for graph in self._graphs)
        return self._build_list(self._lineages, *strays)

    def _decide_what_stays(self) -> list[Lineage]:
        """Keep what one side removed if the other changed it, or if anything kept needs it."""
        changed: list[Lineage] = []
        pending = [each for each in self._lineages if not each.untouched and self._stays(each)]
        while pending:
            each = pending.pop()
            changed.append(each)
            self._references.merge(each)
            if each.parent is None:
                pending += [
                    child for child in self._references.children(each) if self._stays(child)
                ]
            for target in each.references:
                if isinstance(target, Lineage):
                    for needed in (target.parent, target):
                        if needed and not needed.kept and (needed.ours or needed.theirs):
                            needed.kept = True
                            pending.append(needed)
        return list(dict.fromkeys(changed))

    def _stays(self, each: Lineage) -> bool:
        if not each.kept and each.removed_on_one_side:
            each.kept = self._was_changed(each)
        return each.kept

    def _was_changed(self, each: Lineage) -> bool:
        """Whether the side that still has it changed more than its spelling or its number."""
        base, side = each.base, each.ours or each.theirs
        if base is None or side is None:
            return True
        if base.raw is side.raw:
            return False
        if EXISTENCE in _clashing(base.raw) - _clashing(side.raw):
            return True  # Someone chose to keep it.
        old, new = _plain_fields(base), _plain_fields(side)
        for key in (old.keys() | new.keys()) - {*_PARENT_FIELDS}:
            before, after = old.get(key), new.get(key)
            if _FILLED_IN_LATER in (before, after):
                continue
            if key == "metadata":
                before, after = (
                    {**fields.metadata_of(raw), marks.FORMERLY: 0} for raw in (old, new)
                )
            if not (fields.equivalent(key, before, after) or is_timestamp(key, after)):
                return True
        if receipts.account_of(base.raw) != receipts.account_of(side.raw):
            return True
        if self._references.differ(base, side):
            return True
        if each.parent:
            return False
        subtasks = trace(base.subtasks, side.subtasks, [], each)
        strays = [_strays(_subtask_entries(task), task.subtasks) for task in (base, side)]
        return not same(*strays) or any(map(self._was_changed, subtasks))

    def _build_list(self, lineages: list[Lineage], *strays: list[Any]) -> list[Any]:
        tasks = [
            each.latest.raw if each.untouched else self._build(each)
            for each in lineages
            if each.kept
        ]
        base, ours, theirs = strays
        return [*tasks, *merge_members(base, ours, theirs, identity)]

    def _build(self, each: Lineage) -> Mapping[str, Any]:
        base, ours, theirs = each.base, each.ours or each.base, each.theirs or each.base
        sides = [task.raw if task else {} for task in (base, ours, theirs)]
        if ours and theirs:
            old, mine, other = _plain_fields(base), _plain_fields(ours), _plain_fields(theirs)
            if (
                ours.uid
                and theirs.uid
                and ours.uid != theirs.uid
                and not (base and base.uid == ours.uid)
            ):
                other["metadata"] = other["metadata"] | {"uid": ours.uid}
                marks.remember(other, theirs.uid)
            merger = ValueMerge(is_task=True, has_base=base is not None)
            merged, records = with_records(merger.objects(old, mine, other))
        else:
            merged, records = with_records(_plain_fields(each.latest))
        # A subtask's place says who its parent is, so a field that repeats it is no clash.
        records = [r for r in records if not (each.parent and r["field"] in _PARENT_FIELDS)]
        self._fill_id(each, merged)
        records += self._references.fill(each, merged)
        self._fill_subtasks(each, merged)
        if status := _status_from_subtasks(each, merged):
            merged["status"] = status
            records = [record for record in records if record["field"] != "status"]
        records += fill_spend(merged, *sides, exact=self._exact_spend)
        records += _existence_records(each, sides)
        merged = {key: value for key, value in merged.items() if value is not _FILLED_IN_LATER}
        store_records(merged, records)
        if news := new_records(records, *(task.raw for task in (each.ours, each.theirs) if task)):
            self.clashed.update(map(id, news))
            return merged
        return each.latest.raw if same(merged, each.latest.raw) else merged

    def _fill_id(self, each: Lineage, merged: Json) -> None:
        latest = each.latest
        if "id" in latest.raw:
            merged["id"] = self._references.stored_id(each)
        for key in _PARENT_FIELDS:
            if each.parent and merged.get(key) is _FILLED_IN_LATER:
                stored = next(t.raw[key] for t in (each.ours, each.theirs) if t and key in t.raw)
                merged[key] = ids.spelled_like(stored, each.parent.id)
        if not any(task and task.own_id == each.own_id for task in (each.ours, each.theirs)):
            self.renumbered.append(each)
            if not latest.uid:
                marks.remember(merged, marks.fingerprint(latest.raw))

    def _fill_subtasks(self, each: Lineage, merged: Json) -> None:
        if each.parent:
            return
        versions = (each.base, each.ours or each.base, each.theirs or each.base)
        strays = (
            _strays(_subtask_entries(task), task.subtasks if task else []) for task in versions
        )
        subtasks = self._build_list(each.children or [], *strays)
        if subtasks or merged.get("subtasks") is _FILLED_IN_LATER:
            stored = each.latest.raw.get("subtasks", [])
            is_as_stored = same(subtasks, _subtask_entries(each.latest))
            merged["subtasks"] = stored if is_as_stored else subtasks


def _plain_fields(task: Task | None) -> Json:
    """The task with its open clashes in place, and with gaps for what has its own rules."""
    if task is None:
        return {}
    plain = with_contests(task.raw, besides=(*_OWN_RULES, EXISTENCE))
    gaps = [key for key in _OWN_RULES if key in plain]
    if task.parent is None and "subtasks" in plain:
        gaps.append("subtasks")
    plain.update(dict.fromkeys(gaps, _FILLED_IN_LATER))
    for key in _PARENT_FIELDS if task.parent else ():
        if ids.canonical(plain.get(key)) == task.top.id:
            plain[key] = _FILLED_IN_LATER
    if metadata := fields.metadata_of(plain):
        plain["metadata"] = {k: v for k, v in metadata.items() if k not in receipts.PARTS}
    return plain


def _status_from_subtasks(each: Lineage, merged: Json) -> str | None:
    """Where each side's status only followed from its own changes to the subtasks."""
    base, ours, theirs = each.versions
    if not (base and ours and theirs and base.subtasks):
        return None
    subtasks = [raw for raw in merged.get("subtasks") or () if isinstance(raw, dict)]
    if "status" in _clashing(ours.raw, theirs.raw, *subtasks):
        return None
    old, mine, other = ([(s.id, s.status) for s in task.subtasks] for task in (base, ours, theirs))
    if old in (mine, other) or any(
        task.status != fields.status_of_parent(subtask.status for subtask in task.subtasks)
        for task in (ours, theirs)
    ):
        return None
    status = fields.status_of_parent(fields.status_of(raw.get("status")) for raw in subtasks)
    return ours.raw.get("status") if status == ours.status else status


def _clashing(*tasks: Mapping[str, Any]) -> set[str]:
    return {record["field"] for task in tasks for record in open_records(task)}


def _existence_records(each: Lineage, sides: list[Mapping[str, Any]]) -> list[Json]:
    if each.removed_on_one_side:
        return [existence_record(removed_by_us=each.ours is None)]
    return surviving_records(EXISTENCE, *sides)


def existence_record(*, removed_by_us: bool) -> Json:
    ours, theirs = ("removed", "kept") if removed_by_us else ("kept", "removed")
    return record_of(EXISTENCE, "present", ours, theirs)


def _subtask_entries(task: Task | None) -> list[Any]:
    stored = task.raw.get("subtasks") if task else None
    return stored if isinstance(stored, list) else [stored] if stored else []


def _strays(stored: list[Any], tasks: list[Task]) -> list[Any]:
    """Entries of a task list that are not tasks. They are kept all the same."""
    if len(stored) == len(tasks):
        return []
    known = {id(task.raw) for task in tasks}
    return [entry for entry in stored if id(entry) not in known]


def _highest_mark(holders: list[Mapping[str, Any]]) -> int:
    return max(highest_number(fields.metadata_of(holder), ()) for holder in holders)


def _has_numeric_ids(ours: Graph, theirs: Graph) -> bool:
    return any(type(task.raw["id"]) is int for task in (ours.tasks or theirs.tasks)[-1:])

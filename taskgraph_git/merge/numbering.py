"""Pass 3: the id that each task ends up with."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from taskgraph_git.merge.keep import Kept
from taskgraph_git.merge.lineage import Lineage, Target
from taskgraph_git.merge.match import Matches
from taskgraph_git.tasks import fields, ids
from taskgraph_git.tasks.edits import highest_number


class Numbers:
    def __init__(self, own_ids: Mapping[Lineage, str]) -> None:
        self._own_ids = own_ids

    def own_id(self, each: Lineage) -> str:
        return self._own_ids.get(each) or each.latest.own_id

    def id(self, target: Target) -> str:
        if isinstance(target, str):
            return target
        if target.parent:
            return f"{self.own_id(target.parent)}.{self.own_id(target)}"
        return self.own_id(target)

    def is_new(self, each: Lineage) -> bool:
        """Whether neither side knows the task by its final id."""
        return all(task.own_id != self.own_id(each) for task in each.sides)


def number(matches: Matches, kept: Kept) -> Numbers:
    targets = (target for needed in kept.changed.values() for target in needed)
    dangling = {target for target in targets if isinstance(target, str)}
    own_ids = _assign(matches.tasks, kept, [graph.raw for graph in matches.graphs], dangling)
    of_tasks = Numbers(dict(own_ids))
    for parent in kept.changed:
        if children := matches.children(parent):
            holders = [task.raw for task in parent.versions if task]
            own_ids |= _assign(children, kept, holders, _bare_ids(children, kept, of_tasks))
    return Numbers(own_ids)


def _bare_ids(subtasks: list[Lineage], kept: Kept, numbers: Numbers) -> set[str]:
    """Ids of tasks that these name. A new sibling with one would capture the link."""
    return {
        numbers.id(target)
        for subtask in subtasks
        for target in kept.changed.get(subtask, ())
        if isinstance(target, str) or not target.parent
    }


def _assign(
    lineages: list[Lineage], kept: Kept, holders: list[Mapping[str, Any]], reserved: Collection[str]
) -> dict[Lineage, str]:
    """Ours keep their ids, and incoming tasks keep theirs where they are free.

    `reserved` are ids that references already use for something else.
    """
    own_ids: dict[Lineage, str] = {}
    moved: list[Lineage] = []
    incoming: list[Lineage] = []
    for each in lineages:
        if each not in kept:
            continue
        base, ours, theirs = each.versions
        if base and ours and theirs and base.own_id == ours.own_id != theirs.own_id:
            moved.append(each)
        elif ours and not (each.parent and not theirs and ours.own_id in reserved):
            own_ids[each] = ours.own_id
        else:
            incoming.append(each)
    taken = set(own_ids.values())
    homeless = []
    for each in (*moved, *incoming):
        wishes = [task.own_id for task in reversed(each.sides)]
        free = [w for w in wishes if w not in taken and not (each.parent and w in reserved)]
        if free:
            own_ids[each] = free[0]
            taken.add(free[0])
        else:
            homeless.append(each)
    if homeless:
        own_ids |= _new_ids(homeless, _highest_ever(lineages, holders), {*taken, *reserved})
    return own_ids


def _highest_ever(lineages: Iterable[Lineage], holders: list[Mapping[str, Any]]) -> int:
    every_id = {task.own_id for each in lineages for task in each.versions if task}
    marks = (highest_number(fields.metadata_of(holder), ()) for holder in holders)
    return max(highest_number({}, every_id), *marks)


def _new_ids(homeless: list[Lineage], highest: int, taken: set[str]) -> dict[Lineage, str]:
    own_ids = {}
    for each in homeless:
        wanted = own_id = each.latest.own_id
        copy = 1
        while own_id == wanted or own_id in taken:
            if ids.number_of(wanted) is None:
                copy += 1
                own_id = f"{wanted}-{copy}"
            else:
                highest += 1
                own_id = str(ids.numbered_like(wanted, highest))
        taken.add(own_id)
        own_ids[each] = own_id
    return own_ids

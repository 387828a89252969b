"""A task followed through the base and both sides, and the id that it ends up with."""

from collections.abc import Collection, Iterable

from taskgraph_git.merge.identity import match
from taskgraph_git.tasks import ids
from taskgraph_git.tasks.graph import Task


class Lineage:
    __slots__ = ("base", "children", "kept", "ours", "own_id", "parent", "references", "theirs")

    def __init__(
        self, base: Task | None, ours: Task | None, theirs: Task | None, parent: "Lineage | None"
    ) -> None:
        self.base = base
        self.ours = ours
        self.theirs = theirs
        self.parent = parent
        self.kept = base is None or (ours is not None and theirs is not None)
        self.own_id = self.latest.own_id
        self.children: list[Lineage] | None = None
        # What it depends on after the merge. A string is an id that names no task.
        self.references: list[Lineage | str] = []

    @property
    def latest(self) -> Task:
        task = self.ours or self.theirs or self.base
        assert task
        return task

    @property
    def versions(self) -> tuple[Task | None, Task | None, Task | None]:
        return self.base, self.ours, self.theirs

    @property
    def id(self) -> str:
        return f"{self.parent.own_id}.{self.own_id}" if self.parent else self.own_id

    @property
    def untouched(self) -> bool:
        base, ours, theirs = self.base, self.ours, self.theirs
        return bool(base and ours and theirs and base.raw is ours.raw is theirs.raw)

    @property
    def removed_on_one_side(self) -> bool:
        return self.base is not None and (self.ours is None) != (self.theirs is None)


def trace(
    base: list[Task], ours: list[Task], theirs: list[Task], parent: Lineage | None
) -> list[Lineage]:
    """Every task of the three lists, once, in the order that the merged list will have."""
    if not (base or (ours and theirs)):
        added = [Lineage(None, task, None, parent) for task in ours]
        return added + [Lineage(None, None, task, parent) for task in theirs]
    in_ours, in_theirs = match(base, ours), match(base, theirs)
    known = {*in_ours.values(), *in_theirs.values()}
    our_new, their_new = ([task for task in side if task not in known] for side in (ours, theirs))
    added_twice = match(our_new, their_new, additions=True)
    known |= {*added_twice, *added_twice.values()}
    our_rest, their_rest = (
        {task.own_id: task for task in side if task not in known and not task.uid}
        for side in (our_new, their_new)
    )
    lineages = []
    for task in base:
        mine, other = in_ours.get(task), in_theirs.get(task)
        if not (mine or other) and task.own_id in our_rest and task.own_id in their_rest:
            # Both rewrote it past recognition. As one task its texts clash, and a person decides.
            mine, other = our_rest.pop(task.own_id), their_rest.pop(task.own_id)
            known |= {mine, other}
        lineages.append(Lineage(task, mine, other, parent))
    lineages += [Lineage(None, mine, other, parent) for mine, other in added_twice.items()]
    lineages += [Lineage(None, task, None, parent) for task in our_new if task not in known]
    lineages += [Lineage(None, None, task, parent) for task in their_new if task not in known]
    return _in_order(lineages, ours, theirs)


def _in_order(lineages: list[Lineage], ours: list[Task], theirs: list[Task]) -> list[Lineage]:
    of = {task: each for each in lineages for task in (each.ours, each.theirs) if task}
    leading, other = [of[task] for task in ours], [of[task] for task in theirs]
    as_in_base = [each for each in lineages if each.base and each.ours and each.theirs]
    everywhere = set(as_in_base)
    if [each for each in leading if each in everywhere] == as_in_base and (
        [each for each in other if each in everywhere] != as_in_base
    ):
        leading, other = other, leading
    placed = set(leading)
    before: dict[Lineage, list[Lineage]] = {}
    pending: list[Lineage] = []
    for each in other:
        if each not in placed:
            pending.append(each)
        elif pending:
            before[each], pending = pending, []
    ordered = [each for anchor in leading for each in (*before.get(anchor, ()), anchor)]
    return [*ordered, *pending, *(each for each in lineages if not (each.ours or each.theirs))]


def assign_ids(lineages: list[Lineage], highest: int, reserved: Collection[str]) -> None:
    """Ours keep their ids, and incoming tasks keep theirs where they are free.

    `reserved` are ids that references already use for something else.
    """
    taken: set[str] = set()
    moved: list[Lineage] = []
    incoming: list[Lineage] = []
    for each in lineages:
        if not each.kept:
            continue
        base, ours, theirs = each.versions
        if base and ours and theirs and base.own_id == each.own_id != theirs.own_id:
            moved.append(each)
        elif ours and not (each.parent and not theirs and each.own_id in reserved):
            taken.add(each.own_id)
        else:
            incoming.append(each)
    homeless = []
    for each in (*moved, *incoming):
        wishes = [task.own_id for task in (each.theirs, each.ours) if task]
        free = [
            wish for wish in wishes if wish not in taken and not (each.parent and wish in reserved)
        ]
        if free:
            each.own_id = free[0]
            taken.add(each.own_id)
        else:
            homeless.append(each)
    if homeless:
        _renumber(homeless, max(highest, _highest_ever(lineages)), {*taken, *reserved})


def _highest_ever(lineages: Iterable[Lineage]) -> int:
    every_id = {task.own_id for each in lineages for task in each.versions if task}
    return max(ids.number_of(own_id) or 0 for own_id in every_id)


def _renumber(homeless: list[Lineage], number: int, taken: set[str]) -> None:
    for each in homeless:
        wanted = each.own_id
        is_slug = ids.number_of(wanted) is None
        copy = 1
        while each.own_id == wanted or each.own_id in taken:
            copy += 1
            number += not is_slug
            each.own_id = f"{wanted}-{copy}" if is_slug else str(ids.numbered_like(wanted, number))
        taken.add(each.own_id)

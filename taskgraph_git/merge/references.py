"""Dependencies during a merge. They are identities until every task has its final id."""

from itertools import pairwise
from typing import Any

from taskgraph_git.merge.lineage import Lineage, trace
from taskgraph_git.merge.spend import surviving_records
from taskgraph_git.merge.values import MISSING, merge_members, record_of
from taskgraph_git.tasks import ids, queries
from taskgraph_git.tasks.clashes import open_records
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json

Target = Lineage | str
# On a clash record: the link of ours, [task, dependency], that closes a cycle with theirs.
CYCLE_WITH = "cycleWith"


class References:
    def __init__(self, lineages: list[Lineage], *, numeric_ids: bool) -> None:
        self._numeric_ids = numeric_ids
        self._lineage_of = {task: each for each in lineages for task in each.versions if task}
        # Incoming lists that could not be taken, with what to note on their clash.
        self._refused: dict[Lineage, tuple[list[Target], Json]] = {}

    def children(self, parent: Lineage) -> list[Lineage]:
        """Its subtasks, matched on first use: most parents are never looked into."""
        if parent.children is None:
            base, ours, theirs = parent.versions
            if parent.removed_on_one_side:
                # The parent stays or goes whole, so the removal does not count for its subtasks.
                survivors = parent.latest.subtasks
                parent.children = [Lineage(None, *_on_side(parent, t), parent) for t in survivors]
                for each in trace(base.subtasks if base else [], survivors, [], parent):
                    if each.base and each.ours:
                        self._lineage_of[each.base] = parent.children[survivors.index(each.ours)]
            else:
                old, mine, other = (task.subtasks if task else [] for task in (base, ours, theirs))
                parent.children = trace(old, mine, other, parent)
            for each in parent.children:
                self._lineage_of.update((task, each) for task in each.versions if task)
        return parent.children

    def merge(self, each: Lineage) -> None:
        base, ours, theirs = each.versions
        if not (ours and theirs):
            each.references = self._targets(each.latest)
            return
        old, mine, other = self._targets(base), self._targets(ours), self._targets(theirs)
        if base is None and {*mine} != {*other}:
            each.references, self._refused[each] = mine, (other, {})
        else:
            each.references = merge_members(old, mine, other, lambda target: target)

    def keep_links_to_survivors(self, each: Lineage) -> None:
        """A link went with the task that it named. While that removal is disputed, it stays."""
        for side in (each.ours, each.theirs) if each.base else ():
            for target in self._targets(side):
                if _is_disputed(target) and target not in each.references:
                    each.references = [*each.references, target]

    def differ(self, base: Task, side: Task) -> bool:
        """Whether a side changed them by more than dropping links to tasks that it removed."""
        old, new = {*self._targets(base)}, {*self._targets(side)}
        return any(
            isinstance(target, Lineage)
            and any(task and task.graph is side.graph for task in target.versions)
            for target in old ^ new
        )

    def bare_ids(self, parent: Lineage) -> set[str]:
        """Ids of tasks that its subtasks name. A new sibling with one would capture the link."""
        return {
            _name(target)
            for child in parent.children or ()
            for target in child.references
            if not (isinstance(target, Lineage) and target.parent)
        }

    def break_new_cycles(self, changed: list[Lineage]) -> None:
        """Where the sides form a cycle only together, hold back the incoming link."""
        merged = set(changed)

        def links_of(each: Lineage) -> list[Lineage]:
            targets = each.references if each in merged else self._targets(each.latest)
            return [t for t in targets if isinstance(t, Lineage) and t is not each.parent]

        # For each wait, the task whose link it is. A parent waits for its subtasks without one.
        waits: dict[str, dict[str, tuple[Lineage, Lineage] | None]] = {}
        pending = [each for each in changed if self._links_not_in(each.ours, each)]
        if not any(self._links_not_in(each.theirs, each) for each in changed if each.base):
            return
        while pending:
            each = pending.pop()
            if each.id not in waits:
                is_open = not (each.latest.finished or each.latest.top.finished)
                owners = [each.parent, each] if each.parent and is_open else [each]
                links = [(owner, target) for owner in owners for target in links_of(owner)]
                family = self.children(each) if is_open and not each.parent else []
                parts = [child for child in family if child.kept and not child.latest.finished]
                waits[each.id] = {child.id: None for child in parts}
                waits[each.id] |= {link[1].id: link for link in links}
                pending += [*parts, *(target for _, target in links)]
        while found := queries.cycles(waits):
            for cycle in found:
                steps = {
                    s: link for s in pairwise([*cycle, cycle[0]]) if (link := waits[s[0]][s[1]])
                }
                incoming = [s for s, (a, b) in steps.items() if b not in self._targets(a.ours)]
                local = [(a, b) for a, b in steps.values() if b not in self._targets(a.theirs)]
                step = (incoming or [*steps])[0]
                del waits[step[0]][step[1]]
                waiter, target = steps[step]
                if incoming and local and target in waiter.references:
                    note = {CYCLE_WITH: [each.id for each in local[0]]}
                    self._refused.setdefault(waiter, (waiter.references, note))
                    waiter.references = [t for t in waiter.references if t is not target]

    def fill(self, each: Lineage, merged: Json) -> list[Json]:
        """Write its dependencies, under the final ids. Returns their clash records."""
        wanted = each.references
        possible = [t for t in wanted if self._meaning(each, _name(t)) == _name(t)]
        if len(possible) < len(wanted):
            # A sibling now has the id of the task that was meant, and the format cannot say that.
            self._refused.setdefault(each, (wanted, {}))
        stored = each.latest.raw.get("dependencies", MISSING)
        values = ids.dependency_values(None if stored is MISSING else stored)
        meant = [self._meaning(each, value) for value in values]
        if [name for name in dict.fromkeys(meant) if name] != [*map(_name, possible)]:
            merged["dependencies"] = self._spell(each, possible)
        elif stored is not MISSING or "dependencies" in merged:
            merged["dependencies"] = [] if stored is MISSING else stored
        records = self._carried_records(each)
        if each in self._refused:
            incoming, note = self._refused[each]
            old = self._spell(each, self._targets(each.base)) if each.base else MISSING
            records.append(
                record_of("dependencies", old, None, self._spell(each, incoming), **note)
            )
        return [record | {"ours": merged.get("dependencies")} for record in records]

    def stored_id(self, each: Lineage) -> Any:
        """Its final id, in the style of the list that it lands in."""
        stored = each.latest.raw.get("id")
        if each.parent:
            if each.latest.id == each.id:
                return stored
            is_dotted = ids.canonical(stored) != each.latest.own_id
            return ids.spelled_like(stored, each.id if is_dotted else each.own_id)
        if each.ours:
            return ids.spelled_like(stored, each.id)
        return int(each.id) if self._numeric_ids and each.id.isdecimal() else each.id

    def _carried_records(self, each: Lineage) -> list[Json]:
        versions = (each.base, each.ours or each.base, each.theirs or each.base)
        old, mine, other = (task.raw if task else {} for task in versions)
        records = []
        for record in surviving_records("dependencies", old, mine, other):
            owner = next(t for t in versions[1:] if t and record in open_records(t.raw))
            named = [owner.meaning_of(v) for v in ids.dependency_values(record.get("theirs"))]
            record = record | {"theirs": self._spell(each, [self._target(owner, n) for n in named])}
            if isinstance(link := record.get(CYCLE_WITH), list):
                record[CYCLE_WITH] = [_name(self._target(owner, str(name))) for name in link]
            records.append(record)
        return records

    def _targets(self, task: Task | None) -> list[Target]:
        return [self._target(task, name) for name in task.dependencies] if task else []

    def _target(self, task: Task, task_id: str) -> Target:
        found = task.graph.find(task_id)
        if found and found.parent:
            self.children(self._lineage_of[found.parent])
        return self._lineage_of.get(found, task_id) if found else task_id

    def _links_not_in(self, version: Task | None, each: Lineage) -> bool:
        return not {*each.references} <= {*self._targets(version)}

    def _meaning(self, each: Lineage, value: Any) -> str:
        if each.parent is None:
            return ids.canonical(value)
        siblings = each.parent.children or []
        return ids.resolve_reference(
            value, each.parent.id, lambda own: any(s.kept and s.own_id == own for s in siblings)
        )

    def _spell(self, each: Lineage, targets: list[Target]) -> list[Any]:
        written: dict[Target, Any] = {}
        for task in (each.theirs, each.ours):
            for value in ids.dependency_values(task.raw.get("dependencies")) if task else ():
                assert task
                written[self._target(task, task.meaning_of(value))] = value
        ours = self._targets(each.ours)
        spelled: dict[str, Any] = {}
        for target in targets:
            value = written.get(target)
            if isinstance(target, str):
                value = target if value is None else value
            elif target.parent is None and not (
                target in ours and ids.canonical(value) == target.id
            ):
                stored = self.stored_id(target)
                value = stored if type(stored) is int else target.id
            elif self._meaning(each, value) != target.id:
                was_bare = value is not None and "." not in ids.canonical(value)
                value = ids.spelled_like(value, target.own_id) if was_bare else target.id
            spelled.setdefault(_name(target), value)
        return list(spelled.values())


def _is_disputed(target: Target) -> bool:
    return isinstance(target, Lineage) and target.kept and target.removed_on_one_side


def _name(target: Target) -> str:
    return target if isinstance(target, str) else target.id


def _on_side(parent: Lineage, task: Task) -> tuple[Task | None, Task | None]:
    return (task, None) if parent.ours else (None, task)

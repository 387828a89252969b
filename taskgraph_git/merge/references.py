"""Ids and dependencies as the merged file spells them."""

from typing import Any

from taskgraph_git.merge.clashes import MISSING, record_of, surviving_records
from taskgraph_git.merge.keep import Kept
from taskgraph_git.merge.lineage import Lineage, Target
from taskgraph_git.merge.links import Links
from taskgraph_git.merge.match import Matches
from taskgraph_git.merge.numbering import Numbers
from taskgraph_git.tasks import ids
from taskgraph_git.tasks.clashes import CYCLE_WITH, open_records
from taskgraph_git.tasks.jsontext import Json


class References:
    def __init__(self, matches: Matches, kept: Kept, numbers: Numbers) -> None:
        self._matches, self._kept, self._numbers = matches, kept, numbers
        _, ours, theirs = matches.graphs
        last = (ours.tasks or theirs.tasks)[-1:]
        self._has_numeric_ids = any(type(task.raw["id"]) is int for task in last)
        self._sibling_ids: dict[Lineage, set[str]] = {}

    def stored_id(self, each: Lineage) -> Any:
        """Its final id, in the style of the list that it lands in."""
        stored, final_id = each.latest.raw.get("id"), self._numbers.id(each)
        if each.parent:
            if each.latest.id == final_id:
                return stored
            is_dotted = ids.canonical(stored) != each.latest.own_id
            return ids.spelled_like(stored, final_id if is_dotted else self._numbers.own_id(each))
        if each.ours:
            return ids.spelled_like(stored, final_id)
        return int(final_id) if self._has_numeric_ids and final_id.isdecimal() else final_id

    def fill(self, each: Lineage, links: Links, merged: Json) -> list[Json]:
        """Write its dependencies, under the final ids. Returns their clash records."""
        possible = [target for target in links.targets if self._can_name(each, target)]
        if len(possible) < len(links.targets) and links.refused is None:
            links = Links(possible, refused=links.targets)
        stored = each.latest.raw.get("dependencies")
        meant = dict.fromkeys(self._meaning(each, v) for v in ids.dependency_values(stored))
        if [name for name in meant if name] != [*map(self._numbers.id, possible)]:
            merged["dependencies"] = self.spell(each, possible)
        elif "dependencies" in each.latest.raw:
            merged["dependencies"] = stored
        elif "dependencies" in merged:
            merged["dependencies"] = []
        records = self._carried_records(each)
        if links.refused is not None:
            records.append(self._new_record(each, links))
        return [record | {"ours": merged.get("dependencies")} for record in records]

    def spell(self, each: Lineage, targets: list[Target]) -> list[Any]:
        """A `dependencies` list for the task, as near as can be to what its sides wrote."""
        written: dict[Target, Any] = {}
        for task in reversed(each.sides):
            for value in ids.dependency_values(task.raw.get("dependencies")):
                written[self._matches.target(task.graph, task.meaning_of(value))] = value
        spelled: dict[str, Any] = {}
        for target in targets:
            value = self._spell_one(each, target, written.get(target))
            spelled.setdefault(self._numbers.id(target), value)
        return list(spelled.values())

    def _spell_one(self, each: Lineage, target: Target, written: Any) -> Any:
        if isinstance(target, str):
            return target if written is None else written
        final_id = self._numbers.id(target)
        is_as_we_wrote = (
            target in self._matches.targets(each.ours) and ids.canonical(written) == final_id
        )
        if target.parent is None and not is_as_we_wrote:
            stored = self.stored_id(target)
            return stored if type(stored) is int else final_id
        if self._meaning(each, written) == final_id:
            return written
        if written is not None and "." not in ids.canonical(written):
            return ids.spelled_like(written, self._numbers.own_id(target))
        return final_id

    def _can_name(self, each: Lineage, target: Target) -> bool:
        """A subtask cannot name a task whose id a sibling has: the format cannot say that."""
        name = self._numbers.id(target)
        return self._meaning(each, name) == name

    def _meaning(self, each: Lineage, value: Any) -> str:
        parent = each.parent
        if parent is None:
            return ids.canonical(value)
        if parent not in self._sibling_ids:
            staying = (child for child in self._matches.children(parent) if child in self._kept)
            self._sibling_ids[parent] = {*map(self._numbers.own_id, staying)}
        is_sibling = self._sibling_ids[parent].__contains__
        return ids.resolve_reference(value, self._numbers.id(parent), is_sibling)

    def _new_record(self, each: Lineage, links: Links) -> Json:
        old = self.spell(each, self._matches.targets(each.base)) if each.base else MISSING
        record = record_of("dependencies", old, None, self.spell(each, links.refused or []))
        if links.cycle_with:
            record[CYCLE_WITH] = [*map(self._numbers.id, links.cycle_with)]
        return record

    def _carried_records(self, each: Lineage) -> list[Json]:
        """Clashes that a side still has open, under the final ids."""
        versions = each.filled_from_base
        old, mine, other = (task.raw if task else {} for task in versions)
        records = []
        for record in surviving_records("dependencies", old, mine, other):
            owner = next(t for t in versions[1:] if t and record in open_records(t.raw))
            named = map(owner.meaning_of, ids.dependency_values(record.get("theirs")))
            targets = [self._matches.target(owner.graph, name) for name in named]
            record = record | {"theirs": self.spell(each, targets)}
            if isinstance(link := record.get(CYCLE_WITH), list):
                ends = (self._matches.target(owner.graph, str(name)) for name in link)
                record[CYCLE_WITH] = [*map(self._numbers.id, ends)]
            records.append(record)
        return records

"""Pass 5: the merged tasks as JSON, with a record in each for every clash."""

from collections.abc import Iterable, Mapping
from typing import Any

from taskgraph_git.merge import status
from taskgraph_git.merge.clashes import (
    MISSING,
    existence_record,
    new_records,
    record_of,
    surviving_records,
    with_records,
)
from taskgraph_git.merge.keep import Kept
from taskgraph_git.merge.lineage import Lineage
from taskgraph_git.merge.links import Links
from taskgraph_git.merge.match import Guess, Matches
from taskgraph_git.merge.members import identity, merge_members
from taskgraph_git.merge.numbering import Numbers
from taskgraph_git.merge.plain import (
    GAP,
    plain_fields,
    stray_subtasks,
    strays_among,
    subtask_entries,
)
from taskgraph_git.merge.references import References
from taskgraph_git.merge.rules import Rules
from taskgraph_git.merge.spend import fill_spend
from taskgraph_git.merge.values import ValueMerge
from taskgraph_git.tasks import ids, marks
from taskgraph_git.tasks.clashes import BASE_TASK, EXISTENCE, IDENTITY, TWIN, store_records
from taskgraph_git.tasks.fields import PARENT_FIELDS
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json, same


def build(
    matches: Matches, kept: Kept, numbers: Numbers, links: Mapping[Lineage, Links], rules: Rules
) -> tuple[list[Any], list[Json], list[tuple[Task, str]]]:
    """The `tasks` list, the records in it that neither side had, and what to tell the user."""
    builder = _Builder(matches, kept, numbers, links, rules)
    strays = (strays_among(graph.raw["tasks"], graph.tasks) for graph in matches.graphs)
    return builder.entries(matches.tasks, strays), builder.new_records, builder.news


class _Builder:
    def __init__(
        self,
        matches: Matches,
        kept: Kept,
        numbers: Numbers,
        links: Mapping[Lineage, Links],
        rules: Rules,
    ) -> None:
        self._matches, self._kept, self._numbers = matches, kept, numbers
        self._links, self._rules = links, rules
        self._references = References(matches, kept, numbers)
        self._doubts: dict[Lineage | None, list[Guess]] = {}
        for guess in kept.doubts:
            self._doubts.setdefault(guess.theirs, []).append(guess)
        self.new_records: list[Json] = []
        self.news: list[tuple[Task, str]] = []

    def entries(self, lineages: list[Lineage], strays: Iterable[list[Any]]) -> list[Any]:
        tasks = [
            self._task(each) if each in self._links else each.latest.raw
            for each in lineages
            if each in self._kept
        ]
        base, ours, theirs = strays
        return [*tasks, *merge_members(base, ours, theirs, identity)]

    def _task(self, each: Lineage) -> Mapping[str, Any]:
        versions = [task.raw if task else {} for task in each.filled_from_base]
        merged, records = self._plain_fields(each)
        self._fill_ids(each, merged)
        records += self._references.fill(each, self._links[each], merged)
        if self._rules.furthest_status:
            records = status.settle_as_furthest(merged, records)
        if each.parent is None:
            self._fill_subtasks(each, merged)
            records = status.follow_subtasks(each, merged, records)
            if not any(record["field"] == "status" for record in records):
                records += self._reopen_for_subtasks(each, merged)
        records += fill_spend(merged, *versions, exact=self._rules.exact_spend)
        records += self._whole_task_records(each, versions)
        merged = {key: value for key, value in merged.items() if value is not GAP}
        store_records(merged, records)
        if found := new_records(records, *(task.raw for task in each.sides)):
            self.new_records += found
            return merged
        return each.latest.raw if same(merged, each.latest.raw) else merged

    def _reopen_for_subtasks(self, each: Lineage, merged: Json) -> list[Json]:
        children = [child for child in self._matches.children(each) if child in self._kept]
        if not status.buries_a_subtask(each, children, merged):
            return []
        records = status.reopen(each, merged)
        if not records:
            self.news.append((each.latest, "is open again, for a subtask that is not done"))
        return records

    def _whole_task_records(self, each: Lineage, versions: list[Mapping[str, Any]]) -> list[Json]:
        if each in self._kept.disputed:
            records = [existence_record(removed_by_us=each.ours is None)]
        else:
            records = surviving_records(EXISTENCE, *versions)
        carried = surviving_records(IDENTITY, *versions)
        found = map(self._identity_record, self._doubts.get(each, ()))
        twins = [record.get(TWIN) for record in carried]
        return [*records, *carried, *(record for record in found if record[TWIN] not in twins)]

    def _identity_record(self, guess: Guess) -> Json:
        assert guess.ours and guess.theirs
        twin, base = guess.ours.latest, guess.base
        record = record_of(
            IDENTITY, base.title if base else MISSING, twin.title, guess.theirs.latest.title
        )
        record[TWIN] = {"id": self._numbers.own_id(guess.ours), "key": marks.key_of(twin)}
        if base:
            needs = self._references.spell(guess.ours, self._matches.targets(base))
            record[BASE_TASK] = {**base.raw, "dependencies": needs} if needs else base.raw
        return record

    def _plain_fields(self, each: Lineage) -> tuple[Json, list[Json]]:
        base, ours, theirs = each.filled_from_base
        if not (ours and theirs):
            return with_records(plain_fields(each.latest))
        old, mine, other = plain_fields(base), plain_fields(ours), plain_fields(theirs)
        has_two_uids = ours.uid and theirs.uid and ours.uid != theirs.uid
        if has_two_uids and not (base and base.uid == ours.uid):
            other["metadata"] = other["metadata"] | {"uid": ours.uid}
            marks.remember(other, str(theirs.uid))
        merger = ValueMerge(is_task=True, has_base=base is not None)
        merged, records = with_records(merger.objects(old, mine, other))
        # A subtask's place says who its parent is, so a field that repeats it is no clash.
        return merged, [r for r in records if not (each.parent and r["field"] in PARENT_FIELDS)]

    def _fill_ids(self, each: Lineage, merged: Json) -> None:
        latest = each.latest
        if "id" in latest.raw:
            merged["id"] = self._references.stored_id(each)
        for key in PARENT_FIELDS:
            if each.parent and merged.get(key) is GAP:
                stored = next(task.raw[key] for task in each.sides if key in task.raw)
                merged[key] = ids.spelled_like(stored, self._numbers.id(each.parent))
        if self._numbers.is_new(each) and not latest.uid:
            marks.remember(merged, marks.fingerprint(latest.raw))
        if displaced := self._numbers.displaced(each):
            self.news.append((displaced, f"is now {self._numbers.id(each)}"))

    def _fill_subtasks(self, each: Lineage, merged: Json) -> None:
        strays = map(stray_subtasks, each.filled_from_base)
        subtasks = self.entries(self._matches.children(each), strays)
        if subtasks or merged.get("subtasks") is GAP:
            is_as_stored = same(subtasks, subtask_entries(each.latest))
            merged["subtasks"] = each.latest.raw.get("subtasks", []) if is_as_stored else subtasks

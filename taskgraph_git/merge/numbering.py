"""Pass 3: the id that each task ends up with."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial

from taskgraph_git.merge.identity import pair
from taskgraph_git.merge.keep import Kept
from taskgraph_git.merge.lineage import Lineage, Target
from taskgraph_git.merge.match import Matches
from taskgraph_git.merge.outside import Outside
from taskgraph_git.tasks import ids, marks
from taskgraph_git.tasks.graph import Graph, Task

# What holds a list: a tag its tasks, or a task its subtasks.
Holder = Graph | Task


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

    def displaced(self, each: Lineage) -> Task | None:
        """The version that loses its id: ours, the one that is brought in, or a renumbered one."""
        own_id, theirs = self.own_id(each), each.theirs
        if each.latest.own_id != own_id:
            return each.latest
        if each.base and theirs and theirs.own_id not in (each.base.own_id, own_id):
            return theirs
        return None


def number(matches: Matches, kept: Kept, outside: Outside) -> Numbers:
    published = cache(partial(outside.published, matches.graphs[1].tag))
    targets = (target for needed in kept.changed.values() for target in needed)
    dangling = {target for target in targets if isinstance(target, str)}
    own_ids = _List(matches.tasks, matches.graphs, kept, dangling).assign(published)
    of_tasks = Numbers(dict(own_ids))

    @cache
    def published_tasks() -> list[dict[Lineage, Task]]:
        return [_as_published(matches.tasks, graph.tasks) for graph in published()]

    def published_versions(parent: Lineage) -> list[Task]:
        return [found[parent] for found in published_tasks() if parent in found]

    for parent in kept.changed:
        if children := matches.children(parent):
            subtasks = _List(children, parent.versions, kept, _bare_ids(children, kept, of_tasks))
            own_ids |= subtasks.assign(partial(published_versions, parent))
    return Numbers(own_ids)


def _bare_ids(subtasks: list[Lineage], kept: Kept, numbers: Numbers) -> set[str]:
    """Ids of tasks that these name. A new sibling with one would capture the link."""
    return {
        numbers.id(target)
        for subtask in subtasks
        for target in kept.changed.get(subtask, ())
        if isinstance(target, str) or not target.parent
    }


def _as_published(lineages: list[Lineage], published: list[Task]) -> dict[Lineage, Task]:
    found: dict[Lineage, Task] = {}
    for side in (
        {e.ours: e for e in lineages if e.ours},
        {e.theirs: e for e in lineages if e.theirs},
    ):
        found |= {side[task]: same for same, task in pair(published, list(side)).sure.items()}
    return found


class _List:
    """The tasks of a tag, or the subtasks of a task."""

    def __init__(
        self,
        lineages: list[Lineage],
        holders: Sequence[Holder | None],
        kept: Kept,
        reserved: Collection[str],
    ) -> None:
        """`reserved` are ids that links already use for something else."""
        self._lineages, self._holders, self._kept = lineages, holders, kept
        self._reserved = reserved
        self._settled: set[str] = set()  # Ids that both sides give to the same task.
        self._open: list[Lineage] = []
        for each in lineages:
            if each.ours and each.theirs and each.ours.own_id == each.theirs.own_id:
                self._settled.add(each.ours.own_id)
            elif each in kept:
                self._open.append(each)

    def assign(self, published: Callable[[], Sequence[Holder]]) -> dict[Lineage, str]:
        """Published tasks keep their ids, then ours, then incoming ones."""
        if not self._open:
            return {}
        _, ours, theirs = self._holders
        contested = self._contested()
        asks = contested or any(self._retired(holder) for holder in (ours, theirs))
        versions = published() if asks else []
        own_ids = self._published_ids(contested, versions)
        for each in self._on_retired_ids(versions):
            own_ids.setdefault(each, "")
        taken = self._settled | set(own_ids.values())
        for each in sorted(self._open, key=self._turn):
            if each not in own_ids:
                own_ids[each] = next((w for w in self._wishes(each) if w not in taken), "")
                taken.add(own_ids[each])
        homeless = [each for each in self._open if not own_ids[each]]
        return own_ids | self._new_ids(homeless, taken, versions)

    def _contested(self) -> set[Lineage]:
        """Those that have two ids, or share one."""
        wanted = Counter(task.own_id for each in self._open for task in each.sides)
        return {
            each for each in self._open if len(each.sides) == 2 or wanted[each.latest.own_id] > 1
        }

    def _published_ids(
        self, contested: set[Lineage], versions: Sequence[Holder]
    ) -> dict[Lineage, str]:
        own_ids: dict[Lineage, str] = {}
        taken = set(self._settled)
        for holder in versions if contested else ():
            for each, task in _as_published(self._lineages, holder.children).items():
                is_known_so = any(side.own_id == task.own_id for side in each.sides)
                if (
                    each in contested
                    and is_known_so
                    and not (each in own_ids or task.own_id in taken)
                ):
                    own_ids[each] = task.own_id
                    taken.add(task.own_id)
        return own_ids

    def _on_retired_ids(self, versions: Sequence[Holder]) -> list[Lineage]:
        """Unpublished additions under an id that we, or the published side, used and gave up."""
        _, ours, theirs = self._holders
        found = self._retired(ours)
        for holder in versions[:1]:
            in_both = set(self._retired(holder))
            found += [each for each in self._retired(theirs) if each in in_both]
        for holder in versions if found else ():
            published = _as_published(self._lineages, holder.children)
            found = [each for each in found if each not in published]
        return found

    def _retired(self, holder: Holder | None) -> list[Lineage]:
        """The additions from elsewhere whose ids it has removed since the base."""
        base = self._holders[0]
        additions = [
            each
            for each in self._open
            if not (each.base or each in self._kept.disputed)
            and not any(holder in (task.graph, task.parent) for task in each.sides)
        ]
        if not (holder and additions and (last := marks.highest_removed(holder))):
            return []
        first = _highest_in([base]) + 1
        return [e for e in additions if first <= (ids.number_of(e.latest.own_id) or 0) <= last]

    def _turn(self, each: Lineage) -> int:
        if not each.ours or (not each.theirs and not self._wishes(each)):
            return 2
        return 1 if each.theirs and _keeps_id(each, each.ours) else 0

    def _wishes(self, each: Lineage) -> list[str]:
        """Ours first, unless only they have changed it."""
        sides = each.sides[::-1] if _keeps_id(each, each.ours) else each.sides
        wishes = [task.own_id for task in sides]
        if each.parent and (len(sides) == 1 or sides[0] is each.theirs):
            return [wish for wish in wishes if wish not in self._reserved]
        return wishes

    def _new_ids(
        self, homeless: list[Lineage], taken: set[str], published: Sequence[Holder]
    ) -> dict[Lineage, str]:
        own_ids = {}
        highest = _highest_in([*self._holders, *published]) if homeless else 0
        for each in homeless:
            wanted = own_id = each.latest.own_id
            copy = 1
            while own_id == wanted or own_id in taken or own_id in self._reserved:
                if ids.number_of(wanted) is None:
                    copy += 1
                    own_id = f"{wanted}-{copy}"
                else:
                    highest += 1
                    own_id = str(ids.numbered_like(wanted, highest))
            taken.add(own_id)
            own_ids[each] = own_id
        return own_ids


def _keeps_id(each: Lineage, side: Task | None) -> bool:
    """Whether it still has the id that it has in the base."""
    return bool(each.base and side and side.own_id == each.base.own_id)


def _highest_in(holders: Sequence[Holder | None]) -> int:
    return max((marks.highest_ever(holder) for holder in holders if holder), default=0)

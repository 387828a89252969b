"""Additions that the other side once had. A squash or a pick leaves no such trace in the base."""

from collections.abc import Iterable, Iterator

from taskgraph_git.merge.identity import match, pair, pair_by_marks, sure_pairs
from taskgraph_git.merge.lineage import Lineage
from taskgraph_git.merge.match import Guess, Matches
from taskgraph_git.merge.outside import Outside
from taskgraph_git.tasks import marks
from taskgraph_git.tasks.graph import Graph, Task

# An addition, and its version in another commit of the side that lacks it.
_Sighting = tuple[Lineage, Task]


def look_back(
    matches: Matches, changed: Iterable[Lineage], outside: Outside
) -> tuple[set[Lineage], list[Guess]]:
    """The additions that the other side removed, and those that it may have rewritten."""
    additions = [
        each
        for each in changed
        if not each.base
        and len(each.sides) == 1
        and (not each.parent or len(each.parent.sides) == 2)
    ]
    mine = [each for each in additions if each.ours]
    other = [each for each in additions if each.theirs]
    base, ours, theirs = matches.graphs
    removed: set[Lineage] = set()
    pairs: dict[tuple[Lineage, Lineage], None] = {}
    for each, old in _sightings(other, ours, base, outside.past_of("ours", ours.tag)):
        removed.add(each)
        pairs |= {(heir, each): None for heir in _heirs(each, old, mine)}
    for each, old in _sightings(mine, theirs, base, outside.past_of("theirs", ours.tag)):
        removed.add(each)
        pairs |= {(each, heir): None for heir in _heirs(each, old, other)}
    if unmarked := [each for each in other if not each.latest.uid]:
        for each, later in _sightings(mine, theirs, base, outside.still_to_come(ours.tag)):
            pairs |= {(each, heir): None for heir in _heirs(each, later, unmarked)}
    known = {(guess.ours, guess.theirs) for guess in matches.guesses}
    return removed, [Guess(None, *both) for both in pairs if both not in known]


def _heirs(each: Lineage, old: Task, additions: list[Lineage]) -> list[Lineage]:
    """What `old` may have become, among its own side's additions."""
    beside = {other.latest: other for other in additions if other.parent is each.parent}
    return [beside[new] for new in match([old], list(beside)).values()]


def _sightings(
    lacking: list[Lineage], now: Graph, base: Graph, versions: Iterable[Graph]
) -> Iterator[_Sighting]:
    by_parent: dict[Lineage | None, dict[Task, Lineage]] = {}
    for each in lacking:
        by_parent.setdefault(each.parent, {})[each.latest] = each
    previous = now
    for version in versions if lacking else ():
        differing = version.besides(now, previous)
        yield from _in_place(differing, by_parent, base)
        yield from _promoted(differing, lacking, (now, base))
        previous = version


def _in_place(
    old_tasks: list[Task], by_parent: dict[Lineage | None, dict[Task, Lineage]], base: Graph
) -> Iterator[_Sighting]:
    parents = {parent.latest: parent for parent in by_parent if parent}
    lists = [(old_tasks, by_parent.get(None, {}), base.tasks)]
    for old, new in match(old_tasks, list(parents)).items():
        parent = parents[new]
        lists.append((old.subtasks, by_parent[parent], parent.base.subtasks if parent.base else []))
    for earlier, additions, in_base in lists:
        if found := sure_pairs(earlier, list(additions)):
            # An earlier version of a task in the base is that task, however alike the new one is.
            accounted_for = set(pair(in_base, earlier).sure.values())
            yield from (
                (additions[new], old) for old, new in found.items() if old not in accounted_for
            )


def _promoted(
    old_tasks: list[Task], lacking: list[Lineage], graphs: tuple[Graph, ...]
) -> Iterator[_Sighting]:
    """Those that are a subtask on one side and a task on the other, and in none of `graphs`."""
    old_subtasks = [subtask for task in old_tasks for subtask in task.subtasks]
    for earlier, is_subtask in ((old_subtasks, False), (old_tasks, True)):
        additions = {each.latest: each for each in lacking if bool(each.parent) == is_subtask}
        for old, new in pair_by_marks(earlier, list(additions)).sure.items():
            key = marks.key_of(old)
            if not any(key in marks.all_keys_of(task) for graph in graphs for task in graph.walk()):
                yield additions[new], old

"""Additions that the other side once had. A squash or a pick leaves no such trace in the base."""

from collections.abc import Iterable, Iterator

from taskgraph_git.merge.identity import pair
from taskgraph_git.merge.lineage import Lineage
from taskgraph_git.merge.match import Matches
from taskgraph_git.merge.outside import Outside
from taskgraph_git.tasks.graph import Graph, Task


def removed_earlier(matches: Matches, changed: Iterable[Lineage], outside: Outside) -> set[Lineage]:
    additions = [
        each
        for each in changed
        if not each.base
        and len(each.sides) == 1
        and (not each.parent or len(each.parent.sides) == 2)
    ]
    base, ours, theirs = matches.graphs
    found: set[Lineage] = set()
    for side, now, lacking in (
        ("ours", ours, [each for each in additions if not each.ours]),
        ("theirs", theirs, [each for each in additions if not each.theirs]),
    ):
        if lacking:
            by_parent: dict[Lineage | None, dict[Task, Lineage]] = {}
            for each in lacking:
                by_parent.setdefault(each.parent, {})[each.latest] = each
            for tasks in _differences(now, outside.past_of(side, now.tag)):
                found.update(_among(tasks, by_parent, base))
    return found


def _differences(now: Graph, past: Iterable[Graph]) -> Iterator[list[Task]]:
    """Of each version, the tasks that are not as they are now or in the version before it."""
    previous = now
    for version in past:
        known = {id(task.raw) for task in (*now.tasks, *previous.tasks)}
        yield [task for task in version.tasks if id(task.raw) not in known]
        previous = version


def _among(
    old_tasks: list[Task], by_parent: dict[Lineage | None, dict[Task, Lineage]], base: Graph
) -> Iterator[Lineage]:
    parents = {parent.latest: parent for parent in by_parent if parent}
    lists = [(old_tasks, by_parent.get(None, {}), base.tasks)]
    for old, new in pair(old_tasks, list(parents)).sure.items():
        parent = parents[new]
        lists.append((old.subtasks, by_parent[parent], parent.base.subtasks if parent.base else []))
    for earlier, additions, in_base in lists:
        if found := pair(earlier, list(additions)).sure:
            # An earlier version of a task in the base is that task, however alike the new one is.
            accounted_for = set(pair(in_base, earlier).sure.values())
            yield from (additions[new] for old, new in found.items() if old not in accounted_for)

"""Cycles that the two sides form only together."""

from collections.abc import Iterator
from itertools import pairwise

from taskgraph_git.merge.keep import Kept
from taskgraph_git.merge.lineage import Lineage
from taskgraph_git.merge.match import Matches
from taskgraph_git.merge.numbering import Numbers
from taskgraph_git.tasks import queries
from taskgraph_git.tasks.graph import Task

# A task, and one that it depends on.
Link = tuple[Lineage, Lineage]
# For each id, the ids that it waits for and the link that says so. A parent waits for its
# subtasks without one.
_Waits = dict[str, dict[str, Link | None]]


def closing_links(matches: Matches, kept: Kept, numbers: Numbers) -> Iterator[tuple[Link, Link]]:
    """The incoming links to hold back, each with a link of ours from the same cycle."""
    targets = kept.changed

    def is_news_to(side: Task | None, each: Lineage) -> bool:
        return not {*targets[each]} <= {*matches.targets(side)}

    if not any(is_news_to(each.theirs, each) for each in targets if each.base):
        return
    starts = [each for each in targets if is_news_to(each.ours, each)]
    waits = _waits_from(starts, matches, kept, numbers)
    while found := queries.cycles(waits):
        for cycle in found:
            steps = {s: link for s in pairwise([*cycle, cycle[0]]) if (link := waits[s[0]][s[1]])}
            incoming = [s for s, (a, b) in steps.items() if b not in matches.targets(a.ours)]
            local = [(a, b) for a, b in steps.values() if b not in matches.targets(a.theirs)]
            step = (incoming or [*steps])[0]
            del waits[step[0]][step[1]]
            waiter, target = steps[step]
            if incoming and local and target in targets.get(waiter, ()):
                yield (waiter, target), local[0]


def _waits_from(starts: list[Lineage], matches: Matches, kept: Kept, numbers: Numbers) -> _Waits:
    def links_of(each: Lineage) -> list[Link]:
        named = kept.changed[each] if each in kept.changed else matches.targets(each.latest)
        return [(each, t) for t in named if isinstance(t, Lineage) and t is not each.parent]

    waits: _Waits = {}
    pending = list(starts)
    while pending:
        each = pending.pop()
        if numbers.id(each) in waits:
            continue
        links, parts = links_of(each), []
        if not (each.latest.finished or each.latest.top.finished):
            parts = [c for c in matches.children(each) if c in kept and not c.latest.finished]
            if each.parent:
                links = [*links_of(each.parent), *links]
        waits[numbers.id(each)] = dict.fromkeys(map(numbers.id, parts))
        waits[numbers.id(each)] |= {numbers.id(link[1]): link for link in links}
        pending += [*parts, *(target for _, target in links)]
    return waits

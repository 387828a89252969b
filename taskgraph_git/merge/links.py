"""Pass 4: what each task depends on. Links are identities here, and become ids when built."""

from typing import NamedTuple

from taskgraph_git.merge.cycles import Link, closing_links
from taskgraph_git.merge.keep import Kept
from taskgraph_git.merge.lineage import Lineage, Target
from taskgraph_git.merge.match import Matches
from taskgraph_git.merge.numbering import Numbers


class Links(NamedTuple):
    targets: list[Target]
    # An incoming list that could not be taken, which makes a clash.
    refused: list[Target] | None = None
    # The link of ours that it would form a cycle with.
    cycle_with: Link | None = None


def link(matches: Matches, kept: Kept, numbers: Numbers) -> dict[Lineage, Links]:
    links = {each: _links_of(matches, kept, each) for each in kept.changed}
    for (waiter, target), ours in closing_links(matches, kept, numbers):
        found = links[waiter]
        if found.refused is None:
            found = Links(found.targets, found.targets, ours)
        links[waiter] = found._replace(targets=[t for t in found.targets if t is not target])
    return links


def _links_of(matches: Matches, kept: Kept, each: Lineage) -> Links:
    mine, other = matches.targets(each.ours), matches.targets(each.theirs)
    if each.ours and each.theirs and not each.base and {*mine} != {*other}:
        return Links(mine, refused=other)
    return Links(kept.changed[each])

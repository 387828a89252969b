"""Three-way merge of one tag's tasks, in five passes."""

from typing import Any, NamedTuple

from taskgraph_git.merge.build import build
from taskgraph_git.merge.keep import keep
from taskgraph_git.merge.links import link
from taskgraph_git.merge.match import Matches
from taskgraph_git.merge.numbering import number
from taskgraph_git.merge.rules import Rules
from taskgraph_git.tasks.graph import Graph
from taskgraph_git.tasks.jsontext import Json


class Renumbering(NamedTuple):
    tag: str
    old_id: str
    new_id: str
    title: str


def merge_tasks(
    base: Graph, ours: Graph, theirs: Graph, rules: Rules
) -> tuple[list[Any], list[Json], list[Renumbering]]:
    """The `tasks` list, the clash records in it that are new, and the ids that changed."""
    matches = Matches(base, ours, theirs)
    kept = keep(matches)
    numbers = number(matches, kept)
    links = link(matches, kept, numbers)
    tasks, new_records = build(matches, kept, numbers, links, rules)
    renumbered = [
        Renumbering(ours.tag, each.latest.id, numbers.id(each), each.latest.title)
        for each in reversed(kept.changed)
        if numbers.is_new(each)
    ]
    return tasks, new_records, renumbered

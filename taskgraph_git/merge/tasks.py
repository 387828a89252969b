"""Three-way merge of one tag's tasks, in five passes."""

from typing import Any, NamedTuple

from taskgraph_git.merge.build import build
from taskgraph_git.merge.keep import keep
from taskgraph_git.merge.links import link
from taskgraph_git.merge.match import Matches
from taskgraph_git.merge.numbering import number
from taskgraph_git.merge.outside import NOTHING_OUTSIDE, Outside
from taskgraph_git.merge.promotions import promote_everywhere
from taskgraph_git.merge.rules import Rules
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.jsontext import Json


class MergedTasks(NamedTuple):
    tasks: list[Any]
    # The clash records in them that neither side had.
    new_records: list[Json]
    # What the merge did that neither side would expect: a task, and words such as "is now 6".
    news: list[tuple[Task, str]]


def merge_tasks(
    base: Graph, ours: Graph, theirs: Graph, rules: Rules, outside: Outside = NOTHING_OUTSIDE
) -> MergedTasks:
    graphs, promoted = promote_everywhere(base, ours, theirs)
    matches = Matches(*graphs)
    kept = keep(matches, promoted, outside)
    numbers = number(matches, kept, outside)
    links = link(matches, kept, numbers)
    return MergedTasks(*build(matches, kept, numbers, links, rules))

"""Pass 1: which task is which in the three versions of a tag."""

from taskgraph_git.merge.identity import match
from taskgraph_git.merge.lineage import Lineage, Target, in_order
from taskgraph_git.merge.members import merge_members
from taskgraph_git.tasks.graph import Graph, Task


class Matches:
    """Subtasks and links are worked out on first use: most tasks are never looked into."""

    def __init__(self, base: Graph, ours: Graph, theirs: Graph) -> None:
        self.graphs = (base, ours, theirs)
        self._lineage_of: dict[Task, Lineage] = {}
        self._children: dict[Lineage, list[Lineage]] = {}
        self._targets: dict[Task, list[Target]] = {}
        self.tasks = self._register(trace(base.tasks, ours.tasks, theirs.tasks, None))

    def children(self, parent: Lineage) -> list[Lineage]:
        if parent.parent:
            return []
        if parent not in self._children:
            if parent.removed_on_one_side:
                self._children[parent] = self._surviving_children(parent)
            else:
                old, mine, other = (task.subtasks if task else [] for task in parent.versions)
                self._children[parent] = self._register(trace(old, mine, other, parent))
        return self._children[parent]

    def lineage_of(self, task: Task) -> Lineage | None:
        if task.parent:
            self.children(self._lineage_of[task.parent])
        return self._lineage_of.get(task)

    def target(self, graph: Graph, task_id: str) -> Target:
        """What an id means in one version."""
        found = graph.find(task_id)
        return (found and self.lineage_of(found)) or task_id

    def targets(self, task: Task | None) -> list[Target]:
        """What one version of a task depends on."""
        if task is None:
            return []
        if task not in self._targets:
            self._targets[task] = [self.target(task.graph, name) for name in task.dependencies]
        return self._targets[task]

    def merged_targets(self, each: Lineage) -> list[Target]:
        """Both sides' changes to what it depends on. With no base to go by, our list."""
        if not (each.base and each.ours and each.theirs):
            return self.targets(each.latest)
        old, mine, other = map(self.targets, each.versions)
        return merge_members(old, mine, other, lambda target: target)

    def _surviving_children(self, parent: Lineage) -> list[Lineage]:
        """The parent stays or goes whole, so its removal does not count for its subtasks."""
        assert parent.base
        survivors = parent.latest.subtasks
        if parent.ours:
            children = self._register(trace([], survivors, [], parent))
        else:
            children = self._register(trace([], [], survivors, parent))
        for old, new in match(parent.base.subtasks, survivors).items():
            self._lineage_of[old] = self._lineage_of[new]
        return children

    def _register(self, lineages: list[Lineage]) -> list[Lineage]:
        self._lineage_of.update((task, each) for each in lineages for task in each.versions if task)
        return lineages


def trace(
    base: list[Task], ours: list[Task], theirs: list[Task], parent: Lineage | None
) -> list[Lineage]:
    """Every task of the three lists, once, in the order that the merged list will have."""
    if not (base or (ours and theirs)):
        added = [Lineage(None, task, None, parent) for task in ours]
        return added + [Lineage(None, None, task, parent) for task in theirs]
    in_ours, in_theirs = match(base, ours), match(base, theirs)
    known = {*in_ours.values(), *in_theirs.values()}
    our_new, their_new = ([task for task in side if task not in known] for side in (ours, theirs))
    added_twice = match(our_new, their_new, additions=True)
    known |= {*added_twice, *added_twice.values()}
    our_rest, their_rest = (
        {task.own_id: task for task in side if task not in known and not task.uid}
        for side in (our_new, their_new)
    )
    lineages = []
    for task in base:
        mine, other = in_ours.get(task), in_theirs.get(task)
        if not (mine or other) and task.own_id in our_rest and task.own_id in their_rest:
            # Both rewrote it past recognition. As one task its texts clash, and a person decides.
            mine, other = our_rest.pop(task.own_id), their_rest.pop(task.own_id)
            known |= {mine, other}
        lineages.append(Lineage(task, mine, other, parent))
    lineages += [Lineage(None, mine, other, parent) for mine, other in added_twice.items()]
    lineages += [Lineage(None, task, None, parent) for task in our_new if task not in known]
    lineages += [Lineage(None, None, task, parent) for task in their_new if task not in known]
    return in_order(lineages, ours, theirs)

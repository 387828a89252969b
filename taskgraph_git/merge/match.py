"""Pass 1: which task is which in the three versions of a tag."""

from taskgraph_git.merge.identity import Pairing, match, pair
from taskgraph_git.merge.lineage import Lineage, Target, in_order
from taskgraph_git.merge.members import merge_members
from taskgraph_git.tasks.graph import Graph, Task


class Guess:
    """Our task and theirs, which may be one. None is a side that has removed the base's."""

    def __init__(self, base: Task | None, ours: Lineage | None, theirs: Lineage | None) -> None:
        self.base = base
        self.ours = ours
        self.theirs = theirs


class Matches:
    """A lineage holds only sure matches. What a guess would join stays apart.

    Subtasks and links are worked out on first use: most tasks are never looked into.
    """

    def __init__(self, base: Graph, ours: Graph, theirs: Graph) -> None:
        self.graphs = (base, ours, theirs)
        self.guesses: list[Guess] = []
        self._lineage_of: dict[Task, Lineage] = {}
        self._children: dict[Lineage, list[Lineage]] = {}
        self._targets: dict[Task, list[Target]] = {}
        self.tasks = self._trace(base.tasks, ours.tasks, theirs.tasks, None)

    def children(self, parent: Lineage) -> list[Lineage]:
        if parent.parent:
            return []
        if parent not in self._children:
            if parent.removed_on_one_side:
                self._children[parent] = self._surviving_children(parent)
            else:
                old, mine, other = (task.subtasks if task else [] for task in parent.versions)
                self._children[parent] = self._trace(old, mine, other, parent)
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
            children = self._trace([], survivors, [], parent)
        else:
            children = self._trace([], [], survivors, parent)
        for old, new in match(parent.base.subtasks, survivors).items():
            self._lineage_of[old] = self._lineage_of[new]
        return children

    def _trace(
        self, base: list[Task], ours: list[Task], theirs: list[Task], parent: Lineage | None
    ) -> list[Lineage]:
        lineages, guesses = trace(base, ours, theirs, parent)
        self.guesses += guesses
        self._lineage_of.update((task, each) for each in lineages for task in each.versions if task)
        return lineages


def trace(
    base: list[Task], ours: list[Task], theirs: list[Task], parent: Lineage | None
) -> tuple[list[Lineage], list[Guess]]:
    """Every task of the three lists, once, in the order that the merged list will have."""
    if not (base or (ours and theirs)):
        added = [Lineage(None, task, None, parent) for task in ours]
        return added + [Lineage(None, None, task, parent) for task in theirs], []
    in_ours, in_theirs = pair(base, ours), pair(base, theirs)
    known = {*in_ours.sure.values(), *in_theirs.sure.values()}
    our_new, their_new = ([task for task in side if task not in known] for side in (ours, theirs))
    in_both = pair(our_new, their_new, additions=True)
    known.update(in_both.sure.values())
    lineages = [Lineage(t, in_ours.sure.get(t), in_theirs.sure.get(t), parent) for t in base]
    lineages += [Lineage(None, task, in_both.sure.get(task), parent) for task in our_new]
    lineages += [Lineage(None, None, task, parent) for task in their_new if task not in known]
    return in_order(lineages, ours, theirs), _guesses(lineages, in_ours, in_theirs, in_both)


def _guesses(
    lineages: list[Lineage], in_ours: Pairing, in_theirs: Pairing, in_both: Pairing
) -> list[Guess]:
    added = {e.latest: e for e in lineages if not (e.base or (e.ours and e.theirs))}
    ours_for, theirs_for = (
        {old: added[new] for old, new in side.guessed.items() if new in added}
        for side in (in_ours, in_theirs)
    )
    our_ids = {task.own_id: e for task, e in added.items() if e.ours and not task.uid}
    their_ids = {task.own_id: e for task, e in added.items() if e.theirs and not task.uid}
    guesses = []
    for each in (each for each in lineages if each.removed):
        assert each.base
        mine = each if each.ours else ours_for.get(each.base)
        other = each if each.theirs else theirs_for.get(each.base)
        own_id = each.base.own_id
        if not each.sides and own_id in our_ids and own_id in their_ids:
            # Both may have rewritten it past recognition.
            mine, other = mine or our_ids[own_id], other or their_ids[own_id]
        if {mine, other} - {each, None}:
            guesses.append(Guess(each.base, mine, other))
    paired = {(guess.ours, guess.theirs) for guess in guesses}
    alike = ((added[mine], added[other]) for mine, other in in_both.guessed.items())
    return guesses + [Guess(None, *both) for both in alike if both not in paired]

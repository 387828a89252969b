"""Subtasks that one side made tasks. They are promoted in the other versions too, so that the
merge finds each in one place and edits follow it.
"""

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.merge.identity import match, pair_by_marks
from taskgraph_git.tasks import ids, marks
from taskgraph_git.tasks.graph import Graph, Task
lazy from taskgraph_git.tasks import edits


def promote_everywhere(base: Graph, ours: Graph, theirs: Graph) -> tuple[list[Graph], set[str]]:
    """The three versions, and the ids that promoted subtasks now have in the base."""
    graphs = [base, ours, theirs]
    groups: dict[Task, set[Task]] = {}  # All versions of one subtask, under one of them.
    for side, other in ((ours, theirs), (theirs, ours)):
        in_base = _promoted(base, side, base)
        for subtask in in_base.values():
            groups.setdefault(subtask, {subtask})
        for task, subtask in _promoted(other, side, base).items():
            if task in in_base:
                groups[in_base[task]].add(subtask)
            elif (task.uid and task.uid == subtask.uid) or _gave_up_its_id(side, subtask):
                groups[subtask] = {subtask}
    if not groups:
        return graphs, set()
    try:
        return _with_promotions(graphs, list(groups.values()))
    except TaskgraphError:
        return graphs, set()  # A link cannot be spelled so. They merge as removed and added.


def _promoted(version: Graph, side: Graph, base: Graph) -> dict[Task, Task]:
    """The side's new tasks that are subtasks in `version`, each with that subtask."""
    if not _may_have_promoted(version, side):
        return {}
    parents = match(version.tasks, side.tasks)
    known = {*parents.values(), *match(base.tasks, side.tasks).values()}
    gone = []
    for parent in version.tasks:
        later = parents.get(parent)
        if not (later and later.raw is parent.raw):
            stayed = pair_by_marks(parent.subtasks, later.subtasks if later else []).sure
            gone += [subtask for subtask in parent.subtasks if subtask not in stayed]
    pairs = pair_by_marks(gone, [task for task in side.tasks if task not in known]).sure
    return {task: subtask for subtask, task in pairs.items()}


def _gave_up_its_id(side: Graph, subtask: Task) -> bool:
    """Without that, a new task and a new subtask may only happen to read alike."""
    parent = match(subtask.graph.tasks, side.tasks).get(subtask.top)
    return parent is not None and marks.highest_removed(parent) > 0


def _may_have_promoted(version: Graph, side: Graph) -> bool:
    """A quick look, which spares most merges a second matching."""
    names = {
        name
        for task in version.besides(side)
        for subtask in task.subtasks
        for name in (subtask.uid, subtask.title)
        if name
    }
    return bool(names) and any(
        task.uid in names or task.title in names or marks.former_marks(task.raw)
        for task in side.besides(version)
    )


def _with_promotions(graphs: list[Graph], groups: list[set[Task]]) -> tuple[list[Graph], set[str]]:
    copies = {graph: Graph(graph.tag, dict(graph.raw)) for graph in graphs}
    # An id that no version uses, so that the promoting side's own id reads as its choice.
    unused = max(ids.number_of(str(edits.next_task_id(graph))) or 0 for graph in graphs)
    new_ids = set()
    for number, group in enumerate(groups, unused):
        for subtask in group:
            new_id = ids.numbered_like(subtask.top.raw["id"], number)
            edits.promote(copies[subtask.graph].get(subtask.id), new_id)
            new_ids.add(str(new_id))
    return list(copies.values()), new_ids

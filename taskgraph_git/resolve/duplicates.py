"""Repairing ids that a text merge gave to two tasks. History says which one each link meant."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from taskgraph_git.resolve.versions import Timeline, Version
from taskgraph_git.tasks import edits, ids, marks
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.jsontext import same
from taskgraph_git.tasks.renumbering import overwrite, redirect, renumbered


def repair(graph: Graph, timeline: Callable[[], Timeline], published: Sequence[str]) -> list[str]:
    """Returns what was done, in words."""
    done = []
    for of_subtasks in (False, True):
        done += _drop_copies(graph, _groups(graph, of_subtasks=of_subtasks))
        if groups := _groups(graph, of_subtasks=of_subtasks):
            done += _separate(groups, timeline(), published)
            graph.reload()
    return done


def _groups(graph: Graph, *, of_subtasks: bool) -> list[list[Task]]:
    tasks = [task for task in graph.walk() if bool(task.parent) == of_subtasks]
    return [group for group in _by_id(tasks).values() if len(group) > 1]


def _by_id(tasks: Sequence[Task]) -> dict[str, list[Task]]:
    found: dict[str, list[Task]] = {}
    for task in tasks:
        found.setdefault(task.id, []).append(task)
    return found


def _drop_copies(graph: Graph, groups: list[list[Task]]) -> list[str]:
    copies = [task for first, *others in groups for task in others if same(task.raw, first.raw)]
    for copy in copies:
        copy.edit()  # Equal entries may be one object.
    if copies:
        edits.remove_tasks(graph, copies)
    return [f"Task {copy.id} stood there twice, and now stands once." for copy in copies]


def _separate(groups: list[list[Task]], timeline: Timeline, published: Sequence[str]) -> list[str]:
    graph = timeline.today
    own_ids: dict[Task, str] = {}
    taken: dict[Task | None, list[str]] = {}
    for group in groups:
        keeper = _keeper(group, [*map(timeline.at, published), *_first_parents(timeline.working)])
        for task in (task for task in group if task is not keeper):
            own_ids[task] = _free_id(task, taken.setdefault(task.parent, []))

    def new_id(task: Task) -> str:
        own_id = own_ids.get(task, task.own_id)
        return f"{new_id(task.parent)}.{own_id}" if task.parent else own_id

    done = [f"Task {task.id} ({task.title[:40]}) is now {new_id(task)}." for task in own_ids]
    holders = _by_id(
        [part for group in groups for task in group for part in (task, *task.subtasks)]
    )
    plans: dict[Task, dict[str, list[str]]] = {}
    for waiter in graph.walk():
        for name in (name for name in waiter.dependencies if name in holders):
            meant = _meant(waiter, holders[name], timeline.working)
            plan = plans.setdefault(waiter, {})[name] = [*map(new_id, meant or holders[name][:1])]
            if not meant:
                done.append(
                    f"History does not say which {name} task {new_id(waiter)} waits for. "
                    f"Check that it is {plan[0]}."
                )
    for waiter, names in plans.items():
        redirect(waiter, partial(_new_names, names))
    for task, own_id in own_ids.items():
        overwrite(task, renumbered(task, own_id))
        if not task.uid:
            marks.remember(task.edit(), marks.fingerprint(task.raw))
    return done


def _new_names(plan: dict[str, list[str]], name: str) -> list[str]:
    return plan.get(name, [name])


def _free_id(task: Task, taken: list[str]) -> str:
    """Adds it to `taken`, which holds the new ids in the same list."""
    if task.parent:
        number = edits.next_subtask_number(task.parent, taken)
        taken.append(str(number))
    else:
        taken.append(str(edits.next_task_id(task.graph, taken)))
    return ids.canonical(taken[-1])


def _keeper(group: list[Task], versions: list[Version]) -> Task:
    """The one that had the id to itself where it was published."""
    for version in versions:
        had_it = [
            task for task in version.holders(group) if version.then[task].own_id == task.own_id
        ]
        if len(had_it) == 1:
            return had_it[0]
    return group[0]


def _first_parents(version: Version) -> Iterator[Version]:
    yield version
    while version.parents:
        yield (version := version.parents[0])


def _meant(waiter: Task, holders: list[Task], working: Version) -> list[Task]:
    """Empty if there is no telling."""
    others = [task for task in holders if task is not waiter] or holders
    others = [task for task in others if task.top is waiter.top] or others
    if len(others) == 1:
        return others
    meant: set[Task] = set()
    pending, seen = [working], {working}
    while pending:
        version = pending.pop()
        if len(named := version.named_by(waiter, others)) == 1:
            meant.update(named)
        elif earlier := [parent for parent in version.parents if parent.named_by(waiter, others)]:
            pending += [parent for parent in earlier if parent not in seen]
            seen.update(earlier)
        else:
            meant.update(_came_with(version, others))
    return [task for task in others if task in meant]


def _came_with(birth: Version, tasks: list[Task]) -> list[Task]:
    """A squash or a rebase brings a branch's task and its links without a merge commit."""
    for version in _first_parents(birth):
        parents = version.parents
        if len(parents) != 1 or birth.revision.written > version.revision.time:
            break
        if len(before := parents[0].holders(tasks)) < len(tasks):
            return [task for task in tasks if task not in before] if before else []
    return []

"""Whether a task's work is on the user's branch."""

from collections.abc import Iterator, Sequence
lazy import shlex

from taskgraph_git.tasks import running
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.project import Project
lazy from taskgraph_git.git.command import Git, literal
lazy from taskgraph_git.git.trees import changed_paths, differ_in_code, merge_trees

_MOST_SQUASHES = 50
_MOST_PATHS = 200


def has_landed(git: Git, base: str, head: str, branch: str, tasks_path: str) -> bool:
    """Also if it was squashed or picked."""
    if git.is_ancestor(head, branch):
        return True
    if git.commit_id(head) is None:
        return False
    paths = [path for path in changed_paths(git, base, head) if path != tasks_path]
    if not paths:
        return False
    touching = ("--first-parent", "--reverse", f"{base}..{branch}", "--")
    later = git("rev-list", *touching, *map(literal, paths[:_MOST_PATHS])).split()
    for commit in later[:_MOST_SQUASHES]:
        tree, conflicts = merge_trees(git, commit, head)
        if not (conflicts or differ_in_code(git, commit, tree, tasks_path)):
            return True
    return False


def done_but_unlanded(project: Project, graph: Graph) -> dict[str, str]:
    """The tasks that a person has set to done while their work is on a branch, with its name."""
    found = {}
    for journal, task in running.journals_with_a_branch(project.state_dir, graph):
        if task.status == "done" and _holds_unlanded_work(project, journal):
            found[task.id] = str(journal["branch"])
    return found


def unlanded_notices(project: Project, tasks: Sequence[Task]) -> Iterator[str]:
    """For those of the tasks that are so. An agent's "done" is only a report."""
    done = {task.id for task in tasks if task.status == "done"}
    unlanded = done_but_unlanded(project, tasks[0].graph) if done and not project.report else {}
    for task_id in sorted(done.intersection(unlanded)):
        typed = shlex.quote(task_id)
        yield (
            f"Task {task_id} is done, but its work on {unlanded[task_id]} has not landed, "
            "so its dependents wait.\n"
            f"`taskgraph approve {typed}` lands it, and `taskgraph discard {typed}` drops it."
        )


def held_back(project: Project, graph: Graph, *, in_whole: bool = False) -> set[str]:
    """The tasks and subtasks that would start without such work.

    Where tasks are worked on `in_whole`, one also waits for what its open subtasks need.
    """
    unlanded = done_but_unlanded(project, graph)
    found = set()
    for task in graph.walk() if unlanded else ():
        needed = filter(None, map(graph.find, task.dependencies))
        if not task.finished and any(other.top.id in unlanded for other in needed):
            found.add(task.top.id if in_whole else task.id)
    return found


def _holds_unlanded_work(project: Project, journal: Json) -> bool:
    if journal.get("landed") or project.checkout is None:
        return False
    if journal.get("claimed") or journal.get("has_loose_work"):
        return True
    git, base = Git(project.checkout), journal.get("base")
    head = git.commit_id(f"refs/heads/{journal['branch']}")
    if not (base and head):
        return False
    return not has_landed(git, base, head, "HEAD", project.tasks_path_in_git)

"""What pressing a server's merge button would do to the tasks file."""

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import Git
from taskgraph_git.git.history import FileHistory, open_history
from taskgraph_git.git.text_merge import merge_as_text
from taskgraph_git.merge.changes import Change, changes_between
from taskgraph_git.merge.rules import Rules
from taskgraph_git.merge.versions import merge_versions
from taskgraph_git.resolve.repository import Branches
from taskgraph_git.tasks.clashes import Clash
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.problems import Problem, new_problems


def merge_problems(git: Git, path: str, base: str, head: str, rules: Rules) -> list[Problem]:
    """`base` is the branch that `head` would be merged into."""
    with open_history(git, path) as log:
        commits = log.commit(base), log.commit(head)
        ours, theirs = (log.content(commit) or b"" for commit in commits)
        root, bases = _ancestors(git, log, *commits)
    if not (ours and theirs):
        return new_problems(
            TasksFile(theirs or b"{}", f"The tasks file in {head}"), TasksFile(b"{}")
        )
    old = bases[0]
    for other in bases[1:]:
        old = merge_versions(root, old, other, rules)[0] if old and other else old or other
    wanted, merged = merge_versions(old, ours, theirs, rules, Branches(git.folder, path, *commits))
    hint = f"Merge {base} into the branch in a clone that has the driver, and push that."
    found = [_problem(c.tag, c.task, _clash_words(c), hint) for c in merged.clashes]
    text = merge_as_text(root, bases, ours, theirs)
    if text is None:
        return [*found, _problem(None, None, "As text, the tasks file does not merge.", hint)]
    try:
        result = TasksFile(text, "The server's merge")
        faults = new_problems(result, TasksFile(ours, like=result))
        changes = [] if found else list(changes_between(TasksFile(wanted, like=result), result))
    except TaskgraphError as error:
        return [*found, _problem(None, None, error.message, hint)]
    found += [_problem(c.task.graph.tag, c.task, _change_words(c), hint) for c in changes]
    return found + [fault._replace(hint=hint) if found else fault for fault in faults]


def _ancestors(git: Git, log: FileHistory, ours: str, theirs: str) -> tuple[bytes, list[bytes]]:
    """The file in each merge base, and in the commit that those share."""
    bases = (git.maybe("merge-base", "--all", ours, theirs) or "").split()
    if not bases:
        raise TaskgraphError(
            "The two share no commit in this clone.",
            "If it is shallow, fetch all history: `git fetch --unshallow`.",
        )
    root = git.maybe("merge-base", "--octopus", *bases)
    return (root and log.content(root)) or b"", [log.content(name) or b"" for name in bases]


def _clash_words(clash: Clash) -> str:
    return f"The two sides clash in {clash.field} of {clash.place}."


def _change_words(change: Change) -> str:
    task = f"task {change.task.id} ({change.task.title[:40]})"
    if change.kind == "changed":
        names = ", ".join(each.field for each in change.fields)
        return f"The server would give {task} the wrong {names}."
    return f"The server would {'lose' if change.kind == 'removed' else 'wrongly add'} {task}."


def _problem(tag: str | None, task: Task | None, message: str, hint: str) -> Problem:
    return Problem("server-merge", tag, task.id if task else None, message, hint, [])

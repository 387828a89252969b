"""What a person has decided about a task while the loop has it."""

from taskgraph_git.loop.context import Context
from taskgraph_git.loop.events import Event, Kind
from taskgraph_git.loop.work import Work
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.running import Changes, parts_of


def decision_on(context: Context, file: TasksFile, work: Work) -> Event | None:
    """`file` is the tasks file as it is stored."""
    task = file.locate(work.ref)
    parts = parts_of(task) if task else {}
    changes = Changes(context.run.project.state_dir, work.name, work.prior)
    for key in dict.fromkeys((work.unit, "")):
        part = parts.get(key)
        if part is None and _is_on_its_branch(context):
            return Event(Kind.WITHDRAWN, "it is no longer in the tasks file", status="pending")
        if part is None or not changes.is_decided(key, part):
            continue
        if changes.was_typed(key, part) or _is_on_its_branch(context):
            # A claimed subtask stays as it is if its parent was the one to be stopped.
            status = part.status if key == work.unit else "pending"
            return Event(Kind.WITHDRAWN, f"it was set to {part.status}", status=status)
    return None


def _is_on_its_branch(context: Context) -> bool:
    """On another branch the file differs without anybody having decided anything."""
    return context.target is None or context.target.position().checked_out

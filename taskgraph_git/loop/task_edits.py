"""What an agent changed in its worktree's own copy of the tasks file."""

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import literal
from taskgraph_git.loop.mainline import Mainline
from taskgraph_git.loop.statuses import SAID_FINISHED
from taskgraph_git.loop.work import Work
from taskgraph_git.loop.worktree import Worktree
from taskgraph_git.merge.files import merge_files
from taskgraph_git.run.run import Run
from taskgraph_git.tasks import edits
from taskgraph_git.tasks.fields import WITHDRAWN
from taskgraph_git.tasks.file import TasksFile


def absorb_task_edits(run: Run, mainline: Mainline, tree: Worktree, work: Work) -> None:
    """Merge them into the live file, and take them off the branch."""
    path = mainline.tasks_path
    if tree.git.maybe("diff", "--quiet", work.base, "--", literal(path)) is not None:
        return
    base = tree.git.maybe("merge-base", "HEAD", mainline.ref) or work.base
    before = tree.git.blob(f"{base}:{path}")
    if before is None:
        return
    edited = tree.read(path) or b""
    try:
        _merge_into_live(run, work, TasksFile(before), TasksFile(edited, "its tasks file"))
    except TaskgraphError as error:
        copy = run.ledger.logs / f"{work.name}-tasks.json"
        copy.write_bytes(edited)
        run.notice(f"Task {work.ref.id}: {error.message} Its copy is kept as {copy}.")
    tree.git("checkout", base, "--", literal(path))


def _merge_into_live(run: Run, work: Work, base: TasksFile, theirs: TasksFile) -> None:
    own_status = None
    if run.tag in base.tags and run.tag in theirs.tags:
        old_graph, new_graph = base.graph(run.tag), theirs.graph(run.tag)
        own = new_graph.locate(work.ref)
        for task in [*new_graph.walk()]:
            old = old_graph.locate(task.ref)
            if task.status == (old.status if old else "pending"):
                continue
            if task is own and old:
                # The live status is our claim, which this must replace and not clash with.
                own_status, task.edit()["status"] = task.status, old.raw.get("status")
            elif task.top is not own and task.status in SAID_FINISHED:
                # Its code would be on no branch of its own.
                task.edit()["status"] = old.raw.get("status") if old else "pending"
    with run.project.editing() as live:
        merged = merge_files(base.value, live.value, theirs.value, exact_spend=True)
        live.replace(merged.value)
        found = live.locate(work.ref)
        if own_status and found and found.status not in WITHDRAWN:
            edits.set_field(found, "status", "review" if own_status == "done" else own_status)
    if merged.clashes:
        run.notice(f"Task {work.ref.id} changed tasks in ways that clash. See `taskgraph resolve`.")

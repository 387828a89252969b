"""A task's change, wherever it is: on its own branch, or in the user's history."""

from taskgraph_git.git.command import Git
from taskgraph_git.git.task_commits import Landed, Span, landed_work
from taskgraph_git.tasks import running
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.project import Project

_PLAIN = (
    "--no-color",
    "--no-ext-diff",
    "--no-relative",
    "-M",
    "--src-prefix=a/",
    "--dst-prefix=b/",
)


def change_of(project: Project, task: Task) -> Landed:
    if project.checkout is None:
        return Landed([])
    git, task = Git(project.checkout), task.top
    for journal, owner in running.journals_with_a_branch(project.state_dir, task.graph):
        if not (owner is task and journal.get("base")):
            continue
        if head := git.commit_id(f"refs/heads/{journal['branch']}"):
            base = git.maybe("merge-base", head, journal.get("onto") or "HEAD")
            start = journal.get("fork") or journal["base"]
            return Landed([Span(start if base in (None, head) else base, head)])
    return landed_work(git, task, project.tasks_path_in_git)


def patch_of(project: Project, task: Task) -> str:
    """Without the tasks file. A doubt comes first, as a line that `git apply` skips."""
    spans, doubt = change_of(project, task)
    if not (spans and project.checkout):
        return ""
    git = Git(project.checkout, config={"core.quotePath": "false"})
    code = (":(top)", f":(top,literal,exclude){project.tasks_path_in_git}")
    patches = (git.output("diff", *_PLAIN, *span, "--", *code) for span in spans)
    note = f"Note: {doubt}.\n" if doubt else ""
    return note + b"".join(patches).decode(errors="replace")

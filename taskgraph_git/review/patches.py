"""A task's change, wherever it is: on its own branch, or in the user's history."""

from taskgraph_git.git.command import Git
from taskgraph_git.git.task_commits import Span, landed_spans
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


def spans_of(project: Project, task: Task) -> list[Span]:
    if project.checkout is None:
        return []
    git, task = Git(project.checkout), task.top
    for journal, ref in running.readable_journals(project.state_dir):
        is_own = ref.tag == task.graph.tag and task.graph.locate(ref) is task
        if not (is_own and journal.get("branch") and journal.get("base")):
            continue
        if head := git.commit_id(f"refs/heads/{journal['branch']}"):
            base = git.maybe("merge-base", head, journal.get("onto") or "HEAD")
            return [Span(journal["base"] if base in (None, head) else base, head)]
    return landed_spans(git, task) or []


def patch_of(project: Project, spans: list[Span]) -> str:
    """Without the tasks file."""
    if not (spans and project.checkout):
        return ""
    git = Git(project.checkout, config={"core.quotePath": "false"})
    code = (":(top)", f":(top,literal,exclude){project.tasks_path_in_git}")
    patches = (git.output("diff", *_PLAIN, *span, "--", *code) for span in spans)
    return b"".join(patches).decode(errors="replace")

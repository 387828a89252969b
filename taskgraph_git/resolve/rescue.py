"""Finishing a merge of the tasks file in a clone where git had no driver to call."""

from taskgraph_git.config import merge_rules
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import Git
from taskgraph_git.merge.changes import changes_between
from taskgraph_git.merge.rules import Rules
from taskgraph_git.merge.versions import merge_versions
from taskgraph_git.resolve.markers import split_markers
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.clashes import CLASHES, clashes_of
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.jsontext import JsonText, NotJson
from taskgraph_git.tasks.project import Project


def is_unmerged(project: Project) -> bool:
    return bool(project.checkout and Git(project.root)("ls-files", "-u", "--", _name(project)))


def stage(project: Project) -> bool:
    if project.checkout is None:
        return False
    Git(project.root)("add", "--force", "--", _name(project))
    return True


def rescue_text_merge(project: Project) -> str | None:
    """Merge the file properly if git left markers, or only our side. Says so when it did."""
    with project.lock():
        if not project.tasks_path.exists():
            return None
        current = disk.read_limited(project.tasks_path)
        versions = _versions_to_merge(project, current)
        if versions is None:
            return None
        try:
            text, merged = merge_versions(*versions, merge_rules(project))
        except NotJson as error:
            raise TaskgraphError(
                f"The sides cannot be merged field by field: {error.message}",
                f"Edit {_name(project)} by hand, or take one side with `git checkout --ours` "
                "or `--theirs`. Nothing was changed.",
            ) from None
        if text == current:
            return None
        copy = project.state_dir / "tasks-before-rescue.json"
        disk.replace_file(copy, current)
        disk.replace_file(project.tasks_path, text)
    moves = [f"Task {task.id} {words}." for task, words in merged.news]
    return "\n".join(
        [
            f"Merged the tasks file field by field. It was saved first, as {project.shown(copy)}",
            *moves,
        ]
    )


def _versions_to_merge(project: Project, current: bytes) -> tuple[bytes, bytes, bytes] | None:
    base = ours = theirs = None
    if is_unmerged(project):
        base, ours, theirs = (Git(project.root).blob(f":{n}:./{_name(project)}") for n in (1, 2, 3))
    try:
        JsonText(current, _name(project))
    except NotJson:
        # Without markers it is a slip in someone's own edits, which a new merge would undo.
        if not (split := split_markers(current)):
            return None
        if not (ours and theirs):
            return _sides_of_last_merge(project, current) or split
    else:
        if not (ours and theirs):
            return None
        if current != ours or project.was_settled_here():
            is_ours_alone = _lacks_incoming_side(base or b"", ours, theirs, current)
            return (base or b"", current, theirs) if is_ours_alone else None
    return (base or b"", ours, theirs) if ours and theirs else None


def _lacks_incoming_side(base: bytes, ours: bytes, theirs: bytes, current: bytes) -> bool:
    """When the driver's program is not found, git keeps our side, which may be edited since."""

    def changes_in(text: bytes) -> set[tuple[str, ...]]:
        return {
            (change.task.graph.tag, change.task.id, change.task.title, field)
            for change in changes_between(mine, TasksFile(text, like=mine))
            if not clashes_of(change.task.top)
            for field in [each.field for each in change.fields] or [change.kind]
        }

    try:
        mine = TasksFile(ours)
        incoming = changes_in(merge_versions(base, ours, theirs, Rules())[0])
    except TaskgraphError:
        return False  # A side is broken, and the file was put right by hand.
    has_run = CLASHES.encode() in current and CLASHES.encode() not in ours
    return bool(incoming) and not has_run and incoming.isdisjoint(changes_in(current))


def _sides_of_last_merge(project: Project, current: bytes) -> tuple[bytes, bytes, bytes] | None:
    """For markers that were committed. They seldom hold the base, and the history does."""
    git, name = Git(project.root), _name(project)
    merge = project.checkout and git.maybe("log", "-1", "--format=%H", "--", name)
    base = merge and git.maybe("merge-base", f"{merge}^1", f"{merge}^2")
    if not base or git.blob(f"{merge}:./{name}") != current:
        return None
    old, ours, theirs = (git.blob(f"{c}:./{name}") for c in (base, f"{merge}^1", f"{merge}^2"))
    return (old or b"", ours, theirs) if ours and theirs else None


def _name(project: Project) -> str:
    return project.shown(project.tasks_path)

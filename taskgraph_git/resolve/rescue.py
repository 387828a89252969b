"""Finishing a merge of the tasks file that git made without the driver."""

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import Git, literal
from taskgraph_git.git.conflicts import Sides, sides_of
from taskgraph_git.merge.rules import Rules
from taskgraph_git.merge.versions import merge_versions
from taskgraph_git.resolve import record
from taskgraph_git.resolve.dropped import drops_a_side
from taskgraph_git.resolve.markers import split_markers
from taskgraph_git.resolve.repository import RunningMerge
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.jsontext import JsonText, NotJson
from taskgraph_git.tasks.project import Project


def is_unmerged(project: Project) -> bool:
    return bool(project.checkout and Git(project.root)("ls-files", "-u", "--", _spec(project)))


def stage(project: Project) -> bool:
    if project.checkout is None:
        return False
    Git(project.root)("add", "--force", "--", _spec(project))
    return True


def record_result(project: Project) -> None:
    """The file as it is now is what the user chose, however little of one side it holds."""
    if sides := _sides_in_index(project):
        result = disk.read_limited(project.tasks_path)
        record.add(project.git_dir, sides.ours, sides.theirs, result)


def rescue(project: Project, rules: Rules) -> list[str]:
    """Merge the file properly if it has markers, or lacks a side. Returns what to tell the user."""
    with project.lock():
        if not project.tasks_path.exists():
            return []
        current = disk.read_limited(project.tasks_path)
        sides = _sides_in_index(project)
        try:
            found = _merge_again(project, sides, current, rules)
        except NotJson as error:
            raise TaskgraphError(
                f"The sides cannot be merged field by field: {error.message}",
                f"Edit {project.shown(project.tasks_path)} by hand, or take one side with "
                "`git checkout --ours` or `--theirs`. Nothing was changed.",
            ) from None
        if found is None:
            return []
        text, news = found
        copy = project.state_dir / "tasks-before-rescue.json"
        disk.replace_file(copy, current)
        disk.replace_file(project.tasks_path, text)
        if sides:
            record.add(project.git_dir, sides.ours, sides.theirs)
        if sides and not is_unmerged(project):
            stage(project)  # What was staged before must not be committed in its place.
    return [
        f"Merged the tasks file field by field. It was saved first, as {project.shown(copy)}",
        *news,
    ]


def _merge_again(
    project: Project, sides: Sides | None, current: bytes, rules: Rules
) -> tuple[bytes, list[str]] | None:
    try:
        JsonText(current, "")
    except NotJson:
        # Without markers it is a slip in someone's own edits, which a new merge would undo.
        if not (split := split_markers(current)):
            return None
        return _merge(
            project, sides or _sides_of_last_merge(project, current) or Sides(*split), rules
        )
    top = project.checkout
    if not (top and sides and drops_a_side(top, project.tasks_path_in_git, sides, current)):
        return None
    text, news = _merge(project, sides, rules)
    if current not in sides:
        text = merge_versions(sides.base, text, current, rules)[0]  # Keeps edits made since.
    return text, news


def _merge(project: Project, sides: Sides, rules: Rules) -> tuple[bytes, list[str]]:
    repository = None
    if top := project.checkout:
        repository = RunningMerge(top, project.tasks_path_in_git, sides.ours, sides.theirs)
    text, merged = merge_versions(*sides, rules, repository)
    return text, [f"Task {task.id} {words}." for task, words in merged.news]


def _sides_in_index(project: Project) -> Sides | None:
    if project.checkout is None:
        return None
    return sides_of(Git(project.checkout), project.git_dir, project.tasks_path_in_git)


def _sides_of_last_merge(project: Project, current: bytes) -> Sides | None:
    """For markers that were committed. They seldom hold the base, and the history does."""
    if project.checkout is None:
        return None
    git, path = Git(project.checkout), project.tasks_path_in_git
    merge = git.maybe("log", "-1", "--format=%H", "--", _spec(project))
    base = merge and git.maybe("merge-base", f"{merge}^1", f"{merge}^2")
    if not base or git.blob(f"{merge}:{path}") != current:
        return None
    old, ours, theirs = (git.blob(f"{c}:{path}") for c in (base, f"{merge}^1", f"{merge}^2"))
    return Sides(old or b"", ours, theirs) if ours and theirs else None


def _spec(project: Project) -> str:
    return literal(project.tasks_path_in_git)

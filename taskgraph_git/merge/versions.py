"""Merging the three versions of a file, from bytes to bytes."""

from taskgraph_git.merge.files import Merged, merge_files
from taskgraph_git.merge.outside import Outside, Repository
from taskgraph_git.merge.rules import Rules
from taskgraph_git.tasks.file import TasksFile


def merge_versions(
    base: bytes, ours: bytes, theirs: bytes, rules: Rules, repository: Repository | None = None
) -> tuple[bytes, Merged]:
    """The merged file, in our side's layout. An empty base means that both sides added it."""
    mine = TasksFile(ours, "our side")
    other = TasksFile(theirs, "the incoming side", like=mine)
    old = TasksFile(base, "the merge base", like=mine).value if base.strip() else {}
    outside = Outside(repository or Repository(), like=mine)
    merged = merge_files(old, mine.value, other.value, rules, outside)
    return mine.source.render(merged.value), merged

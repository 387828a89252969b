"""Merging the three versions of a file, from bytes to bytes."""

from collections.abc import Mapping
from typing import Any

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.merge.files import Merged, merge_files
from taskgraph_git.tasks.file import TasksFile


def wants_exact_spend(config: Any) -> bool:
    section = config.get("merge") if isinstance(config, Mapping) else None
    setting = str(section.get("spend", "flag") if isinstance(section, Mapping) else "flag").lower()
    if setting not in ("exact", "flag"):
        raise TaskgraphError(
            f'merge.spend in the config cannot be "{setting}".', 'Use "exact" or "flag".'
        )
    return setting == "exact"


def merge_versions(
    base: bytes, ours: bytes, theirs: bytes, *, exact_spend: bool
) -> tuple[bytes, Merged]:
    """The merged file, in our side's layout. An empty base means that both sides added it."""
    mine = TasksFile(ours, "our side")
    other = TasksFile(theirs, "the incoming side", like=mine)
    old = TasksFile(base, "the merge base", like=mine).value if base.strip() else {}
    merged = merge_files(old, mine.value, other.value, exact_spend=exact_spend)
    return mine.source.render(merged.value), merged

"""A task followed through the base and both sides."""

from taskgraph_git.merge.members import interleave
from taskgraph_git.tasks.graph import Task


class Lineage:
    __slots__ = ("base", "latest", "ours", "parent", "theirs")

    def __init__(
        self, base: Task | None, ours: Task | None, theirs: Task | None, parent: Lineage | None
    ) -> None:
        latest = ours or theirs or base
        assert latest
        self.base = base
        self.ours = ours
        self.theirs = theirs
        self.latest = latest
        self.parent = parent

    @property
    def versions(self) -> tuple[Task | None, Task | None, Task | None]:
        return self.base, self.ours, self.theirs

    @property
    def sides(self) -> list[Task]:
        """Our version and theirs, as far as they exist."""
        return [task for task in (self.ours, self.theirs) if task]

    @property
    def filled_from_base(self) -> tuple[Task | None, Task | None, Task | None]:
        """The versions, as if a side that removed it had left it alone."""
        return self.base, self.ours or self.base, self.theirs or self.base

    @property
    def untouched(self) -> bool:
        base, ours, theirs = self.base, self.ours, self.theirs
        return bool(base and ours and theirs and base.raw is ours.raw is theirs.raw)

    @property
    def removed(self) -> bool:
        """By one side, or by both."""
        return self.base is not None and (self.ours is None or self.theirs is None)

    @property
    def removed_on_one_side(self) -> bool:
        return self.base is not None and (self.ours is None) != (self.theirs is None)


# What a dependency names. A string is an id that belongs to no task.
Target = Lineage | str


def in_order(lineages: list[Lineage], ours: list[Task], theirs: list[Task]) -> list[Lineage]:
    """Our order, or theirs if only they changed it, with the other side's additions in place."""
    lineage_of = {task: each for each in lineages for task in (each.ours, each.theirs) if task}
    leading = [lineage_of[task] for task in ours]
    other = [lineage_of[task] for task in theirs]
    as_in_base = [each for each in lineages if each.base and each.ours and each.theirs]
    everywhere = set(as_in_base)

    def is_reordered(side: list[Lineage]) -> bool:
        return [each for each in side if each in everywhere] != as_in_base

    if is_reordered(other) and not is_reordered(leading):
        leading, other = other, leading
    return [
        *interleave(leading, other),
        *(each for each in lineages if not (each.ours or each.theirs)),
    ]

"""Pass 2: which tasks stay. What one side removed stays if the other changed it or needs it."""

from collections.abc import Collection

from taskgraph_git.merge.identity import match
from taskgraph_git.merge.lineage import Lineage, Target
from taskgraph_git.merge.match import Guess, Matches
from taskgraph_git.merge.outside import Outside
from taskgraph_git.merge.past import look_back
from taskgraph_git.merge.plain import GAP, plain_fields, stray_subtasks
from taskgraph_git.merge.values import is_timestamp
from taskgraph_git.tasks import fields, marks, receipts
from taskgraph_git.tasks.clashes import WHOLE_TASK, fields_in_clash
from taskgraph_git.tasks.fields import PARENT_FIELDS
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json, same


class Kept:
    def __init__(
        self, changed: dict[Lineage, list[Target]], disputed: set[Lineage], doubts: list[Guess]
    ) -> None:
        # The tasks and subtasks that stay and have to be built, with what each needs.
        # The rest are copied.
        self.changed = changed
        # Those that stay though one side removed them.
        self.disputed = disputed
        # The guesses that the outcome depends on: both tasks stay.
        self.doubts = doubts

    def __contains__(self, each: Lineage) -> bool:
        return not each.removed or each in self.changed


def keep(matches: Matches, promoted: Collection[str], outside: Outside) -> Kept:
    """`promoted` are the base's ids of tasks that count as changed, having been subtasks."""
    changed = _staying_and_changed(matches, promoted)
    rescued = {each for each in changed if each.removed}
    removed_earlier, more_guesses = look_back(matches, changed, outside)
    disputed, doubts = rescued | removed_earlier, []
    for guess in (*matches.guesses, *more_guesses):
        both = {each for each in (guess.ours, guess.theirs) if each}
        if not both <= changed.keys():
            continue
        if len(both) == 1:
            disputed |= both
        else:
            disputed -= both
            doubts.append(guess)
    needs = {each: _with_rescued(matches, each, rescued) for each in changed}
    return Kept(needs, disputed, doubts)


def _staying_and_changed(matches: Matches, promoted: Collection[str]) -> dict[Lineage, None]:
    found: dict[Lineage, None] = {}
    pending = [each for each in matches.tasks if not each.untouched and _stays(matches, each)]
    pending += [e for e in matches.tasks if e.base and e.base.id in promoted and e.sides]
    while pending:
        each = pending.pop()
        if each not in found:
            found[each] = None
            pending += [child for child in matches.children(each) if _stays(matches, child)]
            pending += [other for other in _needed_by(matches, each) if other.removed_on_one_side]
    return found


def _with_rescued(matches: Matches, each: Lineage, rescued: set[Lineage]) -> list[Target]:
    """A link went with the task that it named. While that removal is disputed, it stays."""
    targets = matches.merged_targets(each)
    if not (each.base and rescued):
        return targets
    named = (target for task in each.sides for target in matches.targets(task))
    return list(dict.fromkeys([*targets, *(target for target in named if target in rescued)]))


def _needed_by(matches: Matches, each: Lineage) -> list[Lineage]:
    named = matches.merged_targets(each)
    if not each.base:
        named = [*named, *matches.targets(each.theirs)]  # A clash may yet be settled that way.
    targets = [target for target in named if isinstance(target, Lineage)]
    if matches.guesses and each.base and each.ours and each.theirs:
        targets += _unlinked_guesses(matches, each)
    return [*targets, *(target.parent for target in targets if target.parent)]


def _unlinked_guesses(matches: Matches, each: Lineage) -> list[Lineage]:
    """Tasks that one side stopped waiting for, while the other waits for what may be the same."""
    linked = {target for task in each.sides for target in matches.targets(task)}
    dropped = [t for t in matches.targets(each.base) if isinstance(t, Lineage) and t not in linked]
    return [
        target
        for target in dropped
        for guess in matches.guesses
        if guess.base is target.base and not linked.isdisjoint([guess.ours, guess.theirs])
    ]


def _stays(matches: Matches, each: Lineage) -> bool:
    if each.base and each.removed_on_one_side:
        return _was_changed(matches, each.base, each.latest)
    return not each.removed


def _was_changed(matches: Matches, base: Task, side: Task) -> bool:
    """Whether a side changed more than its spelling or its number."""
    if base.raw is side.raw:
        return False
    settled = fields_in_clash(base.raw) - fields_in_clash(side.raw)
    was_kept_on_purpose = not settled.isdisjoint(WHOLE_TASK)
    return (
        was_kept_on_purpose
        or _fields_differ(_content(base), _content(side))
        or receipts.account_of(base.raw) != receipts.account_of(side.raw)
        or _links_differ(matches, base, side)
        or _subtasks_differ(matches, base, side)
    )


def _content(task: Task) -> Json:
    plain = plain_fields(task)
    metadata = {k: v for k, v in fields.metadata_of(plain).items() if k not in marks.KEYS}
    return plain | {"metadata": metadata}


def _fields_differ(old: Json, new: Json) -> bool:
    for key in (old.keys() | new.keys()) - {*PARENT_FIELDS}:
        before, after = old.get(key), new.get(key)
        if GAP in (before, after) or is_timestamp(key, after):
            continue
        if not fields.equivalent(key, before, after):
            return True
    return False


def _links_differ(matches: Matches, base: Task, side: Task) -> bool:
    """Dropping a link to a task that the side removed does not count."""
    differing = {*matches.targets(base)} ^ {*matches.targets(side)}
    return any(
        isinstance(target, Lineage) and any(task.graph is side.graph for task in target.sides)
        for target in differing
    )


def _subtasks_differ(matches: Matches, base: Task, side: Task) -> bool:
    if base.parent:
        return False
    pairs = match(base.subtasks, side.subtasks)
    return (
        not len(pairs) == len(base.subtasks) == len(side.subtasks)
        or not same(stray_subtasks(base), stray_subtasks(side))
        or any(_was_changed(matches, old, new) for old, new in pairs.items())
    )

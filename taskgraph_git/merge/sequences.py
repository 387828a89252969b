"""Three-way merge of text, line by line, and of other ordered things."""

from collections.abc import Hashable, Sequence
lazy from difflib import SequenceMatcher

# difflib takes quadratic time or worse. Past these it skips common lines, and then gives up.
_MOST_LINES_IN_FULL = 400
_MOST_LINES = 3000

# The part of the base that is replaced, and what replaces it.
type _Hunk[Item] = tuple[int, int, tuple[Item, ...]]


def merge_text(base: str, ours: str, theirs: str, *, is_log: bool) -> str | None:
    """Both sides' edits, or None where they overlap. In a log, both may add to the end."""
    if is_log and (way := _way_of_adding(base, ours)) and way == _way_of_adding(base, theirs):
        for shorter, longer in ((ours, theirs), (theirs, ours)):
            if _way_of_adding(shorter, longer):
                return longer
        incoming = theirs[len(base) :]
        added = "\n".join(_not_yet_in(ours[len(base) :].split("\n"), incoming.split("\n")))
        has_gap = not added or (added == incoming and added[0].isspace())
        return ours + ("" if has_gap else "\n") + added
    end = "\n" * all(text.endswith("\n") for text in (base, ours, theirs))
    old, mine, other = (text.removesuffix(end).split("\n") for text in (base, ours, theirs))
    merged = merge_sequence(old, mine, other, is_log=is_log)
    return None if merged is None else "\n".join(merged) + end


def _way_of_adding(base: str, side: str) -> str:
    """Whether it adds "lines" or "words" to the end. To make 80 into 8080 is neither."""
    if not side.startswith(base):
        return ""
    joint = (base[-1:] or "\n") + side[len(base) : len(base) + 1]
    return "lines" if {*joint} & {*"\r\n"} else "words" if {*joint} & {*" \t。"} else ""


def merge_sequence[Item: Hashable](
    base: Sequence[Item], ours: Sequence[Item], theirs: Sequence[Item], *, is_log: bool
) -> list[Item] | None:
    hunks = dict.fromkeys([*_hunks(base, ours), *_hunks(base, theirs)])
    merged: list[Item] = []
    done = 0
    inserted: tuple[Item, ...] = ()
    for start, end, items in sorted(hunks, key=lambda hunk: hunk[:2]):
        if start < done:
            return None
        if inserted and start == end == done:
            if not (is_log and start == len(base)):
                return None
            items = tuple(_not_yet_in(inserted, items))
        merged += [*base[done:start], *items]
        done, inserted = end, items if start == end else ()
    return [*merged, *base[done:]]


def _hunks[Item: Hashable](base: Sequence[Item], side: Sequence[Item]) -> list[_Hunk[Item]]:
    hunks: list[_Hunk[Item]] = []
    for start, end, first, last in _differences(base, side):
        if start < end == len(base) and last - first > end - start:
            # The end was edited and added to; apart, the other side can add to it too.
            cut = first + end - start
            hunks += [(start, end, tuple(side[first:cut])), (end, end, tuple(side[cut:last]))]
        else:
            hunks.append((start, end, tuple(side[first:last])))
    return hunks


def _differences[Item: Hashable](base: Sequence[Item], side: Sequence[Item]) -> list[list[int]]:
    # Where lines repeat, difflib would move an edit that the two ends pin down.
    head = _shared_opening(base, side)
    tail = _shared_opening(base[head:][::-1], side[head:][::-1])
    old, new = base[head : len(base) - tail], side[head : len(side) - tail]
    size = max(len(old), len(new))
    if size > _MOST_LINES:
        return [[head, head + len(old), head, head + len(new)]]
    steps = SequenceMatcher(None, old, new, autojunk=size > _MOST_LINES_IN_FULL).get_opcodes()
    return [[head + at for at in step[1:]] for step in steps if step[0] != "equal"]


def _shared_opening[Item: Hashable](a: Sequence[Item], b: Sequence[Item]) -> int:
    pairs = enumerate(zip(a, b, strict=False))
    return next((index for index, (x, y) in pairs if x != y), min(len(a), len(b)))


def _not_yet_in[Item: Hashable](ours: Sequence[Item], theirs: Sequence[Item]) -> Sequence[Item]:
    """Their addition, less the opening that a squash or cherry-pick already brought us."""

    def ends_entry(items: Sequence[Item], length: int) -> bool:
        """Only whole entries count: single lines repeat by chance."""
        last = items[length - 1]
        is_closed = str(last).startswith("{")  # In a list, an object is an entry.
        return last != "" and (length == len(items) or items[length] == "" or is_closed)

    repeated = 0
    # The blank lines before an addition differ with what it was added to.
    gap = next((index for index, item in enumerate(theirs) if item != ""), 0)
    addition = theirs[gap:]
    for start in range(min(len(ours), _MOST_LINES)):
        if len(ours) - start <= repeated:
            break
        mine = ours[start:]
        length = _shared_opening(mine, addition)
        while length and not (ends_entry(addition, length) and ends_entry(mine, length)):
            length -= 1
        repeated = max(repeated, length)
    return addition[repeated:] if repeated else theirs

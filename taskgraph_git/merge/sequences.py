"""Three-way merge of text, line by line, and of other ordered things."""

from collections.abc import Hashable, Sequence
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)
# The part of the base that is replaced, and what replaces it.
_Hunk = tuple[int, int, tuple[Item, ...]]


def merge_text(base: str, ours: str, theirs: str, *, is_log: bool) -> str | None:
    """Both sides' edits, or None where they overlap. In a log, both may add to the end."""
    if is_log and (way := _way_of_adding(base, ours)) and way == _way_of_adding(base, theirs):
        for shorter, longer in ((ours, theirs), (theirs, ours)):
            if _way_of_adding(shorter, longer):
                return longer
        lines = _not_yet_in(ours[len(base) :].split("\n"), theirs[len(base) :].split("\n"))
        added = "\n".join(lines)
        return ours + ("\n" if added and not added[0].isspace() else "") + added
    merged = merge_sequence(base.split("\n"), ours.split("\n"), theirs.split("\n"), is_log=is_log)
    return None if merged is None else "\n".join(merged)


def _way_of_adding(base: str, side: str) -> str:
    """Whether it adds "lines" or "words" to the end. To make 80 into 8080 is neither."""
    if not side.startswith(base):
        return ""
    joint = (base[-1:] or "\n") + side[len(base) : len(base) + 1]
    return "lines" if {*joint} & {*"\r\n"} else "words" if {*joint} & {*" \t。"} else ""


def merge_sequence(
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


def _hunks(base: Sequence[Item], side: Sequence[Item]) -> list[_Hunk[Item]]:
    from difflib import SequenceMatcher

    hunks: list[_Hunk[Item]] = []
    for kind, start, end, first, last in SequenceMatcher(None, base, side).get_opcodes():
        if kind == "replace" and end == len(base) and last - first > end - start:
            # The end was edited and added to; apart, the other side can add to it too.
            cut = first + end - start
            hunks += [(start, end, tuple(side[first:cut])), (end, end, tuple(side[cut:last]))]
        elif kind != "equal":
            hunks.append((start, end, tuple(side[first:last])))
    return hunks


def _not_yet_in(ours: Sequence[Item], theirs: Sequence[Item]) -> Sequence[Item]:
    """Their addition, less the opening that a squash or cherry-pick already brought us."""
    repeated = 0
    for start in range(len(ours)):
        length = 0
        while (
            length < min(len(theirs), len(ours) - start) and ours[start + length] == theirs[length]
        ):
            length += 1
        # Away from the start only whole paragraphs count: single lines repeat by chance.
        while length and start and length < len(theirs) and theirs[length] != "":
            length -= 1
        while length and theirs[length - 1] == "":
            length -= 1
        repeated = max(repeated, length)
        if repeated >= len(ours) - start:
            break
    return theirs[repeated:]

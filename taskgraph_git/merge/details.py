"""Three-way merge of `details`: a text, followed by dated notes.

Notes merge as a set, so one that a squash or a pick has already brought is not added again.
"""

import re
from collections import Counter

from taskgraph_git.merge.members import interleave, trivial
from taskgraph_git.merge.sequences import merge_text
from taskgraph_git.tasks.notes import STAMP

# Ours, and Task Master's.
_NOTE_START = rf"(?m)^(?={STAMP}|<info added on )"
# A note's first line, and how many notes before it have that line.
_Key = tuple[str, int]
_OPENING: _Key = ("", 0)


def merge_details(base: str | None, ours: str, theirs: str) -> str | None:
    """None where they clash. There is no `base` when both sides added the task."""
    old, mine, other = _parts(base or ""), _parts(ours), _parts(theirs)
    is_rewritten_twice = old.keys() - mine.keys() - other.keys()
    if base is not None and (is_rewritten_twice or len(old | mine | other) == 1):
        return merge_text(base, ours, theirs, is_log=True)
    if base is None and mine[_OPENING].rstrip() != other[_OPENING].rstrip():
        return None
    merged = ""
    for key in interleave(list(mine), list(other)):
        before, one, another = (_text_of(side, key) for side in (old, mine, other))
        text = trivial(before, one, another)
        if text is NotImplemented:
            if one is None or another is None:
                return None
            text = merge_text(key[0] if before is None else before, one, another, is_log=True)
            if text is None:
                return None
        if text:
            merged += text + _gap_after(mine.get(key) or other[key], ours)
    return merged.rstrip() + ours[len(ours.rstrip()) :]


def _parts(text: str) -> dict[_Key, str]:
    """The opening text and each note, with the space that follows it."""
    opening, *notes = re.split(_NOTE_START, text)
    parts = {_OPENING: opening}
    seen: Counter[str] = Counter()
    for note in notes:
        first_line = note.partition("\n")[0].rstrip()
        parts[first_line, seen[first_line]] = note
        seen[first_line] += 1
    return parts


def _text_of(parts: dict[_Key, str], key: _Key) -> str | None:
    return parts[key].rstrip() if key in parts else None


def _gap_after(part: str, ours: str) -> str:
    gap = part[len(part.rstrip()) :]
    if gap.count("\n") > 1 or ("\n" in gap and not ours.endswith(part)):
        return gap
    return "\n" if part.rstrip().endswith(">") and "</info" in part else "\n\n"

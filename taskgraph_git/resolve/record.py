"""The record that two sides were merged field by field.

When the driver's program is missing, git leaves our side alone, which can look just like a clash
that was settled. The record is kept in the working tree's git folder.
"""

from contextlib import suppress
from hashlib import blake2s
from pathlib import Path

from taskgraph_git.git.operations import read_note

_NAME = "taskgraph-merged"
# Several files can clash in one merge, and the loop merges too.
_MOST_ENTRIES = 50


def add(git_dir: Path | None, *texts: bytes) -> None:
    """`texts` are our side and theirs, then the result if `resolve` made it."""
    if git_dir:
        entries = [*read_note(git_dir, _NAME).split(), _key(texts)][-_MOST_ENTRIES:]
        with suppress(OSError):  # Without it, the merge is only done again.
            (git_dir / _NAME).write_text("\n".join(entries))


def has(git_dir: Path | None, *texts: bytes) -> bool:
    return _key(texts) in read_note(git_dir, _NAME).split()


def _key(texts: tuple[bytes, ...]) -> str:
    # git may convert line ends on the way into the index.
    return "-".join(blake2s(t.replace(b"\r", b""), digest_size=8).hexdigest() for t in texts)

"""The two sides of a file that git merged as text."""

import re

_CONFLICT = re.compile(
    rb"^<{7}[^\n]*\n(.*?)(?:^\|{7}[^\n]*\n(.*?))?^={7}\r?\n(.*?)^>{7}[^\n]*(?:\n|\Z)",
    re.MULTILINE | re.DOTALL,
)


def split_markers(text: bytes) -> tuple[bytes, bytes, bytes] | None:
    """Base, ours and theirs. The base is empty unless the markers hold it."""
    conflicts = list(_CONFLICT.finditer(text))
    if not conflicts:
        return None
    has_base = all(conflict[2] is not None for conflict in conflicts)
    base = _CONFLICT.sub(rb"\2", text) if has_base else b""
    return base, _CONFLICT.sub(rb"\1", text), _CONFLICT.sub(rb"\3", text)

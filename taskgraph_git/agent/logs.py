"""An agent's output, as lines of JSON whose shape cannot be relied on."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from taskgraph_git.tasks.jsontext import Json

MAX_LINE_BYTES = 64 * 1024 * 1024


def part(holder: Json, key: str) -> Json:
    value = holder.get(key)
    return value if isinstance(value, dict) else {}


def parts(holder: Json, key: str) -> list[Json]:
    value = holder.get(key)
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def whole(value: Any) -> int:
    """A count, or 0 for anything that is not one."""
    if isinstance(value, int | float) and 0 <= value < 1e15:
        return int(value)
    return 0


class LogReader:
    """Follows a log that is still being written. Text that is not JSON becomes a `text` line."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._position = 0
        self._skipping = False

    def new_lines(self, *, finished: bool = False) -> Iterator[Json]:
        if not self._path.exists():
            return
        with self._path.open("rb") as file:
            file.seek(self._position)
            while line := file.readline(MAX_LINE_BYTES):
                ends, too_long = line.endswith(b"\n"), len(line) == MAX_LINE_BYTES
                if not (ends or too_long or finished):
                    return
                self._position += len(line)
                skip, self._skipping = self._skipping or too_long, not ends
                if not skip and line.strip():
                    yield _parse(line)


def _parse(line: bytes) -> Json:
    text = line.decode("utf-8-sig", errors="replace")
    try:
        value = json.loads(text)
    except ValueError, RecursionError:
        value = None
    if isinstance(value, dict):
        return value
    return {"type": "text", "text": text.rstrip()}

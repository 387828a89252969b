"""Reading what Claude Code prints with `--output-format stream-json`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from taskgraph_git.spend.tokens import Tokens
from taskgraph_git.tasks.jsontext import Json

MAX_LINE_BYTES = 64 * 1024 * 1024
_USAGE_KEYS = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
)
_TELLING_INPUTS = ("command", "file_path", "pattern", "url", "query", "description")


def part(holder: Json, key: str) -> Json:
    value = holder.get(key)
    return value if isinstance(value, dict) else {}


def parts(holder: Json, key: str) -> list[Json]:
    value = holder.get(key)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def whole(value: Any) -> int:
    """A count, or 0 for anything that is not one."""
    return int(value) if isinstance(value, int | float) and 0 <= value < 1e15 else 0


def tokens_in(usage: Json) -> Tokens:
    return Tokens(*(whole(usage.get(key)) for key in _USAGE_KEYS))


def describe_tool(name: Any, given: Json) -> str:
    detail = next((given[key] for key in _TELLING_INPUTS if key in given), "")
    return f"{name} {detail}".strip()


class LogReader:
    """Follows a log that is still being written. Text that is not JSON becomes a `text` event."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._position = 0
        self._skipping = False

    def new_events(self, *, finished: bool = False) -> Iterator[Json]:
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
        event = json.loads(text)
    except (ValueError, RecursionError):
        event = None
    return event if isinstance(event, dict) else {"type": "text", "text": text.rstrip()}


class Transcript:
    """What the events of one process add up to."""

    def __init__(self) -> None:
        self.started = False
        self.session: str | None = None
        self.model = ""
        self.results: list[Json] = []
        self.last_text = ""
        self.action = ""
        self.context_tokens = 0
        self.api_error: Json = {}
        self.rate_limit: Json = {}
        self.key_rejections = 0
        self.calls: dict[str, tuple[str, Tokens]] = {}
        self.changed_calls: list[str] = []
        self._streaming = ""

    def feed(self, event: Json) -> None:
        kind = event.get("type")
        self.started = True
        if isinstance(event.get("session_id"), str):
            self.session = event["session_id"]
        if kind == "result":
            self.results.append(event)
        elif kind == "assistant":
            self._assistant(event)
        elif kind == "stream_event":
            self._partial(part(event, "event"))
        elif kind == "rate_limit_event":
            self.rate_limit = part(event, "rate_limit_info")
        elif kind == "text":
            self.last_text = str(event.get("text"))
        elif event.get("subtype") == "init":
            self.model = str(event.get("model") or "")
        elif event.get("subtype") == "api_retry":
            self.action = f"Retrying after {event.get('error')}"
            self.key_rejections += event.get("error") == "authentication_failed"

    def _assistant(self, event: Json) -> None:
        message = part(event, "message")
        is_main = not event.get("parent_tool_use_id")
        for block in parts(message, "content"):
            if block.get("type") == "tool_use":
                self.action = describe_tool(block.get("name"), part(block, "input"))
            elif block.get("type") == "text" and is_main:
                self.last_text = str(block.get("text"))
        if message.get("model") == "<synthetic>" or event.get("error"):
            if is_main:
                self.api_error = event
            return
        self.key_rejections = 0
        call = str(message.get("id") or len(self.calls))
        self._count(call, str(message.get("model") or self.model), part(message, "usage"))
        if is_main:
            self.api_error = {}
            self.context_tokens = self.calls[call][1].context

    def _partial(self, inner: Json) -> None:
        if inner.get("type") == "message_start":
            self._streaming = str(part(inner, "message").get("id"))
            self.action = "Thinking"
        elif inner.get("type") == "message_delta" and self._streaming in self.calls:
            self._count(self._streaming, self.calls[self._streaming][0], part(inner, "usage"))

    def _count(self, call: str, model: str, usage: Json) -> None:
        # Each block of a message repeats its usage, and only the last count of output is real.
        before = self.calls.get(call, (model, Tokens()))[1]
        tokens = Tokens(*map(max, before, tokens_in(usage)))
        if call not in self.calls or tokens != before:
            self.calls[call] = (model, tokens)
            self.changed_calls.append(call)

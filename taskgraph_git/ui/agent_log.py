"""An agent's events as something that people can read."""

from collections.abc import Iterator

from taskgraph_git.agent.stream import describe_tool, part, parts
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.ui.text import count, paint, safe

_RESULT_LINES = 6
_LINE_LENGTH = 300


def log_lines(event: Json) -> Iterator[str]:
    indent = "    " if event.get("parent_tool_use_id") else ""
    if event.get("type") == "text":
        yield safe(str(event.get("text")))
    elif event.get("subtype") == "api_retry":
        yield paint(safe(f"Retrying after {event.get('error')}"), "yellow")
    for block in parts(part(event, "message"), "content"):
        if block.get("type") == "text" and event.get("type") == "assistant":
            yield from (indent + line for line in safe(str(block.get("text"))).splitlines())
        elif block.get("type") == "tool_use":
            first, *rest = _cut(describe_tool(block.get("name"), part(block, "input")))
            yield f"{indent}{paint('›', 'cyan')} {first}"
            yield from (f"{indent}  {line}" for line in rest)
        elif block.get("type") == "tool_result":
            texts = [str(piece.get("text", "")) for piece in parts(block, "content")]
            output = "\n".join(texts) if texts else str(block.get("content") or "")
            style = "red" if block.get("is_error") else "dim"
            yield from (paint(f"{indent}  {line}", style) for line in _cut(output) if line)


def _cut(text: str) -> list[str]:
    lines = text.strip().split("\n")
    more = [f"… {count(len(lines) - _RESULT_LINES, 'more line')}"] if lines[_RESULT_LINES:] else []
    return [safe(line[:_LINE_LENGTH]) for line in lines[:_RESULT_LINES]] + more

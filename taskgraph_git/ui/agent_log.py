"""An agent's events as something that people can read."""

from taskgraph_git.agent.backend import AgentEvent, Retry, Text, ToolCall, ToolResult
from taskgraph_git.ui.text import count, paint, safe

_RESULT_LINES = 6
_LINE_LENGTH = 300


def log_lines(event: AgentEvent) -> list[str]:
    match event:
        case Text(text, is_subagent):
            lines = safe(text).splitlines()
        case ToolCall(text, is_subagent):
            first, *rest = _cut(text)
            lines = [f"{paint('›', 'cyan')} {first}", *(f"  {line}" for line in rest)]
        case ToolResult(text, is_error, is_subagent):
            style = "red" if is_error else "dim"
            lines = [paint(f"  {line}", style) for line in _cut(text) if line]
        case Retry(cause):
            return [paint(safe(f"Retrying after {cause}"), "yellow")]
        case _:
            return []
    if is_subagent:
        return [f"    {line}" for line in lines]
    return lines


def _cut(text: str) -> list[str]:
    lines = text.strip().split("\n")
    shown = [safe(line[:_LINE_LENGTH]) for line in lines[:_RESULT_LINES]]
    if rest := lines[_RESULT_LINES:]:
        shown.append(f"… {count(len(rest), 'more line')}")
    return shown

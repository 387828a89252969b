"""Changes to tasks as text, for `diff` and `history`."""

from difflib import unified_diff

from taskgraph_git.merge.changes import Change, FieldChange
from taskgraph_git.tasks.file import DEFAULT_TAG
from taskgraph_git.ui.clash_views import value_text
from taskgraph_git.ui.text import fit, one_line, paint, width, wrapped

_SIGNS = {"added": ("+", "green"), "removed": ("-", "red"), "changed": ("~", "yellow")}


def change_lines(change: Change, indent: str = "") -> list[str]:
    task = change.task
    sign, style = _SIGNS[change.kind]
    tag = "" if task.graph.tag == DEFAULT_TAG else f"[{task.graph.tag}] "
    name = fit(f"{tag}{task.id}  {task.title}", width() - len(indent) - 2).rstrip()
    lines = [f"{indent}{paint(sign, style)} {name}"]
    for field_change in change.fields:
        lines += _field_lines(field_change, indent + "    ")
    return lines


def text_difference(before: str, after: str, indent: str, context: int = 0) -> list[str]:
    lines = []
    for line in [*unified_diff(before.splitlines(), after.splitlines(), n=context)][2:]:
        if not line.startswith("@@") and line[1:].strip():
            style = {"+": "green", "-": "red"}.get(line[0], "dim")
            lines.append(paint(wrapped(line[1:], f"{indent}{line[0]} "), style))
    return lines


def _field_lines(change: FieldChange, indent: str) -> list[str]:
    before, after = (value_text(change.field, value) for value in (change.before, change.after))
    short = f"{indent}{change.field}: {before} → {after}"
    if len(short) <= width() and short.isprintable():
        return [short]
    old, new = (
        text if value else "" for text, value in ((before, change.before), (after, change.after))
    )
    return [f"{indent}{one_line(change.field)}:", *text_difference(old, new, indent + "  ")]

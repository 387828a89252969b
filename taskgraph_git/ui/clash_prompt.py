"""Asking a person to settle one clash."""

import json
from typing import Any

from rich import box
from rich.console import Console
from rich.prompt import Prompt
from rich.table import Table
from rich.text import Text

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.operations import Operation
from taskgraph_git.resolve.editor import is_text
from taskgraph_git.resolve.settle import choices_for, spend_choices
from taskgraph_git.tasks import fields, money
from taskgraph_git.tasks.clashes import WHOLE_TASK, Clash
from taskgraph_git.tasks.jsontext import JsonText
from taskgraph_git.ui import clash_views
from taskgraph_git.ui.change_views import text_difference
from taskgraph_git.ui.text import paint, safe, spend_line, wrapped

_LONG_TEXT = 160


def ask(clash: Clash, operation: Operation, position: str) -> tuple[str, Any]:
    """One of the clash's choices, or "edit", "type" or "skip"; and the value that was typed."""
    print("\n" + paint(wrapped(f"{position} {clash_views.heading(clash)}"), "bold"))
    _show_sides(clash, operation)
    for remark in clash_views.remarks(clash):
        print(wrapped(remark))
    if clash.task and clash.field == "spend":
        totals = spend_choices(clash.task)
        print("\n".join(f"  {name:7}{spend_line(total)}" for name, total in totals.items()))
    choices = choices_for(clash)
    if is_text(clash):
        choices.append("edit")
    if clash.field not in WHOLE_TASK:
        choices.append("type")
    choice = _choose([*choices, "skip"], default="exact" if "exact" in choices else "")
    return choice, _typed_value(clash) if choice == "type" else None


def _choose(choices: list[str], default: str) -> str:
    question = f"Take {', '.join(choices[:-1])}, or skip"
    if default:
        question += f" (Enter takes {default})"
    while True:
        answer = Prompt.ask(Text(question)).strip().lower() or default
        meant = [choice for choice in choices if answer and choice.startswith(answer)]
        if len(meant) == 1 or meant[:1] == ["theirs"]:
            return meant[0]
        print("Type one of those words, or enough of its first letters.")


def _show_sides(clash: Clash, operation: Operation) -> None:
    labels, texts = clash_views.side_labels(operation), clash_views.side_texts(clash)
    if max(map(len, texts.values())) > _LONG_TEXT:
        for side in ("ours", "theirs"):
            print(f"From base to {labels[side]}:")
            print("\n".join(text_difference(texts["base"], texts[side], "  ", context=1)))
        return
    table = Table(*labels.values(), box=box.ROUNDED)
    table.add_row(*(Text(safe(text).replace(" · ", "\n")) for text in texts.values()))
    Console().print(table)


def _typed_value(clash: Clash) -> Any:
    while True:
        try:
            return _parse(clash, Prompt.ask(Text("Dollars" if clash.field == "spend" else "Value")))
        except TaskgraphError as error:
            print(safe(f"{error.message} {error.hint}"))


def _parse(clash: Clash, typed: str) -> Any:
    if clash.task and clash.field == "spend":
        best = next(iter(spend_choices(clash.task).values()))
        return best._replace(micros=money.parse_amount(typed, "The spend"))
    if clash.task and clash.field == "status":
        return fields.parse_status(typed)
    if clash.task and clash.field == "priority":
        return fields.parse_priority(typed)
    example = clash.record.get("ours", clash.record.get("theirs"))
    if isinstance(example, str):
        return typed
    try:
        return JsonText(typed.encode(), "The value").value
    except TaskgraphError:
        raise TaskgraphError("That is not JSON.", f"Write it like {json.dumps(example)}.") from None

"""Clashes as text."""

import json
from itertools import takewhile
from typing import Any

from taskgraph_git.git.operations import Operation
from taskgraph_git.resolve.editor import is_text
from taskgraph_git.resolve.settle import spend_choices
from taskgraph_git.tasks.clashes import CYCLE_WITH, EXISTENCE, IDENTITY, Clash
from taskgraph_git.tasks.file import DEFAULT_TAG
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.receipts import Spend
from taskgraph_git.ui.text import fit, one_line, paint, spend_line, width, wrapped


def value_text(field: str, value: Any) -> str:
    if value is None:
        return "(none)"
    if field == "spend":
        return spend_line(Spend.from_field(value))
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


def place(clash: Clash) -> str:
    return clash.place + (f" in tag {clash.tag}" if clash.task and clash.tag != DEFAULT_TAG else "")


def heading(clash: Clash) -> str:
    title = f" ({fit(clash.task.title, 40).rstrip()})" if clash.task else ""
    what = "removed on one side, but needed or changed" if clash.field == EXISTENCE else clash.field
    if clash.field == IDENTITY:
        what = (
            f"it may be the same task as {twin.id if (twin := clash.twin) else 'one that is gone'}"
        )
    return one_line(f"Clash in {place(clash)}{title}: {what}")


def side_texts(clash: Clash) -> dict[str, str]:
    sides = ("base", "ours", "theirs")
    texts = {side: value_text(clash.field, clash.record.get(side)) for side in sides}
    if clash.task and clash.twin:
        for side, task in (("ours", clash.twin), ("theirs", clash.task)):
            texts[side] = f"{task.id}, {task.status}: {task.title}"
    return texts


def side_labels(operation: Operation) -> dict[str, str]:
    return {
        "base": "base",
        "ours": f"ours ({operation.ours})",
        "theirs": f"theirs ({operation.theirs})",
    }


def remarks(clash: Clash) -> list[str]:
    if isinstance(link := clash.record.get(CYCLE_WITH), list):
        waits = " → ".join(map(str, link))
        return [f"Theirs forms a cycle with our link {waits}. Choosing theirs drops that link."]
    if clash.field == IDENTITY:
        return ['"both" keeps the two, "same" merges them, and a side keeps that task alone.']
    if clash.task and clash.field == "spend" and "exact" not in spend_choices(clash.task):
        return ["Both sides added spend that has no receipts, so the exact total is not known."]
    return []


def summary(clash: Clash, operation: Operation) -> str:
    labels, texts = side_labels(operation), side_texts(clash)
    rows = dict(zip(labels.values(), _from_first_difference([*texts.values()]), strict=True))
    if clash.task and clash.field == "spend" and (exact := spend_choices(clash.task).get("exact")):
        rows["exact, by receipts"] = spend_line(exact)
    columns = max(map(len, rows))
    lines = [f"  {k:{columns}}  {fit(v, width() - columns - 4).rstrip()}" for k, v in rows.items()]
    notes = [wrapped(remark, "  ") for remark in remarks(clash)]
    return "\n".join([paint(wrapped(heading(clash)), "bold"), *lines, *notes])


def next_steps(clashes: list[Clash]) -> str:
    lines = ["Settle with `taskgraph resolve`, or without questions:"]
    spend = [clash.task for clash in clashes if clash.task and clash.field == "spend"]
    known = all("exact" in spend_choices(task) for task in spend)
    if spend:
        lines.append(f"  taskgraph resolve --spend {'exact|' * known}sum|max|ours|theirs")
    guesses = [clash for clash in clashes if clash.field == IDENTITY]
    if guesses:
        lines.append("  taskgraph resolve [ID] --both|--same")
    if len(spend) + len(guesses) < len(clashes):
        edit = "|--edit" if any(map(is_text, clashes)) else ""
        lines.append(f"  taskgraph resolve [ID] [--field FIELD] --ours|--theirs{edit}")
    if spend and known:
        lines.append('With "merge": {"spend": "exact"} in the config, spend settles itself.')
    return "\n".join(lines)


def clash_json(clash: Clash) -> Json:
    data = {
        "tag": clash.tag,
        "id": clash.task.id if clash.task else None,
        "field": clash.field,
        **{side: clash.record.get(side) for side in ("base", "ours", "theirs")},
    }
    if clash.task and clash.field == "spend":
        exact = spend_choices(clash.task).get("exact")
        data["exact"] = exact.as_field() if exact else None
    if clash.field == IDENTITY:
        data["twin"] = clash.twin.id if clash.twin else None
    return data


def _from_first_difference(texts: list[str]) -> list[str]:
    """Long texts that open alike would all be cut before the part that matters."""
    alike = takewhile(lambda letters: len({*letters}) == 1, zip(*texts[1:], strict=False))
    shared = "".join(letters[0] for letters in alike)
    skip = len(shared) - 15
    if skip < 15:
        return texts
    return [f"…{text[skip:]}" if text.startswith(shared[:skip]) else text for text in texts]

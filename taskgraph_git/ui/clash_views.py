"""Clashes as text."""

import json
from itertools import takewhile
from typing import Any

from taskgraph_git.git.operations import Operation
from taskgraph_git.merge.settle import spend_choices
from taskgraph_git.tasks.clashes import CYCLE_WITH, EXISTENCE, Clash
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
    return one_line(f"Clash in {place(clash)}{title}: {what}")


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
    if clash.task and clash.field == "spend" and "exact" not in spend_choices(clash.task):
        return ["Both sides added spend that has no receipts, so the exact total is not known."]
    return []


def summary(clash: Clash, operation: Operation) -> str:
    labels = side_labels(operation)
    texts = {side: value_text(clash.field, clash.record.get(side)) for side in labels}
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
    if len(spend) < len(clashes):
        lines.append("  taskgraph resolve [ID] [--field FIELD] --ours|--theirs")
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
    return data


def _from_first_difference(texts: list[str]) -> list[str]:
    """Long texts that open alike would all be cut before the part that matters."""
    alike = takewhile(lambda letters: len({*letters}) == 1, zip(*texts[1:], strict=False))
    shared = "".join(letters[0] for letters in alike)
    skip = len(shared) - 15
    if skip < 15:
        return texts
    return [f"…{text[skip:]}" if text.startswith(shared[:skip]) else text for text in texts]

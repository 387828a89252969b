"""Usage totals as a table, as CSV and as JSON."""

import csv
import io

from taskgraph_git.spend.usage import Total
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.money import dollars, exact_text
from taskgraph_git.ui.summary import money_json
from taskgraph_git.ui.text import count, one_line, short_number, table


def usage_text(by: str, rows: list[Total], total: Total) -> str:
    if not rows:
        return "Nothing has been spent here yet, or in that time."
    cells = [
        [
            f"{row.key}  {row.title}".strip(),
            f"{row.agents:,}",
            short_number(row.tokens.context),
            f"{row.tokens.cached_share:.0%}",
            short_number(row.tokens.output),
            dollars(row.micros),
        ]
        for row in (*rows, total)
    ]
    text = table([by.capitalize(), "Agents", "In", "Cached", "Out", "Cost"], cells, "*>>>>>")
    if total.unknown:
        text += (
            f"\n{count(total.unknown, 'agent')} reported no cost; each counts as its budget, or 0."
        )
    return text


def usage_csv(by: str, rows: list[Total]) -> str:
    def as_text(cell: str) -> str:
        # A spreadsheet would run it as a formula.
        cell = one_line(cell)
        return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    tokens = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
    writer.writerow([by, "title", "usd", *tokens, "agents", "unknown_costs"])
    for row in rows:
        names = (as_text(row.key), as_text(row.title))
        writer.writerow([*names, exact_text(row.micros), *row.tokens, row.agents, row.unknown])
    return output.getvalue()


def usage_json(by: str, rows: list[Total], total: Total) -> Json:
    def figures(row: Total) -> Json:
        counts = {"agents": row.agents, "unknownCosts": row.unknown}
        return money_json(row.micros, row.tokens) | counts

    return {
        "by": by,
        "rows": [{"key": r.key, by: r.key, "title": r.title, **figures(r)} for r in rows],
        "total": figures(total),
    }

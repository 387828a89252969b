"""What runs have cost: `usage`, `report` and `leaderboard`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from taskgraph_git.cli.common import JsonOption, ProjectOption, one_of, open_project, print_json
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.spend import usage as totals
from taskgraph_git.spend.ledger import find_run, run_ids
from taskgraph_git.spend.prices import Prices
from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks.money import dollars, usd
from taskgraph_git.tasks.project import Project
from taskgraph_git.ui import usage_views
from taskgraph_git.ui.report import cache_savings, text_report
from taskgraph_git.ui.summary import agent_json, run_json
from taskgraph_git.ui.text import count, one_line, table
lazy from taskgraph_git.review.sheet import Review, Sheet
lazy from taskgraph_git.ui.html_report import html_report

Since = Annotated[
    str | None, typer.Option("--since", metavar="WHEN", help="A date, or a span such as 7d or 12h.")
]


def usage(
    by: Annotated[str, typer.Option("--by", help=", ".join(totals.GROUPINGS))] = "model",
    since: Since = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Total the cost and tokens of all runs in this clone."""
    by = one_of(by, totals.GROUPINGS, "--by")
    rows, total = totals.totals(open_project(project), by, totals.parse_since(since))
    if as_json:
        print_json(**usage_views.usage_json(by, rows, total))
    elif as_csv:
        print(usage_views.usage_csv(by, rows), end="")
    else:
        print(usage_views.usage_text(by, rows, total))


def report(
    run: Annotated[str | None, typer.Argument(metavar="RUN", help="Default: the last.")] = None,
    html: Annotated[
        Path | None, typer.Option("--html", metavar="FILE", help="Write a page with charts.")
    ] = None,
    calls: Annotated[bool, typer.Option("--calls", help="List every API call.")] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what one run cost, by role, task, iteration and call."""
    opened = open_project(project)
    names = [find_run(opened, run)] if run else run_ids(opened)[::-1]
    if not names:
        raise TaskgraphError("There has been no run in this clone.", "Try `taskgraph loop`.")
    spending = (name for name in names if RunView.read(opened, name, calls=False).agents)
    view, prices = RunView.read(opened, next(spending, names[0])), Prices(opened)
    if html:
        page = html_report(view, prices, opened.root.name, _review_of(opened, view))
        html.write_text(page, encoding="utf-8")
    if as_json:
        data = run_json(view)
        data["total"]["cacheSavingsUsd"] = usd(cache_savings(view, prices))
        print_json(**data, rows=[agent_json(agent) for agent in view.agents.values()])
    else:
        print(one_line(f"Wrote {html}") if html else text_report(view, prices, every_call=calls))


def _review_of(project: Project, run: RunView) -> Sheet | None:
    try:
        return Review(project, project.graph(run.tag)).of_run(run)
    except TaskgraphError as error:
        print(one_line(f"Note: the page has no review. {error.message}"), file=sys.stderr)
        return None


def leaderboard(
    by: Annotated[
        str, typer.Option("--by", help="model, provider, or setup (with effort)")
    ] = "model",
    bar: Annotated[
        int, typer.Option("--bar", min=0, max=100, help="The score that is good enough.")
    ] = 80,
    since: Since = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rank models by what a task costs on them, and by how well it goes."""
    by = one_of(by, ("model", "provider", "setup"), "--by")
    rows = totals.leaderboard(totals.all_runs(open_project(project), totals.parse_since(since)), by)
    best = next((row for row in rows if row.reaches(bar)), None)
    if as_json:
        listed = [
            {
                "key": row.key,
                by: row.key,
                "tasks": len(row.costs),
                "averageUsd": usd(row.average_micros),
                "qaScore": row.score,
                "reviewedTasks": len(row.scores),
                "firstTimeShare": row.first_time_share,
            }
            for row in rows
        ]
        total = {"usd": usd(sum(sum(row.costs) for row in rows))}
        return print_json(by=by, rows=listed, total=total, bar=bar, cheapest=best and best.key)
    if not rows:
        return print("No task has been finished here yet, so there is nothing to rank.")
    cells = [
        [
            row.key,
            str(len(row.costs)),
            dollars(row.average_micros),
            "–" if row.score is None else f"{row.score:.0f} (of {len(row.scores)})",
            f"{row.first_time_share:.0%}",
        ]
        for row in rows
    ]
    print(
        table([by.capitalize(), "Tasks", "Average cost", "QA score", "First time"], cells, "*>>>>")
    )
    if best is None:
        return print(f"\nNone reaches {bar} yet.")
    sample = f"{dollars(best.average_micros)} a task, over {count(len(best.costs), 'task')}"
    return print(f"\nCheapest that reaches {bar}: {one_line(best.key)} ({sample}).")

"""`review`: what became of the tasks, and what needs a person."""

import os
from typing import Annotated

import typer

from taskgraph_git.cli.common import (
    JsonOption,
    ProjectOption,
    TagOption,
    interactive,
    open_project,
    print_json,
)
from taskgraph_git.review.hints import Hints
from taskgraph_git.review.sheet import Review, Sheet
from taskgraph_git.ui.review_views import entry_text, review_json, review_text
from taskgraph_git.ui.text import one_line
lazy from taskgraph_git.spend.usage import parse_since
lazy from taskgraph_git.ui.review_screen import ReviewApp


def review(
    task_id: Annotated[str | None, typer.Argument(metavar="ID", help="Only this task.")] = None,
    since: Annotated[
        str | None,
        typer.Option("--since", metavar="WHEN", help="A date, or a span such as 7d or 12h."),
    ] = None,
    plain: Annotated[bool, typer.Option("--plain", help="Text, not the screen.")] = False,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """See what needs you, then what has landed, and act on it."""
    opened = open_project(project)
    start = None if since is None else parse_since(since)

    def read() -> Sheet:
        graph = opened.graph(tag)
        found = Review(opened, graph)
        return found.of_recent_runs(start) if task_id is None else found.of_task(graph.get(task_id))

    sheet = read()
    if as_json:
        print_json(**review_json(sheet))
    elif sheet.entries and interactive() and os.environ.get("TERM") != "dumb" and not plain:
        app = ReviewApp(opened, sheet, read)
        app.run()
        if app.has_reopened and (command := Hints(opened, opened.graph(tag)).unless_running()):
            print(one_line(f"Next: {command}"))
    elif task_id is None:
        print(review_text(sheet))
    else:
        print(entry_text(sheet.entries[0], in_full=True))

"""`resolve`, and the help for `merge-driver`."""

from typing import Annotated

import typer

from taskgraph_git.cli import driver
from taskgraph_git.cli.common import (
    JsonOption,
    ProjectOption,
    TagOption,
    interactive,
    open_project,
    print_json,
)
from taskgraph_git.errors import TaskgraphError, UsageError
from taskgraph_git.git.operations import Operation, operation_in
from taskgraph_git.install.rescue import is_unmerged, rescue_text_merge, stage
from taskgraph_git.merge import settle
from taskgraph_git.tasks import edits, ids
from taskgraph_git.tasks.clashes import EXISTENCE, Clash, all_clashes, clashes_of
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.jsontext import same
from taskgraph_git.tasks.project import Project, named_tag
from taskgraph_git.ui import clash_views
from taskgraph_git.ui.text import count, one_line, spend_line, wrapped


def merge_driver(
    base: Annotated[str, typer.Argument(help="The common ancestor (%O).")],
    ours: Annotated[str, typer.Argument(help="Our version, replaced by the result (%A).")],
    theirs: Annotated[str, typer.Argument(help="The incoming version (%B).")],
    path: Annotated[str | None, typer.Argument(help="The file's real name (%P).")] = None,
) -> None:
    """Merge three versions of a tasks file. git calls this."""
    raise typer.Exit(driver.run([base, ours, theirs, *([path] if path else [])]))


def resolve(
    task_id: Annotated[str | None, typer.Argument(metavar="ID", help="Only this task.")] = None,
    field: Annotated[str | None, typer.Option("--field", help="Only this field.")] = None,
    ours: Annotated[
        bool, typer.Option("--ours", help="Keep our values. In a rebase, ours is the upstream.")
    ] = False,
    theirs: Annotated[bool, typer.Option("--theirs", help="Take the incoming values.")] = False,
    spend: Annotated[
        str | None,
        typer.Option("--spend", metavar="HOW", help="exact, sum, max, ours or theirs."),
    ] = None,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Settle the clashes that a merge left, then stage the file."""
    if ours and theirs:
        raise UsageError("--ours and --theirs exclude each other.", "Choose one.")
    spend = spend and spend.lower()
    if spend and spend not in settle.SPEND_CHOICES:
        raise UsageError(f'--spend cannot be "{spend}".', f"Use {', '.join(settle.SPEND_CHOICES)}.")
    side = "ours" if ours else "theirs" if theirs else None
    opened = open_project(project)
    operation = operation_in(opened.git_dir)
    notes = [note] if (note := rescue_text_merge(opened)) else []

    tag = _tag_meant(opened, task_id, tag)

    def chosen(file: TasksFile) -> list[Clash]:
        return [
            clash
            for clash in all_clashes(file)
            if tag in (None, clash.tag) and field in (None, clash.field) and _is_on(clash, task_id)
        ]

    with opened.editing() as file:
        settle.drop_settled_records(file)
        had_clashes = file.edited or any(all_clashes(file))
        if (task_id or field) and (side or spend) and not chosen(file):
            raise TaskgraphError("No clash matches that.", "`taskgraph resolve --json` lists them.")
        while todo := [
            c for c in chosen(file) if side or (spend and c.task and c.field == "spend")
        ]:
            notes += _settle_all(file, todo, side, spend)
    if not as_json and notes:
        print("\n".join(notes))
    if not (side or spend or as_json) and interactive():
        _ask_about_each(opened, chosen(opened.read()), operation)
    left = list(all_clashes(opened.read()))
    staged = not left and (had_clashes or is_unmerged(opened)) and stage(opened)
    if as_json:
        print_json(clashes=[clash_views.clash_json(clash) for clash in left], staged=staged)
    elif left:
        if side or spend or not interactive():
            print("\n".join(clash_views.summary(clash, operation) for clash in left))
        print(f"{count(len(left), 'clash', 'clashes')} left. {clash_views.next_steps(left)}")
        raise typer.Exit(0 if side or spend else 1)
    elif staged:
        step = f" Next: {operation.next_step}" if operation.name else ""
        print(wrapped(f"No clashes left; the tasks file is staged.{step}"))
    else:
        print("No clashes left." if had_clashes else "There are no clashes.")


def _is_on(clash: Clash, typed_id: str | None) -> bool:
    names = (clash.task.id, clash.task.top.id) if clash.task else ()
    return not typed_id or ids.canonical(typed_id).casefold() in map(str.casefold, names)


def _tag_meant(project: Project, typed_id: str | None, given: str | None) -> str | None:
    """None for all tags. An id means one task: in the only tag where it clashes, or the current."""
    if not (typed_id or named_tag(given)):
        return None
    file = project.read()
    tags = {clash.tag for clash in all_clashes(file) if _is_on(clash, typed_id)}
    if len(tags) == 1 and not named_tag(given):
        return tags.pop()
    graph = file.graph(project.current_tag(file, given))
    return graph.get(typed_id).graph.tag if typed_id else graph.tag


def _settle_all(
    file: TasksFile, clashes: list[Clash], side: str | None, spend: str | None
) -> list[str]:
    """Settle until one changes the list of tags, which makes the other views stale."""
    notes = []
    leaving: dict[Graph, list[Task]] = {}
    for clash in clashes:
        if clash.task and not any(same(c.record, clash.record) for c in clashes_of(clash.task)):
            continue
        place = clash_views.place(clash)
        place = f"{place[0].upper()}{place[1:]}"
        if clash.task and clash.field == "spend":
            how = spend or side or ""
            notes.append(f"{place}: {spend_line(settle.settle_spend(clash.task, how))} ({how})")
        elif side:
            value = clash_views.value_text(clash.field, clash.record.get(side))
            what = "" if clash.field == EXISTENCE else f": {clash.field}"
            notes.append(f"{place}{what} is {value[:40]} ({side})")
            if clash.task and settle.removes(clash, side):
                leaving.setdefault(clash.task.graph, []).append(clash.task)
            elif settle.settle_side(file, clash, side):
                break
    for graph, tasks in leaving.items():
        edits.remove_tasks(graph, tasks)
    return [*map(one_line, notes)]


def _ask_about_each(project: Project, clashes: list[Clash], operation: Operation) -> None:
    from taskgraph_git.ui.clash_prompt import ask

    def as_it_is_now(file: TasksFile, clash: Clash) -> Clash | None:
        def key(each: Clash) -> list[object]:
            return [each.tag, each.place, each.field, each.record.get("theirs")]

        return next((each for each in all_clashes(file) if key(each) == key(clash)), None)

    # No lock is held while the person thinks, and each answer is saved at once.
    for number, listed in enumerate(clashes, 1):
        if not (shown := as_it_is_now(project.read(), listed)):
            continue
        choice, value = ask(shown, operation, f"[{number}/{len(clashes)}]")
        with project.editing() as file:
            if choice == "skip" or not (clash := as_it_is_now(file, shown)):
                continue
            if clash.task and clash.field == "spend":
                settle.settle_spend(clash.task, value or choice)
            elif choice == "type":
                settle.settle_value(file, clash, value)
            else:
                settle.settle_side(file, clash, choice)

"""`resolve`, and the help for `merge-driver`."""

from typing import Annotated

import typer

from taskgraph_git.cli import driver, settling
from taskgraph_git.cli.common import (
    JsonOption,
    ProjectOption,
    TagOption,
    interactive,
    one_of,
    print_json,
)
from taskgraph_git.config import merge_rules
from taskgraph_git.errors import TaskgraphError, UsageError
from taskgraph_git.git.operations import operation_in
from taskgraph_git.install.clone import set_up_clone
from taskgraph_git.resolve import settle
from taskgraph_git.resolve.editor import is_text
from taskgraph_git.resolve.rescue import is_unmerged, record_result, rescue, stage
from taskgraph_git.tasks import ids
from taskgraph_git.tasks.clashes import Clash, all_clashes
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.project import Project, named_tag
from taskgraph_git.ui import clash_views
from taskgraph_git.ui.text import count, one_line, wrapped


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
    both: Annotated[
        bool, typer.Option("--both", help="Keep two tasks that may be one, and removed ones.")
    ] = False,
    same: Annotated[bool, typer.Option("--same", help="Merge two tasks that may be one.")] = False,
    edit: Annotated[
        bool, typer.Option("--edit", help="Open clashing texts in the editor.")
    ] = False,
    spend: Annotated[
        str | None,
        typer.Option("--spend", metavar="HOW", help="exact, sum, max, ours or theirs."),
    ] = None,
    tag: TagOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Settle the clashes that a merge left, then stage the file."""
    flag = _only_one(ours=ours, theirs=theirs, both=both, same=same, edit=edit)
    spend = spend and one_of(spend, settle.SPEND_CHOICES, "--spend")
    opened = Project.find(project)
    operation, rules = operation_in(opened.git_dir), merge_rules(opened)
    notes = [*set_up_clone(opened), *rescue(opened, rules)]
    tag = _tag_meant(opened, task_id, tag)

    def chosen(file: TasksFile) -> list[Clash]:
        return [
            clash
            for clash in all_clashes(file)
            if tag in (None, clash.tag) and field in (None, clash.field) and _is_on(clash, task_id)
        ]

    def choices() -> list[tuple[Clash, str]]:
        found = ((clash, settling.choice_from_flags(clash, flag, spend)) for clash in chosen(file))
        return [(clash, choice) for clash, choice in found if choice]

    is_told = bool(flag or spend)
    with opened.editing() as file:
        settle.drop_settled_records(file)
        had_clashes = file.edited or any(all_clashes(file))
        if (task_id or field) and is_told and not chosen(file):
            raise TaskgraphError("No clash matches that.", "`taskgraph resolve --json` lists them.")
        notes += settling.settle_all(file, choices, rules)
    if not as_json and notes:
        print("\n".join(map(one_line, notes)))
    asks = interactive() and not (is_told or as_json)
    if asks or edit:
        clashes = [clash for clash in chosen(opened.read()) if asks or is_text(clash)]
        settling.settle_one_by_one(opened, clashes, operation, rules, ask=asks)
    record_result(opened)
    left = list(all_clashes(opened.read()))
    staged = not left and (had_clashes or is_unmerged(opened)) and stage(opened)
    if as_json:
        print_json(clashes=[clash_views.clash_json(clash) for clash in left], staged=staged)
    elif left:
        if not asks:
            print("\n".join(clash_views.summary(clash, operation) for clash in left))
        print(f"{count(len(left), 'clash', 'clashes')} left. {clash_views.next_steps(left)}")
        raise typer.Exit(0 if is_told else 1)
    elif staged:
        step = f" Next: {operation.next_step}" if operation.name else ""
        print(wrapped(f"No clashes left; the tasks file is staged.{step}"))
    else:
        print("No clashes left." if had_clashes else "There are no clashes.")


def _only_one(**flags: bool) -> str | None:
    given = [name for name, is_given in flags.items() if is_given]
    if given[1:]:
        raise UsageError(f"--{given[0]} and --{given[1]} exclude each other.", "Choose one.")
    return given[0] if given else None


def _is_on(clash: Clash, typed_id: str | None) -> bool:
    if not typed_id:
        return True
    names = [name for t in (clash.task, clash.twin) if t for name in (t.id, t.top.id)]
    return ids.canonical(typed_id).casefold() in map(str.casefold, names)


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

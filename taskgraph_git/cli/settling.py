"""Settling clashes as `resolve` was told to: by flags, or by asking."""

from collections.abc import Callable

from taskgraph_git.git.operations import Operation
from taskgraph_git.merge.rules import Rules
from taskgraph_git.resolve import settle
from taskgraph_git.resolve.editor import edited_text
from taskgraph_git.tasks.clashes import EXISTENCE, IDENTITY, Clash, all_clashes, clashes_of
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.jsontext import same
from taskgraph_git.tasks.project import Project
from taskgraph_git.ui import clash_views
from taskgraph_git.ui.text import one_line, spend_line
lazy from taskgraph_git.ui import clash_prompt


def choice_from_flags(clash: Clash, flag: str | None, spend: str | None) -> str | None:
    """None if the flags say nothing about this clash."""
    if spend and clash.task and clash.field == "spend":
        return spend
    if flag == "both" and clash.field == EXISTENCE:
        return settle.side_that_keeps(clash)
    return flag if flag in settle.choices_for(clash) else None


def settle_all(
    file: TasksFile, choices: Callable[[], list[tuple[Clash, str]]], rules: Rules
) -> list[str]:
    """Returns what was done, in words. Some choices change the list, so it is asked for again."""
    notes: list[str] = []
    while todo := choices():
        leaving: dict[Graph, list[Task]] = {}
        for clash, choice in todo:
            if clash.task and not any(same(c.record, clash.record) for c in clashes_of(clash.task)):
                continue
            if leaving and clash.field == IDENTITY:
                break
            notes.append(_in_words(clash, choice))
            if clash.task and settle.removes(clash, choice):
                leaving.setdefault(clash.task.graph, []).append(clash.task)
            elif settle.settle(file, clash, choice, rules):
                break
        for graph, tasks in leaving.items():
            settle.remove_tasks(graph, tasks)
    return notes


def _in_words(clash: Clash, choice: str) -> str:
    place = clash_views.place(clash)
    if clash.task and clash.field == "spend":
        total = settle.spend_choices(clash.task).get(choice)
        words = f"{place}: {spend_line(total) if total else ''}"
    elif clash.field == IDENTITY:
        twin = f" and task {clash.twin.id}" if clash.twin else ""
        outcome = "kept" if choice == "both" else "now one task, with the lower id"
        words = f"{place}{twin}: {outcome}"
    else:
        value = clash_views.value_text(clash.field, clash.record.get(choice))
        what = "" if clash.field == EXISTENCE else f": {clash.field}"
        words = f"{place}{what} is {value[:40]}"
    return one_line(f"{words[0].upper()}{words[1:]} ({choice})")


def settle_one_by_one(
    project: Project, clashes: list[Clash], operation: Operation, rules: Rules, *, ask: bool
) -> None:
    """Ask about each, or else open each in the editor."""
    # No lock is held while the person thinks, and each answer is saved at once.
    for number, listed in enumerate(clashes, 1):
        if not (shown := _as_it_is_now(project.read(), listed)):
            continue
        position = f"[{number}/{len(clashes)}]"
        choice, value = clash_prompt.ask(shown, operation, position) if ask else ("edit", None)
        if choice == "edit":
            choice, value = "type", edited_text(project, shown)
        with project.editing() as file:
            if choice == "skip" or not (clash := _as_it_is_now(file, shown)):
                continue
            if choice != "type":
                settle.settle(file, clash, choice, rules)
            elif clash.task and clash.field == "spend":
                settle.settle_spend(clash.task, value or choice)
            else:
                settle.settle_value(file, clash, value)


def _as_it_is_now(file: TasksFile, clash: Clash) -> Clash | None:
    def key(each: Clash) -> list[object]:
        return [each.tag, each.place, each.field, each.record.get("theirs")]

    return next((each for each in all_clashes(file) if key(each) == key(clash)), None)

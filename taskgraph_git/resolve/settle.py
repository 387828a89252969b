"""Settling recorded clashes."""

from typing import Any

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.merge.clashes import MISSING
from taskgraph_git.merge.rules import Rules
from taskgraph_git.merge.spend import UNRECEIPTED
from taskgraph_git.resolve.guesses import settle_identity
from taskgraph_git.tasks import edits
from taskgraph_git.tasks.clashes import (
    CYCLE_WITH,
    EXISTENCE,
    IDENTITY,
    WHOLE_TASK,
    Clash,
    is_open,
    open_records,
    path_of,
    records_of,
    store_records,
)
from taskgraph_git.tasks.file import TasksFile, is_bare
from taskgraph_git.tasks.graph import Graph, Task
from taskgraph_git.tasks.jsontext import Json, clone, same
from taskgraph_git.tasks.receipts import Spend, account_of, store_account
from taskgraph_git.tasks.renumbering import redirect

SPEND_CHOICES = ("exact", "sum", "max", "ours", "theirs")


def spend_choices(task: Task) -> dict[str, Spend]:
    """The total that each way of settling gives. `exact` is absent when it cannot be known."""
    account = account_of(task.raw)
    records = [record for record in open_records(task.raw) if record["field"] == "spend"]
    incoming = [Spend.from_field(record.get("theirs")) for record in records]
    bases = [Spend.from_field(record.get("base")) for record in records]
    total = account.total.plus(*incoming).minus(Spend().plus(*bases))
    known = not any(record.get(UNRECEIPTED) for record in records)
    return {
        **({"exact": account.exact} if known else {}),
        "sum": Spend(*(max(part, 0) for part in total)),
        "max": max(account.total, *incoming),
        "ours": account.total,
        "theirs": incoming[-1],
    }


def settle_spend(task: Task, choice: str | Spend) -> Spend:
    choices = spend_choices(task)
    if isinstance(choice, str) and choice not in choices:
        raise TaskgraphError(
            f"The exact spend of task {task.id} cannot be known: "
            "both sides added spend that has no receipts.",
            "Choose --spend sum, max, ours or theirs. Nothing was changed.",
        )
    total = choices[choice] if isinstance(choice, str) else choice
    raw = task.edit()
    account = account_of(raw)._replace(total=total)
    if "exact" not in choices:
        # With nothing better to go on, the chosen total becomes the truth.
        unexplained = total.minus(account.exact)
        account = account._replace(before_receipts=account.before_receipts.plus(unexplained))
    store_account(raw, account)
    store_records(raw, [record for record in records_of(raw) if record["field"] != "spend"])
    return total


def choices_for(clash: Clash) -> list[str]:
    """The ways to settle it that need no value, with the one to prefer first."""
    if clash.task and clash.field == "spend":
        return list(spend_choices(clash.task))
    if clash.field == IDENTITY:
        return ["both", "same", "ours", "theirs"]
    return ["ours", "theirs"]


def side_that_keeps(clash: Clash) -> str:
    return "theirs" if removes(clash, "ours") else "ours"


def removes(clash: Clash, side: str) -> bool:
    return clash.field == EXISTENCE and clash.record.get(side) == "removed"


def settle(file: TasksFile, clash: Clash, choice: str, rules: Rules) -> bool:
    """Take one of `choices_for`. True when that makes earlier views of the file stale."""
    if clash.task and clash.field == "spend":
        settle_spend(clash.task, choice)
    elif clash.task and clash.field == IDENTITY:
        settle_identity(clash.task, clash.record, choice, rules)
        return choice != "both"
    elif removes(clash, choice):
        _remove(file, clash)
        return True
    else:
        settle_value(file, clash, clash.record.get(choice, MISSING))
        if clash.task and clash.field == "dependencies":
            _drop_links_to_removed_tasks(clash.task)
        link = clash.record.get(CYCLE_WITH)
        if clash.task and choice == "theirs" and isinstance(link, list) and len(link) == 2:
            waiter = clash.task.graph.find(str(link[0]))
            if waiter and link[1] in waiter.dependencies:
                edits.remove_dependency(waiter, link[1])
    return clash.task is None


def settle_value(file: TasksFile, clash: Clash, value: Any) -> None:
    """Put `value` in the clashing field. Other incoming values for it stay open against it."""
    if clash.task:
        holder = clash.task.edit()
    elif clash.tag is not None:
        holder = file.graph(clash.tag).edit()
    else:
        holder = dict(file.value)
    others = [record for record in records_of(holder) if not same(record, clash.record)]
    if clash.field not in WHOLE_TASK:
        _put(holder, path_of(clash.record), value)
        for index, record in enumerate(others):
            if record["field"] == clash.field:
                others[index] = record | {"ours": None if value is MISSING else value}
    store_records(holder, others)
    if clash.tag is None:
        file.replace(holder)
    elif clash.task and clash.task.parent and clash.field == "status":
        edits.follow_subtasks(clash.task.parent, reopened=not clash.task.finished)


def drop_settled_records(file: TasksFile) -> None:
    """Remove the records of clashes that were settled by editing the value."""
    if not is_bare(root := file.value) and records_of(root) != open_records(root):
        store_records(root := dict(root), open_records(root))
        file.replace(root)
    for tag in file.tags:
        graph = file.graph(tag)
        for task in graph.walk():
            stale = [record for record in records_of(task.raw) if not is_open(task.raw, record)]
            if any(record["field"] == "spend" for record in stale):
                store_account(task.edit(), account_of(task.raw))
            if stale:
                store_records(task.edit(), open_records(task.raw))
        if records_of(graph.raw) != open_records(graph.raw):
            store_records(graph.edit(), open_records(graph.raw))


def remove_tasks(graph: Graph, tasks: list[Task]) -> None:
    """Losing its link to one of them does not settle a task's own clash over its links."""
    staying, gone = edits.after_removing(graph, tasks)
    for task in staying:
        redirect(task, lambda name: [] if name in gone else [name])
    edits.remove_tasks(graph, tasks)


def _drop_links_to_removed_tasks(task: Task) -> None:
    """`remove-task` may have taken one that the recorded list still names."""
    redirect(task, lambda name: [name] if task.graph.find(name) else [])


def _remove(file: TasksFile, clash: Clash) -> None:
    if clash.task:
        remove_tasks(clash.task.graph, [clash.task])
    else:
        file.replace({key: value for key, value in file.value.items() if key != clash.tag})


def _put(holder: Json, path: list[str], value: Any) -> None:
    for key in path[:-1]:
        holder[key] = dict(holder[key]) if isinstance(holder.get(key), dict) else {}
        holder = holder[key]
    if value is MISSING:
        holder.pop(path[-1], None)
    else:
        holder[path[-1]] = clone(value)

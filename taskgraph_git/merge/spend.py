"""Merging `spend`: one value, never mixed key by key, with receipts that keep the true total."""

from collections.abc import Mapping
from typing import Any

from taskgraph_git.merge.clashes import MISSING, record_of, surviving_records
from taskgraph_git.merge.members import merge_members, trivial
from taskgraph_git.tasks.clashes import open_on, records_of
from taskgraph_git.tasks.fields import metadata_of, own_metadata
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.receipts import PARTS, Account, account_of, spend_of, store_account

Raw = Mapping[str, Any]
# On a clash record: both sides added spend that has no receipts, so `exact` cannot know.
UNRECEIPTED = "unreceipted"


def fill_spend(merged: Json, base: Raw, ours: Raw, theirs: Raw, *, exact: bool) -> list[Json]:
    """Write the merged spend and receipts into `merged`. Returns its clash records."""
    if not any("spend" in side or spend_of(side) for side in (base, ours, theirs)):
        return []
    # A clash in the base is no agreement: the side that kept its value chose that value.
    winner = trivial(base, ours, theirs, lambda a, b: _state(a) == _state(b))
    if winner is not NotImplemented:
        _take_whole(merged, winner)
        return open_on("spend", winner)
    old, mine, other = account_of(base), account_of(ours), account_of(theirs)
    receipts = merge_members(
        [*old.receipts.items()], [*mine.receipts.items()], [*other.receipts.items()], lambda r: r[0]
    )
    before = trivial(old.before_receipts, mine.before_receipts, other.before_receipts)
    unknown = {UNRECEIPTED: True} if before is NotImplemented else {}
    account = Account(mine.total, dict(receipts), mine.before_receipts if unknown else before)
    records = surviving_records("spend", base, ours, theirs)
    if _state(ours)[:2] != _state(theirs)[:2]:
        records.append(record_of("spend", _shown(base), None, _shown(theirs), **unknown))
    if exact and not any(record.get(UNRECEIPTED) for record in records):
        account, records = account._replace(total=account.exact), []
    merged["spend"] = ours.get("spend")
    store_account(merged, account)
    return [record | {"ours": merged["spend"]} for record in records]


def _take_whole(merged: Json, side: Raw) -> None:
    if parts := {key: value for key, value in metadata_of(side).items() if key in PARTS}:
        merged["metadata"] = own_metadata(merged) | parts
    if "spend" in side:
        merged["spend"] = side["spend"]
    else:
        merged.pop("spend", None)
    # Write back a `spend` that another tool dropped, and the adjustment of one that was typed in.
    if (parts and "spend" not in side) or any(r["field"] == "spend" for r in records_of(side)):
        store_account(merged, account_of(side))


def _state(task: Raw) -> tuple[Account, Json, list[Json]]:
    stored = task.get("spend")
    known = ("usd", "durationMs", "iterations")
    extras = {k: v for k, v in stored.items() if k not in known} if isinstance(stored, dict) else {}
    return account_of(task), extras, open_on("spend", task)


def _shown(task: Raw) -> Any:
    spend = spend_of(task)
    return task.get("spend") or (spend.as_field() if spend else MISSING)

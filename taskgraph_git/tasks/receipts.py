"""What a task has cost: its `spend`, and the receipts that prove it.

spend = receipts + spend from before receipts + adjustment. Each part is stored in `metadata` as
one short string, "USD MILLISECONDS ITERATIONS", which a merge can never mix key by key.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from taskgraph_git.tasks import money
from taskgraph_git.tasks.clashes import open_records, records_of
from taskgraph_git.tasks.fields import metadata_of, own_metadata
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.jsontext import Json

RECEIPTS = "receipts"
BEFORE_RECEIPTS = "spendBeforeReceipts"
ADJUSTMENT = "spendAdjustment"
PARTS = (RECEIPTS, BEFORE_RECEIPTS, ADJUSTMENT)


class Spend(NamedTuple):
    micros: int = 0
    duration_ms: int = 0
    iterations: int = 0

    def plus(self, *others: Spend) -> Spend:
        return Spend(*map(sum, zip(self, *others, strict=True)))

    def minus(self, other: Spend) -> Spend:
        return self.plus(Spend(*(-part for part in other)))

    def as_field(self) -> Json:
        return {
            "usd": money.usd(self.micros),
            "durationMs": self.duration_ms,
            "iterations": self.iterations,
        }

    def as_receipt(self) -> str:
        return f"{money.exact_text(self.micros)} {self.duration_ms} {self.iterations}"

    @classmethod
    def from_field(cls, field: Any) -> Spend:
        parts = field if isinstance(field, dict) else {"usd": field}
        return cls._from_parts(parts.get("usd"), parts.get("durationMs"), parts.get("iterations"))

    @classmethod
    def from_receipt(cls, receipt: Any) -> Spend:
        parts = receipt.split() if isinstance(receipt, str) else []
        return cls._from_parts(*parts) if len(parts) == 3 else cls()

    @classmethod
    def _from_parts(cls, *parts: Any) -> Spend:
        micros, duration, iterations = (money.micros_of(part) or 0 for part in parts)
        return cls(micros, round(duration / money.DOLLAR), round(iterations / money.DOLLAR))


def receipts_of(task: Mapping[str, Any]) -> Mapping[str, Any]:
    receipts = metadata_of(task).get(RECEIPTS)
    return receipts if isinstance(receipts, dict) else {}


def spend_of(task: Mapping[str, Any]) -> Spend | None:
    """The task's total. Task Master drops `spend` but keeps `metadata`, so the parts stand in."""
    if task.get("spend") is not None:
        return Spend.from_field(task["spend"])
    metadata = metadata_of(task)
    parts = [*receipts_of(task).values()]
    parts += [metadata[key] for key in (BEFORE_RECEIPTS, ADJUSTMENT) if key in metadata]
    return Spend().plus(*map(Spend.from_receipt, parts)) if parts else None


def has_unreadable_spend(task: Mapping[str, Any]) -> bool:
    amount = task.get("spend")
    if isinstance(amount, dict):
        amount = amount.get("usd")
    return amount is not None and money.micros_of(amount) is None


class Account(NamedTuple):
    """A task's spend, taken apart."""

    total: Spend
    receipts: Mapping[str, Any]
    before_receipts: Spend

    @property
    def exact(self) -> Spend:
        return self.before_receipts.plus(*map(Spend.from_receipt, self.receipts.values()))


def account_of(task: Mapping[str, Any]) -> Account:
    total, receipts, metadata = spend_of(task) or Spend(), receipts_of(task), metadata_of(task)
    if any(record["field"] == "spend" for record in records_of(task)):
        # A total typed in to settle a clash is an adjustment, and not new spend.
        return Account(total, receipts, Spend.from_receipt(metadata.get(BEFORE_RECEIPTS)))
    explained = Account(total, receipts, Spend.from_receipt(metadata.get(ADJUSTMENT))).exact
    return Account(total, receipts, total.minus(explained))


def store_account(task: Json, account: Account) -> None:
    stored = task.get("spend")
    if stored is None or Spend.from_field(stored) != account.total:
        task["spend"] = (stored if isinstance(stored, dict) else {}) | account.total.as_field()
    adjustment = account.total.minus(account.exact)
    parts = {
        RECEIPTS: dict(account.receipts),
        BEFORE_RECEIPTS: any(account.before_receipts) and account.before_receipts.as_receipt(),
        ADJUSTMENT: any(adjustment) and adjustment.as_receipt(),
    }
    had_parts = bool(parts.keys() & metadata_of(task).keys())
    if had_parts or any(parts.values()):
        merged = own_metadata(task) | parts
        task["metadata"] = {k: v for k, v in merged.items() if v or k not in parts}


def add_receipt(task: Task, receipt_id: str, spend: Spend) -> bool:
    """Count `spend` on the task, or on a subtask's parent, unless it is already counted."""
    task = task.top
    if receipt_id in receipts_of(task.raw):
        return False
    raw = task.edit()
    total, receipts, before = account_of(raw)
    # An unsettled clash stays open, with this spend counted whichever way it is settled.
    for record in open_records(raw):
        if record["field"] == "spend":
            for side in ("base", "ours", "theirs"):
                record[side] = Spend.from_field(record.get(side)).plus(spend).as_field()
    receipts = {**receipts, receipt_id: spend.as_receipt()}
    store_account(raw, Account(total.plus(spend), receipts, before))
    return True

"""Our estimate of what tokens cost. What Claude Code reports always replaces it."""

from bisect import bisect_left
from pathlib import Path
from typing import NamedTuple

lazy from genai_prices import Usage, calc_price

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.spend.tokens import Tokens
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.jsontext import Json
from taskgraph_git.tasks.money import DOLLAR, micros_of
from taskgraph_git.tasks.project import Project
lazy from taskgraph_git.tasks import schemas

# The dearest output, in dollars per million tokens, of the tiers $, $$ and $$$.
_TIER_LIMITS = (5, 15, 30)
# Claude Code prices a model that it does not know as this one.
_FALLBACK = "opus"
_HOUR_WRITE_FACTOR = 2  # Of the price of input.
_SAMPLE = 100_000


class Price(NamedTuple):
    """Dollars per million tokens, which is also millionths of a dollar per token."""

    alias: str
    model: str
    input: float
    output: float
    cache_read: float
    cache_write: float
    long_context: Json | None

    @property
    def tier(self) -> str:
        return "$" * (bisect_left(_TIER_LIMITS, self.output) + 1)


class Prices:
    def __init__(self, project: Project) -> None:
        table = disk.read_json(Path(__file__).with_name("prices.json"))
        path = project.folder / "prices.json"
        self._overridden: list[str] = []
        if own := disk.read_json(path, project.shown(path)):
            table = _overridden(table, own, project.shown(path))
            self._overridden = [*own]
        self.all = sorted((_price(*entry) for entry in table.items()), key=lambda p: p.output)

    def find(self, model: str) -> Price | None:
        exact = (price for price in self.all if model in (price.alias, price.model))
        return next(exact, None) or next((p for p in self.all if p.alias in model), None)

    def estimate(self, model: str, tokens: Tokens, hour_writes: int = 0) -> int:
        """The cost of one API call. `hour_writes` of its cache writes are kept for an hour."""
        price = self.find(model)
        is_listed = price and (model in price[:2] or price.alias in self._overridden)
        if not is_listed and (micros := _from_catalogue(model, tokens, hour_writes)) is not None:
            return micros
        price = price or self.find(_FALLBACK)
        assert price
        rates = (price.input, price.output, price.cache_read, price.cache_write)
        cost = sum(n * rate for n, rate in zip(tokens, rates, strict=True))
        cost += hour_writes * (price.input * _HOUR_WRITE_FACTOR - price.cache_write)
        long = price.long_context
        return round(cost * long["factor"] if long and tokens.context > long["above"] else cost)

    def cache_savings(self, model: str, tokens: Tokens) -> int:
        """What reading from the cache saved, less what writing to it cost extra."""

        # These are totals of many calls, so rates come from a call that is too small for any tier.
        def rate(kind: str) -> float:
            return self.estimate(model, Tokens(**{kind: _SAMPLE})) / _SAMPLE

        saved = tokens.cache_read * (rate("input") - rate("cache_read"))
        return round(saved - tokens.cache_write * (rate("cache_write") - rate("input")))


def _from_catalogue(model: str, tokens: Tokens, hour_writes: int) -> int | None:
    usage = Usage(
        input_tokens=tokens.context,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        cache_write_1h_tokens=min(hour_writes, tokens.cache_write),
    )
    provider = "aws" if "anthropic." in model else None
    try:
        return round(calc_price(usage, model, provider_id=provider).total_price * DOLLAR)
    except LookupError:
        return None


def _overridden(table: Json, own: object, name: str) -> Json:
    if isinstance(own, dict):
        own = table | {
            alias: table.get(alias, {}) | _as_numbers(entry) if isinstance(entry, dict) else entry
            for alias, entry in own.items()
        }
    for path, reason in schemas.violations("prices", own):
        raise TaskgraphError(
            f"{name}: {schemas.path_text(path)} {reason}.",
            'Write it like {"sonnet": {"input": 2, "output": 10}}.',
        )
    assert isinstance(own, dict)
    return own


def _as_numbers(entry: Json) -> Json:
    amounts = {key: micros_of(value) for key, value in entry.items() if isinstance(value, str)}
    return entry | {key: micros / DOLLAR for key, micros in amounts.items() if micros is not None}


def _price(alias: str, entry: Json) -> Price:
    cache = (entry.get(key, entry["input"]) for key in ("cacheRead", "cacheWrite"))
    rates = (entry["input"], entry["output"], *cache)
    return Price._make((alias, entry.get("model", alias), *rates, entry.get("longContext")))

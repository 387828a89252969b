"""Token counts, and what one model was paid for them."""

from typing import NamedTuple


class Tokens(NamedTuple):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def context(self) -> int:
        """Everything that was sent to the model."""
        return self.input + self.cache_read + self.cache_write

    @property
    def cached_share(self) -> float:
        return self.cache_read / self.context if self.context else 0

    def plus(self, *others: Tokens) -> Tokens:
        return Tokens(*map(sum, zip(self, *others, strict=True)))

    def as_json(self) -> dict[str, int]:
        return dict(zip(("input", "output", "cacheRead", "cacheWrite"), self, strict=True))


class ModelUse(NamedTuple):
    model: str
    provider: str
    micros: int
    tokens: Tokens

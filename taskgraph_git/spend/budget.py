"""Sharing --max-budget-usd among agents that run at the same time."""

from collections import deque

from taskgraph_git.tasks.money import CENT, DOLLAR

# An agent spends about this much just reading its context.
FLOOR = 25 * CENT
# What an agent is taken to need until one has finished.
_FIRST_GUESS = 2 * DOLLAR


class Shares:
    """Starts fewer agents as money runs low, so that those that start can finish."""

    def __init__(self, cap: int) -> None:
        self.cap = cap
        self.reserved = 0
        self._needs: deque[int] = deque(maxlen=5)

    def learn(self, micros: int, *, cut_off: bool) -> None:
        self._needs.append(micros * 2 if cut_off else micros * 6 // 5)

    def offer(self, spent: int, idle_workers: int) -> int:
        """The next agent's share, or 0 when it should wait or cannot start."""
        free = self.cap - spent - self.reserved
        affordable = free // max(FLOOR, *self._needs or [_FIRST_GUESS])
        if free < FLOOR or (not affordable and self.reserved):
            return 0
        return free // max(1, min(affordable, idle_workers))

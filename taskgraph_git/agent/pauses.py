"""How long no agent may start after a 429 or a usage limit."""

import time

from taskgraph_git.agent.backend import EXTRA_USAGE, Outcome, OutcomeKind
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.run.run import Run

USAGE_LIMIT = "Usage limit reached"
# The longest limit of a subscription is a week.
_LONGEST_WAIT_SECONDS = 8 * 24 * 3600
# After each 429 in a row. Claude Code has already retried for some minutes by itself.
_THROTTLE_SECONDS = (5, 15, 60, 120, 300, 600, 900, 1800, 1800)


class Pauses:
    def __init__(self, run: Run, *, waits_for_resets: bool = True) -> None:
        self._run, self._waits_for_resets = run, waits_for_resets
        self._throttles, self._until = 0, 0.0

    @property
    def seconds_left(self) -> float:
        return max(self._until - time.time(), 0)

    def learn_from(self, outcome: Outcome) -> bool:
        """Whether it calls for a pause. Raises where waiting would be of no use."""
        if outcome.succeeded:
            self._throttles = 0
        must_not_pay = outcome.is_extra_usage and not self._run.has_cap
        if outcome.kind is OutcomeKind.THROTTLED:
            self._back_off(outcome)
        elif outcome.kind is OutcomeKind.LIMIT or must_not_pay:
            self._wait_for_reset(outcome)
        else:
            return False
        return True

    def _back_off(self, outcome: Outcome) -> None:
        if self.seconds_left:
            return  # Another worker has met the same one.
        if self._throttles == len(_THROTTLE_SECONDS):
            raise TaskgraphError(
                f"The API keeps limiting requests: {outcome.error}", "Run this again later."
            )
        self._until = time.time() + _THROTTLE_SECONDS[self._throttles]
        self._throttles += 1
        self._run.emit("paused", until=self._until, cause="The API is limiting requests")

    def _wait_for_reset(self, outcome: Outcome) -> None:
        now, reset = time.time(), outcome.resets_at or 0
        # A reset that has passed and changed nothing must not start a tight loop.
        is_stale = 0 < self._until < now and reset < now
        is_in_reach = 0 < reset <= now + _LONGEST_WAIT_SECONDS
        if is_stale or not (is_in_reach and self._waits_for_resets):
            hint = "Run this again after it resets."
            if outcome.is_extra_usage:
                hint = "Run this again after it resets, or with --max-budget-usd to pay."
            raise TaskgraphError(f"{USAGE_LIMIT}: {outcome.error or EXTRA_USAGE}", hint)
        if reset + 1 > self._until:
            self._until = reset + 1
            self._run.emit("paused", until=self._until, cause=USAGE_LIMIT)

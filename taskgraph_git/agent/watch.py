"""Turning a working agent's log into events, and telling when it must be stopped."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from taskgraph_git.agent.stream import LogReader, Transcript
from taskgraph_git.spend.prices import Prices

# These events move the dashboard, and would only make the ledger long.
FLEETING = ("action", "text")
_SECONDS_AFTER_RESULT = 2


class Watch:
    def __init__(
        self, log: Path, emit: Callable[..., object], prices: Prices, timeout_ms: int
    ) -> None:
        self._reader = LogReader(log)
        self._emit, self._prices, self._timeout_ms = emit, prices, timeout_ms
        self._began = time.monotonic()
        self._quiet_since = self._began
        self._shown = ("", "")
        self.transcript = Transcript()
        self.stopped = ""

    @property
    def elapsed_ms(self) -> int:
        return round((time.monotonic() - self._began) * 1000)

    def should_stop(self, interrupted: threading.Event) -> bool:
        self.read()
        if interrupted.is_set():
            self.stopped = "interrupted"
        elif self.elapsed_ms > (limit := self._timeout_ms):
            self.stopped = f"Claude Code timed out after {limit / 1000:g}s (loop.timeoutMs)"
        elif self.transcript.key_rejections >= 2:
            self.stopped = "The key was rejected"  # It would go on retrying for three minutes.
        hangs = time.monotonic() - self._quiet_since > _SECONDS_AFTER_RESULT
        return bool(self.stopped or (self.transcript.results and hangs))

    def read(self, *, finished: bool = False) -> None:
        transcript, emit = self.transcript, self._emit
        for event in self._reader.new_events(finished=finished):
            if not transcript.results or event.get("type") in ("assistant", "result"):
                self._quiet_since = time.monotonic()
            transcript.feed(event)
            now = (transcript.action, transcript.last_text)
            for kind, before, text in zip(FLEETING, self._shown, now, strict=True):
                if text != before:
                    emit(kind, text=text[:2000])
            self._shown = now
        for call in dict.fromkeys(transcript.changed_calls):
            model, tokens = transcript.calls[call]
            micros = self._prices.estimate(model, tokens)
            emit("call", call=call, model=model, micros=micros, tokens=tokens)
        transcript.changed_calls.clear()

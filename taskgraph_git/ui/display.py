"""Showing a run's events from a thread of their own, so that a stuck screen stops nothing."""

import threading
from collections.abc import Callable

from taskgraph_git.run.run import Run
from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks.jsontext import Json

Show = Callable[[Json, RunView], None]


class Display:
    """Calls `show` with each event, and with a view of its own as of that event."""

    def __init__(self, run: Run, show: Show) -> None:
        self._run, self._show = run, show
        self._events = run.subscribe()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def catch_up(self) -> bool:
        """Wait until all that has happened is shown. After an interrupt, for a second at most."""
        shown = threading.Event()
        self._events.put({"type": "mark", "shown": shown})
        while self._thread.is_alive() and not shown.wait(0.05):
            if self._run.interrupted.is_set():
                return shown.wait(1)
        return True

    def _serve(self) -> None:
        view = RunView(self._run.id)
        while True:
            event = self._events.get()
            if event["type"] == "mark":
                event["shown"].set()
            else:
                view.apply(event)
                self._show(event, view)

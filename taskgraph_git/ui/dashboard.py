"""The live dashboard. The run works in another thread, and this only reads its events."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.events import Key
from textual.screen import ModalScreen
from textual.widgets import Button, ContentSwitcher, DataTable, Footer, RichLog, Static, Tab, Tabs

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.loop.max_cost import Answer, Ask, CheckIn
from taskgraph_git.review.needs import Need, Needs
from taskgraph_git.run.run import Run
from taskgraph_git.spend.bands import ROLES
from taskgraph_git.spend.view import RunView
from taskgraph_git.tasks.disk import state_of
from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.money import dollars
from taskgraph_git.tasks.project import Project
from taskgraph_git.ui import dashboard_parts as parts
from taskgraph_git.ui.check_in import STEP, Card
from taskgraph_git.ui.status_lines import Line, lines_for
from taskgraph_git.ui.task_table import Form, TaskTable

_FRAME_SECONDS = 0.2


class CheckInScreen(ModalScreen[Answer]):
    AUTO_FOCUS = "Button"

    def __init__(self, question: CheckIn) -> None:
        super().__init__()
        self._card = Card(question)

    def compose(self) -> ComposeResult:
        labels = {"s": "Stop", "c": "Continue", "+": f"Raise {dollars(STEP)}", "a": "Accept as is"}
        with Vertical(id="card") as card:
            card.border_title = "Max cost"
            yield Static(Text(self._card.text), id="question")
            with Horizontal():
                for key, label in labels.items():
                    yield Button(Text(f"[{key}] {label}"), name=key, compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self._press(event.button.name or "")

    def on_key(self, event: Key) -> None:
        if event.is_printable:
            event.stop()
            self._press((event.character or "").lower().replace("r", "+").replace("=", "+"))

    def _press(self, key: str) -> None:
        if answer := self._card.press(key):
            self.dismiss(answer)
        else:
            self.query_one("#question", Static).update(Text(self._card.text))


class Dashboard(App[None]):
    CSS_PATH = "dashboard.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "Tabs"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("0", "show('events')", "Tabs", key_display="0-5"),
        *(Binding(str(key), f"show('{role}')", show=False) for key, role in enumerate(ROLES, 1)),
        Binding("l", "show('tasks')", "Tasks"),
        Binding("s", "stop", "Stop run"),
        Binding("ctrl+c", "quit", "Interrupt", priority=True),
    ]

    def __init__(self, run: Run, start: Callable[[Ask], None], ended: Future[None]) -> None:
        super().__init__()
        self.animation_level = "none"
        self._run, self._start, self._ended = run, start, ended
        self._events, self._view = run.subscribe(), RunView(run.id)
        self._lines: deque[Line] = deque()
        self._questions: deque[tuple[CheckIn, Future[Answer]]] = deque()
        self._is_stale = True
        self._second = 0
        self._tasks = TaskTable(run.project, run.tag)
        self._is_reading = False
        self._seen: object = None
        self.notices: list[Line] = []

    def ask(self, question: CheckIn) -> Answer:
        """Called from the run's thread, which waits for the answer."""
        answer: Future[Answer] = Future()
        self._questions.append((question, answer))
        while not (answer.done() or self._run.interrupted.is_set()):
            time.sleep(0.1)
        return answer.result() if answer.done() else Answer("stop")

    def compose(self) -> ComposeResult:
        yield Static(id="title")
        yield Static(id="figures")
        with VerticalScroll(id="worker-box", can_focus=False) as box:
            box.border_title = "Workers"
            yield Static(id="workers")
        yield Static(id="queue")
        yield Static(id="waiting")
        phases = (Tab(role, id=role) for role in ROLES)
        yield Tabs(Tab("Events", id="events"), Tab("Tasks", id="tasks"), *phases)
        with ContentSwitcher(initial="log"):
            yield RichLog(id="log", max_lines=2000, wrap=True, min_width=40)
            with Vertical(id="phase"):
                yield Static(id="totals")
                yield DataTable(cursor_type="none", cell_padding=2, id="calls")
            yield Vertical(self._tasks, id="list")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._board = self.screen
        self._board.query_one("#calls", DataTable).add_columns(*parts.CALL_COLUMNS)
        self._start(self.ask)
        self.set_interval(_FRAME_SECONDS, self._draw)

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        shown = {"events": "log", "tasks": "list"}.get(event.tab.id or "", "phase")
        self._board.query_one(ContentSwitcher).current = shown
        self._board.set_focus(self._tasks if shown == "list" else event.tabs)
        self._is_stale = True
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Beside the keys of the task list, the footer has no room for all."""
        return not (action == "show" and parameters == ("tasks",) and self._tasks.has_focus)

    def action_show(self, tab: str) -> None:
        self._board.query_one(Tabs).active = tab

    def action_stop(self) -> None:
        self._run.marker.stop.touch()

    async def action_quit(self) -> None:
        self._run.interrupted.set()

    def _read_events(self) -> None:
        while not self._events.empty():
            event = self._events.get()
            self._view.apply(event)
            lines = lines_for(event, self._view)
            self._lines += lines
            if event["type"] == "notice":
                self.notices += lines
            self._is_stale = True

    def _state(self) -> str:
        if self._run.interrupted.is_set():
            return "interrupting…"
        return "stopping…" if self._run.marker.stop.exists() else ""

    def _draw(self) -> None:
        has_ended = self._ended.done()
        self._read_events()
        # An answer that is being typed, or a landing, is not cut off.
        is_in_use = isinstance(self.screen, Form) or self._tasks.busy
        if has_ended and (self._run.interrupted.is_set() or not is_in_use):
            self.exit()
            return
        if self._questions:
            question, answer = self._questions.popleft()
            self.push_screen(
                CheckInScreen(question), lambda a: answer.set_result(a or Answer("stop"))
            )
        if self._second != int(time.time()):
            self._second = int(time.time())
            title = parts.title(self._view, self._run.project.root.name, self._state())
            self._board.query_one("#title", Static).update(title, layout=False)
            self._board.query_one("#workers", Static).update(parts.workers(self._view))
            self._look_at_tasks()
        if self._is_stale:
            self._is_stale = False
            self._draw_view(self._view)

    def _look_at_tasks(self) -> None:
        project, view = self._run.project, self._view
        phases = [(key, task.phase) for key, task in view.tasks.items()]
        files = (project.tasks_path.resolve(), project.state_dir / "work")
        state = ([*map(state_of, files)], phases, self.size.width)
        if state != self._seen and not self._is_reading:
            self._seen, self._is_reading = state, True
            self._read_tasks(dict(phases), self.size.width)

    @work(thread=True)
    def _read_tasks(self, phases: dict[str, str], columns: int) -> None:
        project = Project(self._run.project.root, self._run.project.folder)
        try:
            graph = project.graph(self._run.tag)
            needs = Needs(project, graph).all()
            rows = parts.task_rows(graph, needs, phases, columns)
            self.call_later(self._show_tasks, rows, needs)
        except TaskgraphError:
            pass  # The run itself says what is wrong with the file.
        finally:
            self._is_reading = False

    def _show_tasks(self, rows: dict[str, Sequence[Text]], needs: dict[Task, Need]) -> None:
        self._tasks.causes = {task.id: need.cause for task, need in needs.items()}
        self._tasks.show(rows)
        panel, text = (
            self._board.query_one("#waiting", Static),
            parts.waiting(needs, self.size.width),
        )
        panel.display = bool(text)
        panel.update(text)

    def _draw_view(self, view: RunView) -> None:
        find = self._board.query_one
        find("#figures", Static).update(parts.figures(view))
        find("#workers", Static).update(parts.workers(view))
        find("#queue", Static).update(parts.queue(view), layout=False)
        while self._lines:
            text, style = self._lines.popleft()
            first, space, rest = text.partition(" ")
            find(RichLog).write(Text.assemble((first, style), space, rest))
        for role in ROLES:
            agents = parts.agents_in(view, role)
            label = f"{role} {dollars(sum(agent.micros for agent in agents))}" if agents else role
            if (tab := find(f"#{role}", Tab)).label_text != label:
                tab.label = label
            if find(Tabs).active == role:
                find("#totals", Static).update(parts.phase_totals(agents), layout=False)
                table = find("#calls", DataTable)
                place = table.scroll_y
                table.clear().add_rows(parts.call_rows(agents))
                table.scroll_y = place

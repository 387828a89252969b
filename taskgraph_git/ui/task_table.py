"""A table of tasks with a key for each action. The review and the dashboard both have one."""

import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.message import Message
from textual.screen import ModalScreen
from textual.widgets import DataTable, Input, Static

from taskgraph_git.actions.apart import action_command, run_action
from taskgraph_git.errors import TaskgraphError
from taskgraph_git.tasks.project import Project
from taskgraph_git.ui.text import cause_text, one_line, safe

_SECONDS_FOR_AN_ERROR = 20
_DOING = {"approve": "Checking and landing", "undo": "Checking the revert of", "stop": "Stopping"}


class Form(ModalScreen[list[str] | None]):
    """Enter gives the fields' texts, and Escape None."""

    AUTO_FOCUS = "Input"
    DEFAULT_CSS = """
    Form { align: center middle; background: $background 60%; }
    Form > Vertical {
        width: 76; height: auto; border: round $warning; padding: 0 1; background: $surface;
    }
    Form #about { max-height: 12; }
    Form Input { margin-top: 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", show=False),
        Binding("enter", "submit", show=False),
    ]

    def __init__(self, title: str, about: str, *fields: str) -> None:
        super().__init__()
        self._heading, self._about, self._fields = title, about, fields

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title = Text(one_line(self._heading))
            box.border_subtitle = "Enter does it · Escape leaves it"
            yield Static(Text(safe(self._about)), id="about")
            for field in self._fields:
                yield Input(placeholder=field, compact=True)

    def on_input_submitted(self) -> None:
        self.action_submit()

    def action_submit(self) -> None:
        self.dismiss([field.value.strip() for field in self.query(Input)])


class TaskTable(DataTable[Text]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "approve", "Approve"),
        Binding("r", "retry", "Retry"),
        Binding("u", "undo", "Undo"),
        Binding("t", "attach", "Attach"),
        Binding("x", "stop_task", "Stop task"),
        Binding("d", "discard", "Discard", show=False),
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
    ]

    class Acted(Message):
        """An action has ended, so the tasks may have changed."""

        def __init__(self, action: str) -> None:
            super().__init__()
            self.action = action

    def __init__(self, project: Project, tag: str) -> None:
        super().__init__(cursor_type="row", show_header=False, cursor_foreground_priority="css")
        self._project, self._tag = project, tag
        self._rows: dict[str, Sequence[Text]] = {}
        self.causes: dict[str, str] = {}  # By task id, to show while an answer is typed.
        self.busy: set[str] = set()

    @property
    def selected(self) -> str | None:
        return list(self._rows)[self.cursor_row] if self._rows else None

    def show(self, rows: dict[str, Sequence[Text]]) -> None:
        """The cursor stays on its task, so that a key never acts on another."""
        if list(rows.items()) == list(self._rows.items()):
            return
        selected, line, scrolled = self.selected, self.cursor_row, self.scroll_y
        self._rows = rows
        self.clear(columns=True)
        for cell in next(iter(rows.values()), ()):
            self.add_column("", width=cell.cell_len)
        self.add_rows(rows.values())
        self.scroll_y = scrolled
        self.move_cursor(row=list(rows).index(selected) if selected in rows else line)

    def action_approve(self) -> None:
        self._act("approve", self.selected)

    def action_stop_task(self) -> None:
        self._act("stop", self.selected)

    @work
    async def action_retry(self) -> None:
        if (task_id := self.selected) is None:
            return
        about = cause_text(self.causes.get(task_id, "Its next developer gets what you write."))
        form = Form(
            f"Retry task {task_id}", about, "Your answer or hint", "Another model (optional)"
        )
        if typed := await self.app.push_screen_wait(form):
            message, model = typed
            self._act(
                "retry", task_id, f"--message={message}", *([f"--model={model}"] if model else [])
            )

    @work
    async def action_undo(self) -> None:
        if (task_id := self.selected) is None:
            return
        about = "This lands a checked revert of it, and opens it again."
        form = Form(f"Undo task {task_id}", about, "Why, for its next developer (optional)")
        if typed := await self.app.push_screen_wait(form):
            self._act("undo", task_id, "--yes", f"--message={typed[0]}")

    @work
    async def action_discard(self) -> None:
        if (task_id := self.selected) is None:
            return
        form = Form(
            f"Discard task {task_id}", "This deletes its unlanded work, and opens it again."
        )
        if await self.app.push_screen_wait(form) is not None:
            self._act("discard", task_id, "--yes")

    def action_attach(self) -> None:
        if (task_id := self.selected) is None:
            return
        command = action_command(self._project, self._tag, "attach", task_id)
        with self.app.suspend(), _deaf_to_ctrl_c():
            if subprocess.run(command).returncode:
                print("Press Enter to go back.", flush=True)
                sys.stdin.readline()
        self.post_message(self.Acted("attach"))

    def _act(self, name: str, task_id: str | None, *flags: str) -> None:
        if task_id is None or task_id in self.busy:
            return
        self.busy.add(task_id)
        if name in _DOING:
            self.notify(one_line(f"{_DOING[name]} task {task_id}…"), markup=False, timeout=2)
        # A daemon, so that the screen can close while the action goes on by itself.
        threading.Thread(target=self._carry_out, args=(name, task_id, flags), daemon=True).start()

    def _carry_out(self, name: str, task_id: str, flags: Sequence[str]) -> None:
        try:
            output = run_action(self._project, self._tag, name, task_id, *flags)
            said = output[max(output.rfind(f"\nTask {task_id} "), 0) :]
            self.notify(safe(said.strip()), markup=False)
        except TaskgraphError as error:
            text = cause_text(error.message)
            self.notify(text, severity="error", markup=False, timeout=_SECONDS_FOR_AN_ERROR)
        finally:
            self.busy.discard(task_id)
            self.post_message(self.Acted(name))


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """It is meant for the session, and must not interrupt a run."""
    usual = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)

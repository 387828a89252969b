"""The review as a screen: the tasks, and beside or below them the one that is selected."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.cells import cell_len
from rich.table import Table
from rich.text import Text
from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalScroll
from textual.widgets import Static
from textual.worker import get_current_worker

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.review.patches import patch_of
from taskgraph_git.review.sheet import Entry, Sheet
from taskgraph_git.tasks.disk import state_of
from taskgraph_git.tasks.money import dollars
from taskgraph_git.tasks.project import Project
from taskgraph_git.ui import review_views
from taskgraph_git.ui.task_table import TaskTable
from taskgraph_git.ui.text import diff_style, fit, one_line, safe

_WIDE = 140
_MOST_DIFF_LINES = 1500
_LONGEST_DIFF_LINE = 400
_SECONDS_BETWEEN_LOOKS = 1
_KEYS = {
    "a": "approve",
    "r": "retry",
    "u": "undo",
    "t": "attach",
    "x": "stop",
    "d": "discard",
    "space": "scroll",
    "q": "quit",
}


class ReviewApp(App[None]):
    CSS_PATH = "review.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "TaskTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "page(1)"),
        Binding("b", "page(-1)"),
        Binding("escape", "clear_notices"),
        Binding("q", "quit"),
        Binding("ctrl+c", "quit", priority=True),
    ]

    def __init__(self, project: Project, sheet: Sheet, read: Callable[[], Sheet]) -> None:
        super().__init__()
        self.animation_level = "none"
        self._project, self._sheet, self._read = project, sheet, read
        self._table = TaskTable(project, sheet.tag)
        self._title, self._facts, self._diff = Static(id="title"), Static(), Static(id="diff")
        self._detail = VerticalScroll(self._facts, self._diff, id="detail", can_focus=False)
        self._shown: Entry | None = None
        self._seen = self._state()
        self.has_reopened = False

    def compose(self) -> ComposeResult:
        yield self._title
        yield Container(self._table, self._detail, id="body")
        keys = [Text.assemble((key, "bold"), f" {word}") for key, word in _KEYS.items()]
        yield Static(Text("  ").join(keys), id="keys")

    def on_mount(self) -> None:
        self._show(self._sheet)
        self.set_interval(_SECONDS_BETWEEN_LOOKS, self._look_for_news)

    def on_resize(self) -> None:
        self.call_later(self._show, self._sheet)

    def on_data_table_row_highlighted(self) -> None:
        self._show_selected()

    def on_task_table_acted(self, event: TaskTable.Acted) -> None:
        self.has_reopened |= event.action in ("retry", "undo", "discard")
        self._look_for_news()

    def action_page(self, pages: int) -> None:
        self._detail.scroll_relative(y=pages * (self._detail.size.height - 1), animate=False)

    def action_clear_notices(self) -> None:
        self.clear_notifications()

    def _state(self) -> list[str]:
        project = self._project
        return [state_of(project.tasks_path.resolve()), state_of(project.state_dir / "work")]

    def _look_for_news(self) -> None:
        if (state := self._state()) != self._seen:
            self._seen = state
            self._read_again()

    @work(thread=True, exclusive=True, group="sheet")
    def _read_again(self) -> None:
        try:
            sheet = self._read()
        except TaskgraphError as error:
            self.notify(safe(error.message), severity="error", markup=False)
            return
        if not get_current_worker().is_cancelled:
            self.call_later(self._show, sheet)

    def _show(self, sheet: Sheet) -> None:
        # A task keeps its line when it is dealt with, so that one can work down the list.
        lines = {entry.id: number for number, entry in enumerate(self._sheet.entries)}
        sheet.entries.sort(key=lambda entry: lines.get(entry.id, -1 if entry.need else len(lines)))
        self._sheet, is_wide = sheet, self.size.width >= _WIDE
        self.set_class(is_wide, "wide")
        news = [review_views.totals_line(sheet), *review_views.last_run_lines(sheet)[1:]]
        self._title.update(Text.assemble(("taskgraph review  ", "bold"), "\n".join(news)))
        columns = self.size.width * 45 // 100 if is_wide else self.size.width
        self._table.causes = {entry.id: entry.need.cause for entry in sheet.entries if entry.need}
        self._table.show(_rows(sheet.entries, columns))
        self._show_selected()

    def _show_selected(self) -> None:
        entry = next(
            (each for each in self._sheet.entries if each.id == self._table.selected), None
        )
        if entry is None or entry is self._shown:
            return
        if not (self._shown and self._shown.id == entry.id):
            self._diff.update("")
            self._detail.scroll_home(animate=False)
        self._shown = entry
        self._detail.border_title = Text(one_line(f"{entry.id}  {entry.title}"))
        self._facts.update(_facts(entry))
        self._load_diff(entry)

    @work(thread=True, exclusive=True, group="diff")
    def _load_diff(self, entry: Entry) -> None:
        project = Project(self._project.root, self._project.folder)
        try:
            task = project.graph(self._sheet.tag).get(entry.id)
            text = _coloured(patch_of(project, task), entry)
        except TaskgraphError as error:
            text = Text(safe(error.message), "red")
        if not get_current_worker().is_cancelled:
            self.call_later(self._show_diff, entry, text)

    def _show_diff(self, entry: Entry, text: Text) -> None:
        if entry is self._shown:
            self._diff.update(text)


def _rows(entries: list[Entry], columns: int) -> dict[str, Sequence[Text]]:
    id_columns = min(max((len(entry.id) for entry in entries), default=1), 12)
    rest = max(columns - id_columns - 25, 20)
    half = min(max((cell_len(entry.title) for entry in entries), default=0) + 1, rest * 45 // 100)
    rows: dict[str, Sequence[Text]] = {}
    for entry in entries:
        state, colour = review_views.state_of(entry)
        row = Text.assemble((fit(state, 13), colour), fit(entry.id, id_columns), "  ")
        if gist := review_views.gist_of(entry):
            row.append(fit(entry.title, half)).append(fit(f"  {gist}", rest - half), "yellow")
        else:
            row.append(fit(entry.title, rest))
        rows[entry.id] = [row.append(dollars(entry.micros).rjust(7), "dim")]
    return rows


def _facts(entry: Entry) -> Table:
    grid = Table.grid(padding=(0, 1), expand=True)
    grid.add_column(width=9)
    grid.add_column(ratio=1, overflow="fold")
    for label, text, style in review_views.parts_of(entry, in_full=False):
        grid.add_row(Text(label, style or "dim"), Text(text))
    return grid


def _coloured(patch: str, entry: Entry) -> Text:
    lines = patch.split("\n")
    text = Text()
    for line in lines[:_MOST_DIFF_LINES]:
        if not line.startswith("index "):
            text.append(f"{safe(line[:_LONGEST_DIFF_LINE].rstrip('\r'))}\n", diff_style(line))
    if lines[_MOST_DIFF_LINES:]:
        text.append(one_line(f"The rest is in `taskgraph show {entry.id} --diff`."), "yellow")
    return text

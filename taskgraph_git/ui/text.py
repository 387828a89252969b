"""Words and colours for the terminal, light enough for commands that must start fast."""

import os
import re
import sys
from collections.abc import Sequence
from functools import cache
lazy import shutil
lazy import textwrap

lazy from rich.cells import cell_len, set_cell_size

from taskgraph_git.tasks.graph import Task
from taskgraph_git.tasks.money import DOLLAR, dollars
from taskgraph_git.tasks.receipts import Spend

# Control characters, and those that reorder text, would let a title rewrite the screen.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "magenta": 35, "cyan": 36}
_OUTPUT_LINES = 7
STATUS_MARKS = {
    "pending": ("○", ""),
    "in-progress": ("◐", "cyan"),
    "review": ("◆", "magenta"),
    "done": ("✓", "green"),
    "deferred": ("…", "dim"),
    "cancelled": ("×", "dim"),
    "blocked": ("!", "red"),
}


def safe(text: str) -> str:
    """Users' or agents' text, with its lines, but unable to act on a terminal."""
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return text if text.isprintable() else safe(" ".join(text.split()))


def cause_text(cause: str) -> str:
    """Its first line, and the end of the output below it: a test runner ends on what failed."""
    first, *output = safe(cause).strip().split("\n")
    return "\n".join([first, *output[-_OUTPUT_LINES:]])


def wrapped_cause(cause: str, indent: str = "") -> str:
    """Output is not wrapped, because each of its lines is about one thing."""
    first, *output = cause_text(cause).split("\n")
    return "\n".join([wrapped(first, indent), *(f"{indent}    {line}" for line in output)])


def diff_style(line: str) -> str:
    if line.startswith(("diff --git ", "+++ ", "--- ")):
        return "bold"
    return {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")


@cache
def has_colour() -> bool:
    dumb = os.environ.get("TERM") == "dumb"
    return sys.stdout.isatty() and not dumb and not os.environ.get("NO_COLOR")


def paint(text: str, style: str) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if style and text and has_colour() else text


@cache
def width() -> int:
    return max(shutil.get_terminal_size().columns, 40)


def fit(text: str, columns: int) -> str:
    """One line of exactly `columns` cells, padded or cut with an ellipsis."""
    text = one_line(text)
    if text.isascii():
        return text.ljust(columns) if len(text) <= columns else text[: columns - 1] + "…"
    if cell_len(text) <= columns:
        return set_cell_size(text, columns)
    return set_cell_size(text, columns - 1) + "…"


def wrapped(text: str, indent: str = "") -> str:
    wrapper = textwrap.TextWrapper(
        min(width(), 100), indent, indent, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(wrapper.fill(line) for line in safe(text).split("\n"))


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def duration(milliseconds: float) -> str:
    """48s, 3m 10s or 1h 5m."""
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    hours, minutes = divmod(minutes, 60)
    return (
        f"{hours}h {minutes}m" if hours else f"{minutes}m {seconds}s" if minutes else f"{seconds}s"
    )


def status_label(status: str, columns: int = 0) -> str:
    mark, style = STATUS_MARKS.get(status, ("?", "yellow"))
    return paint(f"{mark} {fit(status, columns) if columns else one_line(status)}", style)


def news_line(task: Task, words: str) -> str:
    """What a merge did to a task."""
    return one_line(f"task {task.id} ({task.title[:40]}) {words}")


def spend_line(spend: Spend) -> str:
    iterations = count(spend.iterations, "loop iteration")
    return f"{iterations} · {dollars(spend.micros)} · {duration(spend.duration_ms)}"


def short_number(number: float) -> str:
    """950, 12.4k or 1.2M."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.0f}"


def fine_dollars(micros: int) -> str:
    """Single API calls cost parts of a cent."""
    return dollars(micros) if micros >= DOLLAR else f"${micros / DOLLAR:.4f}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], align: str) -> str:
    """`align` has "<" or ">" for each column, and "*" for the one that is cut to fit."""
    cells = [[one_line(cell) for cell in row] for row in (header, *rows)]
    sizes = [max(map(len, column)) for column in zip(*cells, strict=True)]
    if "*" in align:
        over = sum(sizes) + 2 * (len(sizes) - 1) - min(width(), 140)
        elastic = align.index("*")
        sizes[elastic] = max(sizes[elastic] - max(over, 0), min(sizes[elastic], 10))
    lines = [
        "  ".join(
            cell.rjust(size) if side == ">" else fit(cell, size)
            for cell, size, side in zip(row, sizes, align, strict=True)
        ).rstrip()
        for row in cells
    ]
    return "\n".join([paint(lines[0], "dim"), *lines[1:]])

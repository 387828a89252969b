"""Makes the docs' pictures from `taskgraph demo`. Needs tmux, Chromium and DejaVu fonts."""

import io
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

PICTURES = Path(__file__).resolve().parents[1] / "pictures"
COLUMNS, ROWS = 100, 24
PAGE = """<meta charset="utf-8"><body style="margin:12px;background:#121212;color:#e0e0e0">
<pre style="margin:0;font:15px/17px 'DejaVu Sans Mono'">{code}</pre>"""


def output(*argv: object) -> str:
    return subprocess.check_output([*map(str, argv)], text=True, stderr=subprocess.DEVNULL)


def photograph(page: Path, name: str, size: str) -> None:
    flags = ("--headless", "--no-sandbox", "--hide-scrollbars", "--force-device-scale-factor=1.5")
    # No name resolves, so the browser cannot call home.
    flags += ("--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={page.parent / 'browser'}")
    output("chromium", *flags, f"--window-size={size}", f"--screenshot={PICTURES / name}", page)


def demo_screens(folder: Path) -> tuple[str, str]:
    """The demo at a moment when much is going on, and the review after its end."""
    tmux = ("tmux", "-u", "-S", folder / "tmux", "-f", os.devnull)

    def wait_for(text: str) -> str:
        deadline = time.monotonic() + 120
        while text not in output(*tmux, "capture-pane", "-p"):
            assert time.monotonic() < deadline, f"the demo never showed {text}"
            time.sleep(0.1)
        time.sleep(1.5)
        return output(*tmux, "capture-pane", "-p", "-e", "-N")

    env = f"export TMPDIR={folder} TASKGRAPH_DEMO_STEP=1.2 COLORTERM=truecolor"
    review = f"read line; cd {folder}/*/notes-app; taskgraph review"
    output(*tmux, "new", "-d", "-x", COLUMNS, "-y", ROWS, f"{env}; taskgraph demo --keep; {review}")
    try:
        dashboard = wait_for("conflicts in menu.txt")
        wait_for("That is all.")
        output(*tmux, "send-keys", "Enter")
        return dashboard, wait_for("diff --git")
    finally:
        output(*tmux, "kill-server")


with tempfile.TemporaryDirectory() as scratch:
    page = Path(scratch, "page.html")
    for name, screen in zip(("dashboard", "review"), demo_screens(Path(scratch)), strict=True):
        console = Console(record=True, width=COLUMNS, file=io.StringIO())
        console.print(Text.from_ansi(screen.removesuffix("\n")), no_wrap=True)
        page.write_text(console.export_html(theme=MONOKAI, inline_styles=True, code_format=PAGE))
        photograph(page, f"{name}.png", "928,432")
    taskgraph = ("taskgraph", "--project", next(Path(scratch).glob("*/notes-app")))
    first_run = json.loads(output(*taskgraph, "usage", "--by", "run", "--json"))["rows"][0]["key"]
    output(*taskgraph, "report", first_run, "--html", page)
    photograph(page, "report.png", "1200,712")

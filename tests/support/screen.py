"""A real terminal, in tmux."""

from support.agent import eventually
from support.tools import program


class Screen:
    def __init__(self, repo, socket):
        self.repo, self.tmux = repo, (program("tmux"), "-u", "-S", socket, "-f", "/dev/null")

    def __call__(self, *args, **options):
        return self.repo.run(*self.tmux, *args, **options).stdout

    def open(self, command, columns=80, rows=24):
        self("new-session", "-d", "-x", columns, "-y", rows, f"{command}; echo exit $?; cat")

    def start(self, flags, before=""):
        self.open(f"{before}taskgraph loop --trust {flags}")

    def press(self, *keys):
        self("send-keys", *keys)

    def wait_for(self, text):
        return eventually(lambda: text in (shown := self("capture-pane", "-p")) and shown)

    def click(self, text):
        lines = self.wait_for(text).split("\n")
        row = next(number for number, line in enumerate(lines) if text in line)
        place = f"0;{lines[row].index(text) + 2};{row + 1}"
        self("send-keys", "-l", f"\x1b[<{place}M\x1b[<{place}m")

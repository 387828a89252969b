"""Where a repository's hooks are, and how to turn them all off."""

import os
from pathlib import Path

from taskgraph_git.git.command import Git


class Hooks:
    def __init__(self, git: Git) -> None:
        # core.hooksPath. A relative one names another folder in each worktree.
        self.path: Path | None = None
        self._events: set[str] = set()
        self.off = {"core.hooksPath": os.devnull}
        for key, value in git.settings(r"^(hook\..*\.event|core\.hookspath)$"):
            if key == "core.hookspath":
                self.path = Path(os.path.expanduser(value))
            else:
                # Hooks that are set in the config take no notice of core.hooksPath.
                self.off[f"{key.removesuffix('.event')}.enabled"] = "false"
                self._events.add(value)

    def folder(self, checkout: Path, common_dir: Path) -> Path:
        return checkout / self.path if self.path else common_dir / "hooks"

    def has_users_own(self, event: str, folder: Path) -> bool:
        """Whether anything but our guard runs on that event."""
        if event in self._events:
            return True
        if not os.access(folder / event, os.X_OK):
            return False
        lines = (line.strip() for line in (folder / event).read_bytes().splitlines())
        return any(
            line and line[:1] != b"#" and not line.endswith(b"# taskgraph") for line in lines
        )

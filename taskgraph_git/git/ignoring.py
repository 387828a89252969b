"""Files of ignore rules."""

import os
import re
from collections.abc import Iterable
from pathlib import Path


def ignore_rules(paths: Iterable[str]) -> list[str]:
    """Lines of a gitignore file that match just these paths."""
    return [f"/{escaped(path)}" for path in paths if "\n" not in path]


def escaped(path: str) -> str:
    return re.sub(r"([\\*?\[ ])", r"\\\1", path)


def users_rules(top: Path, excludes_file: str | None) -> bytes:
    """What that value of core.excludesFile stands for."""
    config_home = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    path = Path(config_home, "git", "ignore")
    if excludes_file:
        path = top / os.path.expanduser(excludes_file)
    return path.read_bytes() if os.path.isfile(path) else b""

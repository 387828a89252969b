"""Files of ignore rules."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from taskgraph_git.tasks import disk

_BEGIN, _END = b"\n# taskgraph, while an agent works\n", b"\n# end of taskgraph's rules\n"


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


def ignore_for_now(common_dir: Path, rules: Sequence[str]) -> None:
    """Replace our temporary rules for the whole clone. The rest of the file stays as it is."""
    path = common_dir / "info" / "exclude"
    text = path.read_bytes() if path.is_file() else b""
    before, _, rest = text.partition(_BEGIN)
    ours = _BEGIN + os.fsencode("\n".join(rules)) + _END if rules else b""
    if (wanted := before + rest.partition(_END)[2] + ours) != text:
        disk.replace_file(path, wanted)

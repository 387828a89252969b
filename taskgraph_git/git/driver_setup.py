"""How git is told about the merge driver."""

import shlex
from pathlib import Path

DRIVER_KEY = "merge.taskgraph.driver"


def driver_command(executable: Path) -> str:
    """When its command is missing, git keeps our side alone. This falls back to markers."""
    quoted = shlex.quote(str(executable)).replace("%", "%%")
    return (
        f't={quoted}; [ -x "$t" ] || t=taskgraph; "$t" merge-driver %O %A %B %P; s=$?; '
        "[ $s -le 1 ] || { git merge-file -L ours -L base -L theirs %A %O %B && s=0 || s=1; }; "
        "exit $s"
    )

"""Where this installation's `taskgraph` command is."""

import shutil
import sys
import sysconfig
from pathlib import Path


def own_executable() -> Path:
    """The one that is running, so that git and agents get this version whatever their PATH is."""
    started_as = Path(sys.argv[0])
    if started_as.name == "taskgraph" and started_as.exists():
        return started_as.resolve()
    scripts = sysconfig.get_path("scripts")
    return Path(shutil.which("taskgraph", path=scripts) or shutil.which("taskgraph") or "taskgraph")

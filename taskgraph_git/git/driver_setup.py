"""How git is told about the merge driver, and the tools that go with it."""

import shlex
import shutil
from pathlib import Path

DRIVER_KEY = "merge.taskgraph.driver"


def driver_command(executable: Path) -> str:
    """When its command is missing, git keeps our side alone. This falls back to markers."""
    return (
        f"{_start(executable).replace('%', '%%')} merge-driver %O %A %B %P; s=$?; "
        "[ $s -le 1 ] || { git merge-file -L ours -L base -L theirs %A %O %B && s=0 || s=1; }; "
        "exit $s"
    )


def tool_settings(executable: Path) -> dict[str, str]:
    """Keys are spelled as `git config` lists them."""
    start = _start(executable)
    # Files of other kinds go on to the tool that git would have used.
    git = 'git -c merge.tool="$(git config --global merge.tool)"'
    return {
        "merge.taskgraph.name": "taskgraph: field-by-field merge of the tasks file",
        "taskgraph.executable": str(executable),
        "diff.taskgraph.textconv": f'f() {{ {start} textconv "$1" || cat "$1"; }}; f',
        "diff.taskgraph.xfuncname": "^((task|tag) .*)",
        "mergetool.taskgraph.cmd": (
            'case "$MERGED" in *.taskgraph/tasks/tasks.json|*.taskmaster/tasks/tasks.json) '
            f'{start} resolve --project "./${{MERGED%.task*}}";; '
            f'*) {git} mergetool -y -- "$MERGED";; esac'
        ),
        "mergetool.taskgraph.trustexitcode": "true",
        # git difftool falls back on merge.tool.
        "difftool.taskgraph.cmd": f'{git} difftool -y --no-index "$LOCAL" "$REMOTE" || :',
    }


def _start(executable: Path) -> str:
    return f't={shlex.quote(str(executable))}; [ -x "$t" ] || t=taskgraph; "$t"'


def is_missing(command: str | None) -> bool:
    """Whether there is no driver, or the program that its command starts with is not there."""
    try:
        program = shlex.split(command or "")[0]
    except ValueError, IndexError:
        return True
    program = program.removeprefix("t=").rstrip(";").replace("%%", "%")
    return shutil.which(program) is None

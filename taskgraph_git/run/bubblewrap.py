"""Confining a process on Linux."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.run.rules import Right, Rule

WITHOUT_IT = "Or run unconfined, with --no-sandbox."
_PACKAGES = {"bwrap": "bubblewrap", "socat": "socat"}
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_APPARMOR_REMEDY = """AppArmor forbids it, as on Ubuntu 24.04. Allow it for bubblewrap alone:
  echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' |
    sudo tee /etc/apparmor.d/bwrap && sudo systemctl reload apparmor"""
_USUAL_REMEDY = "Allow unprivileged user namespaces; a container needs that from its host."
# These lead to the user's keys, desktop or terminal, and are no service for a project.
_PERSONAL_SOCKET = re.compile(
    r"ssh|gpg|gnupg|keyring|1password|agent|tmux|screen|X11|ICE|wayland|dbus|/bus$|systemd"
    r"|vscode|cc-socks|cc-daemon|claude",
    re.IGNORECASE,
)
_BINDS = {Right.READ: "--ro-bind-try", Right.WRITE: "--bind-try"}


def wrap(
    argv: Sequence[str], folder: Path, ordered: Sequence[Rule], *, is_offline: bool = False
) -> list[str]:
    words = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--cap-drop", "ALL"]
    if os.getuid() == 0:
        words += ["--cap-add", "CAP_SETFCAP"]  # Without it, root can start no sandbox inside.
    words += ["--unshare-pid", "--unshare-ipc"]
    if is_offline:
        words.append("--unshare-net")
    for right, path in ordered:
        if right is not Right.HIDE:
            words += [_BINDS[right], str(path), str(path)]
        elif path.is_dir():
            words += ["--tmpfs", str(path)]
        else:
            words += ["--ro-bind", os.devnull, str(path)]
    return [shutil.which("bwrap") or "bwrap", *words, "--chdir", str(folder), "--", *argv]


def service_sockets() -> Iterator[Path]:
    """Those on which a database or the like is listening."""
    for line in os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines()[1:]:
        path = line.split(maxsplit=7)[-1]
        if path.startswith("/") and not _PERSONAL_SOCKET.search(path):
            yield Path(os.path.realpath(path))


def require(*, nested: bool) -> None:
    """Raises unless agents' commands can be confined here; if `nested`, inside our own sandbox."""
    if missing := [package for name, package in _PACKAGES.items() if not shutil.which(name)]:
        raise TaskgraphError(
            f"The sandbox needs {' and '.join(missing)}, and nothing is run without it.",
            f"Install it: `sudo apt install {' '.join(missing)}`. {WITHOUT_IT}",
        )
    trial = ["bwrap", "--unshare-user", "--unshare-net", "--unshare-pid", "--ro-bind", "/", "/"]
    if nested:
        trial = wrap([*trial, "true"], Path("/"), [])
    else:
        trial += ["--proc", "/proc", "true"]
    done = subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise TaskgraphError(
            f"The sandbox cannot start here, and nothing is run without it: {done.stderr.strip()}",
            f"{remedy(_APPARMOR_SWITCH)}\n{WITHOUT_IT}",
        )


def remedy(apparmor_switch: Path) -> str:
    is_apparmor = apparmor_switch.exists() and apparmor_switch.read_text().strip() == "1"
    return _APPARMOR_REMEDY if is_apparmor else _USUAL_REMEDY

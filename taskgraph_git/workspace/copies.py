"""Keeping a worktree's copy of an installed folder, such as node_modules, true to the original."""

import os
import re
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from taskgraph_git.errors import TaskgraphError

# Both share blocks with the original where the file system can.
_COPY = ("cp", "-cRp") if sys.platform == "darwin" else ("cp", "-a", "--reflink=auto")
# They hold what was compiled from the checkout's code.
_CACHES = (".cache", ".vite", ".vite-temp")
_LARGEST_SCRIPT = 1 << 20
# On a line of its own, or in quotes.
_WHOLE_PATH = re.compile(rb"(?:^|(?<=['\"]))/[^'\"\r\n]+", re.MULTILINE)

_Entry = os.DirEntry[str]


class Relocation:
    """From the user's checkout to a worktree."""

    def __init__(self, checkout: Path, worktree: Path) -> None:
        self.checkout, self.worktree = checkout, worktree

    def of_path(self, path: str) -> str:
        """Unchanged unless it leads into the checkout, which it may do through a link."""
        old, new = str(self.checkout), str(self.worktree)
        if not os.path.isabs(path):
            return path
        return _moved(path, old, new) or _moved(os.path.realpath(path), old, new) or path

    def of_text(self, text: bytes) -> bytes:
        old, new = os.fsencode(self.checkout), os.fsencode(self.worktree)
        forms = {old: new, f"file://{quote(old)}".encode(): f"file://{quote(new)}".encode()}
        either = b"|".join(map(re.escape, forms))
        pattern = rb"(?<![\w.-])(%s)(?![^/\\\s'\":;,)])" % either
        text = re.sub(pattern, lambda found: forms[found[1]], text)
        return _WHOLE_PATH.sub(lambda found: os.fsencode(self.of_path(os.fsdecode(found[0]))), text)

    def rewrite(self, folder: Path, patterns: Iterable[str]) -> None:
        """Make those files of a copy name the worktree."""
        for path in (path for pattern in patterns for path in folder.glob(pattern)):
            text = read_script(path)
            is_own = not path.is_symlink() and path.resolve().is_relative_to(folder)
            if is_own and (moved := self.of_text(text)) != text:
                replace_content(path, moved)


def read_script(path: Path) -> bytes:
    """A small text file's content. It is empty for anything else."""
    if not (path.is_file() and os.access(path, os.R_OK)) or path.stat().st_size > _LARGEST_SCRIPT:
        return b""
    text = path.read_bytes()
    return b"" if b"\0" in text else text


def replace_content(path: Path, text: bytes) -> None:
    """As a new file: package managers link one file into many places."""
    mode = path.stat().st_mode
    path.unlink()
    path.write_bytes(text)
    path.chmod(mode)


class Mirror:
    """Copies only what differs, so a worktree that is used again gets its copy quickly."""

    def __init__(self, relocation: Relocation, path: str) -> None:
        self._relocation = relocation
        self._source = str((relocation.checkout / path).resolve())
        self._target = str(relocation.worktree / path)

    def update(self) -> None:
        try:
            if os.path.islink(self._target) or not os.path.isdir(self._target):
                _copy_folder(self._source, self._target)
            self._update_folder(self._source, self._target, left_out=_CACHES)
        except OSError as error:
            raise TaskgraphError(
                f"{error.filename} could not be copied into a worktree: {error.strerror}.",
                "Check the free space and permissions, or choose another loop.worktreeRoot.",
            ) from None

    def _update_folder(self, source: str, target: str, left_out: tuple[str, ...] = ()) -> None:
        copies = {entry.name: entry for entry in os.scandir(target)}
        for original in os.scandir(source):
            if original.name not in left_out:
                path = os.path.join(target, original.name)
                with suppress(FileNotFoundError):  # The user's own tools are at work there.
                    self._update_entry(original, path, copies.pop(original.name, None))
        for extra in copies.values():
            remove(extra.path)

    def _update_entry(self, original: _Entry, path: str, copy: _Entry | None) -> None:
        if original.is_symlink():
            self._update_link(original.path, path, copy)
        elif original.is_dir():
            if not (copy and copy.is_dir(follow_symlinks=False)):
                _copy_folder(original.path, path)
            self._update_folder(original.path, path)
        elif original.is_file() and not (copy and _stamp(copy) == _stamp(original)):
            remove(path)
            shutil.copy2(original.path, path)

    def _update_link(self, original: str, path: str, copy: _Entry | None) -> None:
        """A link into the checkout, as to a workspace's package, must lead into the worktree."""
        meant = os.path.normpath(os.path.join(os.path.dirname(original), os.readlink(original)))
        wanted = _moved(meant, self._source, self._target) or self._relocation.of_path(meant)
        if wanted != meant:
            wanted = os.path.relpath(wanted, os.path.dirname(path))
        if not (copy and copy.is_symlink() and os.readlink(path) == wanted):
            remove(path)
            os.symlink(wanted, path)


def remove(path: str | Path) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        Path(path).unlink(missing_ok=True)


def _moved(path: str, old: str, new: str) -> str | None:
    if path == old or path.startswith(old + os.sep):
        return new + path[len(old) :]
    return None


def _stamp(entry: _Entry) -> tuple[int, int, int, int]:
    found = entry.stat(follow_symlinks=False)
    return stat.S_IFMT(found.st_mode), found.st_mode & 0o700, found.st_size, found.st_mtime_ns


def _copy_folder(source: str, target: str) -> None:
    """What this fails to copy, the comparison that follows copies or reports."""
    remove(target)
    subprocess.run([*_COPY, source, target], capture_output=True, start_new_session=True)
    os.makedirs(target, exist_ok=True)

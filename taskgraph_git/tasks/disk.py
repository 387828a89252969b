"""Locked, atomic and durable files."""

import fcntl
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.tasks.jsontext import MAX_BYTES, JsonText

MAX_DOCUMENT_BYTES = 2 * 1024 * 1024


def read_limited(path: Path) -> bytes:
    """The file's bytes; past the size limit, just enough of them for the parser to refuse it."""
    with path.open("rb") as file:
        return file.read(min(os.fstat(file.fileno()).st_size, MAX_BYTES + 1))


def state_of(path: Path) -> str:
    """Differs once the file is written to."""
    try:
        found = path.lstat()
    except OSError:
        return ""
    return f"{found.st_mtime_ns} {found.st_size}"


def read_json(path: Path, name: str | None = None) -> Any:
    """The file's value, or None when there is no such file or it is blank."""
    data = read_if_written(path)
    return JsonText(data, name or str(path)).value if data else None


def read_if_written(path: Path) -> bytes | None:
    try:
        data = read_limited(path)
    except FileNotFoundError:
        return None
    return data if data.strip() else None


def open_private(path: Path, mode: str) -> IO[bytes]:
    """Unbuffered. If it is new, only its owner can read it."""
    return open(path, mode, buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))


@contextmanager
def locked(path: Path) -> Iterator[IO[str]]:
    """Exclude other processes and threads. The system drops the lock if its holder dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file


def replace_file(path: Path, data: bytes) -> None:
    """Readers, and the disk after a power cut, see the old file or the new one."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), target.stat().st_mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def read_document(path: Path) -> str:
    """A PRD or a prompt, as editors save it."""
    with path.open("rb") as file:
        data = file.read(MAX_DOCUMENT_BYTES + 1)  # A device or a pipe has no size to ask for.
    if len(data) > MAX_DOCUMENT_BYTES:
        raise TaskgraphError(
            f"{path} is larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MB.",
            "Split it into parts.",
        )
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text or not text.strip():
        fault = "not UTF-8 text" if "\0" in text else "empty"
        raise TaskgraphError(f"{path} is {fault}.", "Save it as plain text or Markdown, in UTF-8.")
    return "\n".join(text.splitlines()) + "\n"


def add_lines(path: Path, lines: Sequence[str], *, even_if_present: bool = False) -> bool:
    """Append the lines that the file lacks, with its own line ends. True when there were any."""
    text = path.read_bytes() if path.exists() else b""
    present = [] if even_if_present else text.splitlines()
    missing = [line for line in map(os.fsencode, lines) if line not in present]
    if missing:
        newline = b"\r\n" if b"\r\n" in text else b"\n"
        opening = newline if text and not text.endswith(b"\n") else b""
        replace_file(path, text + opening + newline.join(missing) + newline)
    return bool(missing)

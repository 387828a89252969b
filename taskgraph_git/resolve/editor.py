"""Settling a clash between two texts in the user's editor."""

import re
import subprocess
from hashlib import blake2s
from pathlib import Path
from tempfile import TemporaryDirectory

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.git.command import Git
from taskgraph_git.tasks import disk
from taskgraph_git.tasks.clashes import WHOLE_TASK, Clash
from taskgraph_git.tasks.people import ASSIGNEE
from taskgraph_git.tasks.project import Project

_SIDES = ("ours", "base", "theirs")
_MARKER = re.compile(r"^(<{7} ours|\|{7} base|>{7} theirs)", re.MULTILINE)


def is_text(clash: Clash) -> bool:
    sides = (clash.record.get(side) for side in _SIDES)
    is_choice = clash.field in (*WHOLE_TASK, "status", "priority", ASSIGNEE)
    return not is_choice and all(side is None or isinstance(side, str) for side in sides)


def edited_text(project: Project, clash: Clash) -> str:
    """The draft stays until it is free of markers, so that a slip loses no typing."""
    marked = _with_markers(clash)
    draft = project.state_dir / "drafts" / f"{blake2s(marked, digest_size=6).hexdigest()}.md"
    if not draft.exists():
        disk.replace_file(draft, marked)
    editor = Git(project.root).maybe("var", "GIT_EDITOR")
    if not editor:
        raise TaskgraphError("There is no editor to open.", "Set EDITOR, or git's core.editor.")
    again = "Run `taskgraph resolve --edit` again: what you typed is kept."
    # As git starts it: the setting is a shell command.
    if subprocess.run(["sh", "-c", f'{editor} "$@"', editor, draft]).returncode:
        raise TaskgraphError(f"The editor, {editor}, failed.", again)
    text = disk.read_document(draft) if disk.read_if_written(draft) else ""
    if _MARKER.search(text):
        raise TaskgraphError(f"The {clash.field} of {clash.place} still has markers.", again)
    draft.unlink()
    return text.removesuffix("\n")


def _with_markers(clash: Clash) -> bytes:
    with TemporaryDirectory() as folder:
        for side in _SIDES:
            text = clash.record.get(side) or ""
            Path(folder, side).write_bytes(f"{text}\n".encode(errors="replace"))
        return Git(Path(folder)).attempt("merge-file", "--stdout", "--diff3", *_SIDES).stdout

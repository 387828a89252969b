"""The user's uncommitted edits, copied before an agent works in their checkout."""

import filecmp
import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from taskgraph_git.git.command import Git, literal
from taskgraph_git.git.status import status_of
from taskgraph_git.git.trees import changed_paths
from taskgraph_git.guard.escort import Doings
from taskgraph_git.guard.kept import copy_file, kept_folder
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.disk import state_of

_LARGEST_MERGED = 1 << 20


class UserEdits:
    def __init__(self, run: Run, git: Git) -> None:
        self._run, self._git, self._top = run, git, git.folder
        self._copies = run.project.state_dir / "kept" / "uncommitted"

    def copy(self, paths: Collection[str]) -> None:
        """Copies last for the run, so a file is copied again only once it has changed."""
        for old in set(_files_in(self._copies)).difference(paths):
            (self._copies / old).unlink()
        for path in paths:
            if state_of(self._copies / path) != state_of(self._top / path):
                copy_file(self._top / path, self._copies / path)

    def unchanged(self) -> list[str]:
        """Those that hold what they did, even if they were written anew."""
        return [path for path in _files_in(self._copies) if self._is_as_copied(path)]

    def restore(self, before: str, doings: Doings) -> None:
        """`before` is the commit on which they were made."""
        commands = (
            sorted(doings.discarded.glob("*"), key=os.path.getmtime) if doings.discarded else []
        )
        stashed = set(doings.stashed_by_user)
        touched = [path for path in self._changed() if path not in stashed]
        if doings.is_long_ago:
            touched = [path for path in touched if any((each / path).exists() for each in commands)]
        self._put_back(before, touched)
        self._keep_discarded(commands)

    def _put_back(self, before: str, touched: list[str]) -> None:
        if not touched:
            return
        still_changed = set(status_of(self._git).changed)
        committed = set(changed_paths(self._git, before, "HEAD")) if before else set()
        restored, kept = [], []
        for path in touched:
            file = self._top / path
            is_wiped = (
                path not in still_changed and path not in committed and self._is_in(before, path)
            )
            if is_wiped or not os.path.lexists(file):
                copy_file(self._copies / path, file)
                restored.append(path)
                continue
            merged = self._merged(before, path)
            if merged is not None and merged == file.read_bytes():
                continue
            if merged is not None and path in committed:
                file.write_bytes(merged)
                restored.append(path)
            else:
                kept.append(path)  # It may be the user who has changed it.
        if names := ", ".join(restored[:10]):
            self._run.notice(f"Your uncommitted edits were undone, and are put back: {names}")
        self._keep(kept)

    def _keep_discarded(self, commands: list[Path]) -> None:
        """What the agent's git discarded, of which the user may have written some meanwhile."""
        target, names = kept_folder(self._run, "discarded"), {}
        for number, copies in enumerate(commands, 1):
            for path in _files_in(copies):
                known = (self._copies / path, self._top / path)
                if not any(_are_alike(copies / path, each) for each in known):
                    copy_file(copies / path, target / str(number) / path)
                    names[path] = True
        if names:
            self._run.notice(
                f"The agent discarded uncommitted changes to {', '.join([*names][:10])}. "
                f"In case they were yours, they are kept in {target}."
            )

    def keep_what_differs(self) -> None:
        """After a run that was killed. The user may have changed them since."""
        self._keep(self._changed())
        self.forget()

    def forget(self) -> None:
        shutil.rmtree(self._copies, ignore_errors=True)

    def _keep(self, paths: list[str]) -> None:
        if not paths:
            return
        folder = kept_folder(self._run, "your-edits")
        for path in paths:
            copy_file(self._copies / path, folder / path)
        self._run.notice(
            f"Your uncommitted edits to {', '.join(paths[:10])} were changed while an agent "
            f"worked. The earlier versions are in {folder}."
        )

    def _changed(self) -> list[str]:
        return [path for path in _files_in(self._copies) if not self._is_as_copied(path)]

    def _is_as_copied(self, path: str) -> bool:
        return _are_alike(self._top / path, self._copies / path)

    def _is_in(self, commit: str, path: str) -> bool:
        return bool(commit and self._git("ls-tree", commit, "--", literal(path)))

    def _merged(self, before: str, path: str) -> bytes | None:
        """The file as it is now, with the user's edits. None if they do not fit."""
        file, copy = self._top / path, self._copies / path
        are_plain = all(each.is_file() and not each.is_symlink() for each in (file, copy))
        if not are_plain or file.stat().st_size > _LARGEST_MERGED:
            return None
        base = self._copies.with_name("uncommitted-base")
        base.write_bytes(self._git.attempt("cat-file", "--filters", f"{before}:{path}").stdout)
        done = Git(self._top).attempt("merge-file", "-p", "-q", str(file), str(base), str(copy))
        base.unlink()
        return None if done.returncode else done.stdout


def _files_in(top: Path) -> Iterator[str]:
    for folder, folders, files in os.walk(top):
        links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        yield from (str(Path(folder, name).relative_to(top)) for name in files + links)


def _are_alike(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    if not (one.is_file() and other.is_file()):
        return False
    return state_of(one) == state_of(other) or filecmp.cmp(one, other, shallow=False)

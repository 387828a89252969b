"""The files that decide what is checked and what agents may do. Changing one takes a person."""

import fnmatch
import posixpath
import re
from collections.abc import Iterator, Sequence

from taskgraph_git.agent.backends import backend_for
from taskgraph_git.git.hooks import Hooks
from taskgraph_git.guard.check_command import ChangedScripts
from taskgraph_git.guard.weakened_tests import deleted_tests
from taskgraph_git.run.run import Run

AGENT_SETTINGS = "an agent's settings"
_HOOKS = (".husky/**", ".githooks/**", ".pre-commit-config.y*ml", "lefthook.y*ml", ".lefthook*")


class Protected:
    def __init__(self, run: Run, check: str | None) -> None:
        project = run.project
        assert project.checkout
        self._git, self._check = run.git(project.checkout), check or ""
        self._notify = run.settings.notify_command or ""  # No sandbox confines it.
        self._root = project.root.relative_to(project.checkout).as_posix()
        ours = (project.config_path, project.task_masters_config, project.folder / "prices.json")
        self._globs = {
            "taskgraph's config": [str(p.relative_to(project.checkout)) for p in ours if p],
            AGENT_SETTINGS: [f"**/{n}" for n in backend_for(run.settings).settings_paths],
            "a hook": [f"**/{name}" for name in _HOOKS],
            "in loop.protect": [form for g in run.settings.protect for form in self._forms_of(g)],
        }
        hooks = Hooks(self._git).path
        if hooks and hooks.parts and not hooks.is_absolute() and ".." not in hooks.parts:
            self._globs["a hook"].append(f"{hooks}/**")

    def changed(self, base: str, head: str, paths: Sequence[str], asked: str) -> dict[str, str]:
        """What was done to each of the changed `paths` that the task's text does not name."""
        found = dict.fromkeys(deleted_tests(self._git, base, head, paths), "a test, was deleted")
        for what, globs in self._globs.items():
            patterns = [_as_pattern(glob) for glob in globs]
            matching = (path for path in paths if any(each.fullmatch(path) for each in patterns))
            found |= dict.fromkeys(matching, f"{what}, was changed")
        for path in ChangedScripts(self._git, base, head, paths).run_by(self._check, self._root):
            found[path] = "a part of the check, was changed"
        for path in ChangedScripts(self._git, base, head, paths).run_by(self._notify, self._root):
            found[path] = "a part of loop.notifyCommand, was changed"
        return {path: what for path, what in found.items() if not _is_named(path, asked)}

    def _forms_of(self, glob: str) -> Iterator[str]:
        """As in .gitignore: without a slash it fits at any depth, and a folder holds its files."""
        name = glob.strip().removeprefix("./").strip("/")
        is_anywhere = "/" not in glob.strip().rstrip("/")
        full = posixpath.normpath(posixpath.join(self._root, "**" if is_anywhere else "", name))
        yield from (full, f"{full}/**")


def _as_pattern(glob: str) -> re.Pattern[str]:
    meanings = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    parts = re.findall(r"\*\*/?|\[[^\]\[\\]+\]|.", glob)
    pattern = "".join(meanings.get(part) or _as_class(part) for part in parts)
    return re.compile(pattern, re.IGNORECASE)


def _as_class(part: str) -> str:
    if len(part) == 1:
        return re.escape(part)
    return fnmatch.translate(part).removesuffix(r"\Z").removesuffix(r"\z")


def _is_named(path: str, text: str) -> bool:
    """By its whole path, or by an end of it such as its name."""
    name = re.escape(posixpath.basename(path))
    named = re.findall(rf"(?<![\w./@-])([\w./@-]*/)?{name}(?![\w/-]|\.\w)", text, re.IGNORECASE)
    folder = f"/{posixpath.dirname(path)}/".lower().replace("//", "/")
    return any(folder.endswith(f"/{typed.removeprefix('./').lower()}") for typed in named)

"""The files that a check command runs: by their path, or through package.json or a Makefile."""

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Collection, Iterator

from taskgraph_git.git.command import Git

_INTERPRETER = re.compile(
    r"(ba|da|z)?sh|python[0-9.]*|node|deno|bun|tsx|ruby|perl|php|source|\.|run"
)
_SCRIPT_RUNNERS = ("npm", "pnpm", "yarn", "bun")
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_MAKE_RULE = re.compile(r"^(\w[^:=#\n]*)::?(?!=)([^#\n]*).*\n?((?:\t.*\n?)*)", re.MULTILINE)

# From a file's text and a command's arguments, the commands that the file has for them.
_Reader = Callable[[str, list[str]], str]


class ChangedScripts:
    def __init__(self, git: Git, base: str, head: str, changed: Collection[str]) -> None:
        self._git, self._base, self._head, self._changed = git, base, head, changed
        self._seen: set[str] = set()

    def run_by(self, command: str, folder: str) -> Iterator[str]:
        if command in self._seen:
            return
        self._seen.add(command)
        for words in _simple_commands(command):
            if words[0] == "cd" and words[1:]:
                folder = posixpath.join(folder, words[1])
            for script in _scripts_in(words):
                path = posixpath.normpath(posixpath.join(folder, script))
                if path in self._changed and self._text(self._base, path):
                    yield path
            if "-c" in words[1:-1] and words[0].endswith("sh"):
                yield from self.run_by(words[words.index("-c") + 1], folder)
            yield from self._through_recipes(words, folder)

    def _through_recipes(self, words: list[str], folder: str) -> Iterator[str]:
        """Only that recipe counts: the rest of such a file changes in ordinary work."""
        for name, read in _recipe_files(words):
            path = posixpath.normpath(posixpath.join(folder, name))
            old = read(self._text(self._base, path), words)
            if old and path in self._changed and read(self._text(self._head, path), words) != old:
                yield path
            yield from self.run_by(old, folder)

    def _text(self, commit: str, path: str) -> str:
        return (self._git.blob(f"{commit}:{path}") or b"").decode("utf-8-sig", errors="replace")


def _simple_commands(command: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(command.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:
        tokens = command.split()
    words: list[str] = []
    for token in (*tokens, ";"):
        if token.strip("();&|"):
            if words or not re.match(r"\w+=", token):
                words.append(token.lstrip("@"))
        elif words:
            yield words
            words = []


def _scripts_in(words: list[str]) -> Iterator[str]:
    """Not the files that are only its input, such as a linter's or a test runner's."""
    operands = [word for word in words if not word.startswith("-")]
    for before, word in zip(["", *operands], operands, strict=False):
        is_run = not before or _INTERPRETER.fullmatch(posixpath.basename(before))
        if is_run or word.endswith((".sh", ".bash")):
            yield word


def _recipe_files(words: list[str]) -> list[tuple[str, _Reader]]:
    if any(word in _SCRIPT_RUNNERS for word in words):
        return [("package.json", _package_scripts)]
    return [(name, _make_recipes) for name in _MAKEFILES if "make" in words]


def _package_scripts(text: str, words: list[str]) -> str:
    try:
        scripts = dict(json.loads(text)["scripts"])
    except ValueError, LookupError, TypeError:
        return ""
    names = [f"{when}{word}" for word in words for when in ("pre", "", "post")]
    return "\n".join(str(scripts[name]) for name in names if name in scripts)


def _make_recipes(text: str, words: list[str]) -> str:
    """Of the targets that it names, or else of the first, and of all that they need."""
    rules = [
        (targets.split(), needs.split(), recipe)
        for targets, needs, recipe in _MAKE_RULE.findall(text.replace("\\\n", " "))
    ]
    wanted = [word for word in words if any(word in targets for targets, _, _ in rules)]
    wanted = wanted or [targets[0] for targets, _, _ in rules[:1]]
    recipes = []
    for target in wanted:
        for _, needs, recipe in (rule for rule in rules if target in rule[0]):
            recipes.append(f": {' '.join(needs)}\n{recipe.rstrip()}\n")
            wanted.extend(name for name in needs if name not in wanted)
    return "".join(recipes)

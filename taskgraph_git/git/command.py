"""Running git."""

import os
import subprocess
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import Self

from taskgraph_git.errors import TaskgraphError

# Inside a hook or alias these point at the caller's repository or index, not at ours.
_REPOSITORY_VARIABLES = frozenset(
    {
        "GIT_COMMON_DIR",
        "GIT_DIR",
        "GIT_INDEX_FILE",
        "GIT_NAMESPACE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_WORK_TREE",
    }
)


class GitError(TaskgraphError):
    def __init__(self, args: tuple[str, ...], output: str) -> None:
        command = next((arg for arg in args if not arg.startswith("-") and "=" not in arg), "")
        super().__init__(f"git {command} failed: {output}", "Fix that, then run the command again.")
        self.output = output


def scrubbed_environment() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if key not in _REPOSITORY_VARIABLES}


class Conversation:
    def __init__(self, args: tuple[str, ...], process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._args = args
        self._requests, self._answers, self._errors = process.stdin, process.stdout, process.stderr

    def __call__(self, request: bytes) -> str:
        """The first line of its answer."""
        with suppress(BrokenPipeError):
            self._requests.write(request)
            self._requests.flush()
        if answer := self._answers.readline():
            return answer.decode().strip()
        # Closed later, it would hide git's error behind one that passes for a quiet end.
        with suppress(BrokenPipeError):
            self._requests.close()
        raise GitError(self._args, self._errors.read().decode(errors="replace"))

    def read(self, size: int) -> bytes:
        """More of the last answer."""
        return self._answers.read(size)


class Git:
    """git, in one folder."""

    def __init__(
        self,
        folder: Path,
        env: Mapping[str, str] | None = None,
        config: Mapping[str, str] | None = None,
    ) -> None:
        self.folder = folder
        self.config = dict(config or {})
        self.env = {**scrubbed_environment(), "GIT_TERMINAL_PROMPT": "0", **(env or {})}

    def using(
        self, config: Mapping[str, str] | None = None, env: Mapping[str, str] | None = None
    ) -> Self:
        """The same, with more settings or variables."""
        other = copy(self)
        other.config = {**self.config, **(config or {})}
        other.env = {**self.env, **(env or {})}
        return other

    def without(self, variables: Collection[str]) -> Self:
        other = copy(self)
        other.env = {name: value for name, value in self.env.items() if name not in variables}
        return other

    def attempt(self, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        """Run it, and leave the exit code to the caller."""
        try:
            # In a session of its own, Ctrl-C cannot stop git halfway through a checkout.
            return subprocess.run(
                self.argv(args),
                input=stdin,
                capture_output=True,
                env=self.env,
                start_new_session=True,
            )
        except FileNotFoundError:
            raise TaskgraphError("git is not on PATH.", "Install git 2.39 or later.") from None

    @contextmanager
    def conversation(self, *args: str) -> Iterator[Conversation]:
        """For commands that answer one request after another, which spares a process for each."""
        pipe = subprocess.PIPE
        with subprocess.Popen(
            self.argv(args), stdin=pipe, stdout=pipe, stderr=pipe, env=self.env, process_group=0
        ) as process:
            yield Conversation(args, process)

    def argv(self, args: tuple[str, ...]) -> list[str]:
        settings = [word for pair in self.config.items() for word in ("-c", "=".join(pair))]
        return ["git", "-C", str(self.folder), *settings, *args]

    def output(self, *args: str, stdin: bytes = b"") -> bytes:
        done = self.attempt(*args, stdin=stdin)
        if done.returncode:
            raise self.failure(args, done)
        return done.stdout

    def failure(self, args: tuple[str, ...], done: subprocess.CompletedProcess[bytes]) -> GitError:
        return GitError(args, (done.stderr + done.stdout).decode(errors="replace").strip()[-4000:])

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.maybe("merge-base", "--is-ancestor", older, newer) is not None

    def signing_flags(self) -> list[str]:
        """For commit-tree, which does not read that setting itself."""
        return ["-S"] if self.maybe("config", "--type=bool", "commit.gpgsign") == "true" else []

    def reset_in_index(self, paths: Collection[str], source: str = "HEAD") -> None:
        """Stage these paths as they are in `source`. No working file changes."""
        if paths:
            listed = ("--pathspec-from-file=-", "--pathspec-file-nul")
            self("reset", "-q", *listed, source, stdin=nul_separated(map(literal, paths)))

    def commit_id(self, name: str) -> str | None:
        return self.maybe("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")

    def __call__(self, *args: str, stdin: bytes = b"") -> str:
        """Its output as text, without the final newline."""
        return os.fsdecode(self.output(*args, stdin=stdin)).removesuffix("\n")

    def maybe(self, *args: str) -> str | None:
        """Its output, or None when it fails: for questions whose answer may be "there is none"."""
        done = self.attempt(*args)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def paths(self, *args: str) -> list[str]:
        """The entries that a command with -z prints."""
        return [path for path in os.fsdecode(self.output(*args)).split("\0") if path]

    def settings(self, pattern: str, *options: str) -> list[tuple[str, str]]:
        """The config's entries whose keys match. A key with no value is true."""
        found = self.maybe("config", "-z", *options, "--get-regexp", pattern) or ""
        entries = (entry.partition("\n") for entry in found.split("\0") if entry)
        return [(key, value if has_value else "true") for key, has_value, value in entries]

    def blob(self, spec: str) -> bytes | None:
        """The file at `REVISION:PATH` or `:STAGE:PATH`, or None when there is none."""
        done = self.attempt("cat-file", "blob", spec)
        return None if done.returncode else done.stdout


def config_variables(env: Mapping[str, str], settings: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The variables that give every git these settings, after those that `env` gives it."""
    variables: dict[str, str] = {}
    count = int(env.get("GIT_CONFIG_COUNT") or 0)
    for key, value in settings:
        variables |= {f"GIT_CONFIG_KEY_{count}": key, f"GIT_CONFIG_VALUE_{count}": value}
        count += 1
    return {**variables, "GIT_CONFIG_COUNT": str(count)}


def config_file_text(settings: Iterable[tuple[str, str]]) -> bytes:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, has_one, name = rest.rpartition(".")
        lines.append(f"[{section} {quoted(subsection)}]" if has_one else f"[{section}]")
        lines.append(f"{name} = {quoted(value)}")
    return os.fsencode("\n".join([*lines, ""]))


def nul_separated(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def literal(path: str) -> str:
    """A pathspec for exactly this path, from the top of the working tree."""
    return f":(top,literal){path}"

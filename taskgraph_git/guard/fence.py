"""Setting up the git that an agent gets: it cannot push, or touch others' branches and stash."""

import os
import shlex
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from taskgraph_git.git.command import Git, config_file_text, config_variables
from taskgraph_git.git.ignoring import escaped, ignore_rules, users_rules
from taskgraph_git.run.commands import Site
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.project import Project

_SCRIPTS = Path(__file__).with_name("scripts")
_KEYS = r"^(core\.(excludesfile|hookspath)|remote\..*\.url)$"
_NOWHERE = "agents-do-not-push://"
_NO_PUSH = b"#!/bin/sh\necho 'taskgraph: agents do not push.' >&2\nexit 1\n"
_QUIET_SETTINGS = (
    ("core.logAllRefUpdates", "true"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("gc.packRefs", "false"),
    # In a sandbox, the other worktrees look as if they were gone.
    ("gc.worktreePruneExpire", "never"),
)


class Fence:
    """For one run of one agent. It holds in this repository alone."""

    def __init__(self, run: Run, site: Site, notes: Path) -> None:
        """`notes` is a folder that the agent can write."""
        place = Project(site.folder)
        assert place.checkout and place.git_dir and place.git_common_dir
        self._site, self.top = site, place.checkout
        self.git_dir, self.common_dir = place.git_dir.resolve(), place.git_common_dir
        self.in_checkout = self.top == run.project.checkout
        name = os.urandom(4).hex()
        self._folder = run.helpers / name
        self.hooks = self._folder / "hooks"
        self.moves, self.trace = notes / f"{name}.moves", notes / f"{name}.trace"

    def put_up(self, owner: str, branches: tuple[str, str], placeholders: Iterable[str]) -> Site:
        """`branches` are the task's, and the one that is checked out. Returns the agent's site."""
        site = self._site
        of_site = {
            name: value for name, value in site.env.items() if name.startswith("GIT_CONFIG_")
        }
        settings = Git(self.top, of_site).settings(_KEYS)
        named = dict(settings)
        users_hooks = self.common_dir / "hooks"
        if "core.hookspath" in named:
            users_hooks = self.top / os.path.expanduser(named["core.hookspath"])
        self.hooks.mkdir(parents=True)
        (self._folder / "bin").mkdir()
        self._write_facts(owner, branches, users_hooks)
        self._write_scripts(users_hooks)
        own = [("core.hooksPath", str(self.hooks)), *_QUIET_SETTINGS]
        urls = [value for key, value in settings if key.startswith("remote.")]
        # The longest match wins, and the user may have one of their own.
        own += [(f"url.{_NOWHERE}.pushInsteadOf", url) for url in ("", *urls)]
        if rules := ignore_rules(self._missing(placeholders)):
            text = users_rules(self.top, named.get("core.excludesfile"))
            (self._folder / "ignore").write_bytes(text + os.fsencode("\n".join(["", *rules])))
            own.append(("core.excludesFile", str(self._folder / "ignore")))
        (self._folder / "config").write_bytes(config_file_text(own))
        return site.with_env(self._variables())._replace(first_on_path=self._folder / "bin")

    def take_down(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        for path in (self.moves, self.trace):
            path.unlink(missing_ok=True)

    def commits_moved_to(self) -> set[str]:
        lines = self.moves.read_bytes().splitlines() if self.moves.is_file() else []
        return {line[3:].decode(errors="replace") for line in lines if line.startswith(b"at ")}

    def _variables(self) -> dict[str, str]:
        common = escaped(str(self.common_dir))
        includes = [
            (f"includeIf.gitdir:{pattern}.path", str(self._folder / "config"))
            for pattern in (common, f"{common}/worktrees/*")
        ]
        return config_variables({**os.environ, **self._site.env}, includes) | {
            # From these we learn what it did with the hooks turned off.
            "GIT_TRACE2_EVENT": str(self.trace),
            "GIT_TRACE2_EVENT_NESTING": "1",
            "GIT_TRACE2_CONFIG_PARAMS": "core.hookspath",
        }

    def _missing(self, names: Iterable[str]) -> Iterator[str]:
        for folder in dict.fromkeys((self._site.folder, self.top)):
            paths = (folder / name for name in names)
            yield from (
                str(path.relative_to(self.top)) for path in paths if not os.path.lexists(path)
            )

    def _write_facts(self, owner: str, branches: tuple[str, str], users_hooks: Path) -> None:
        others = self._folder / "other-git-dirs"
        git_dirs = (self.common_dir, *self.common_dir.glob("worktrees/*"))
        others.write_bytes(os.fsencode("\n".join(map(str, git_dirs))))
        facts = {
            "real_git": shutil.which("git"),
            "top": self.top,
            "own_git_dir": self.git_dir,
            "common_dir": self.common_dir,
            "other_git_dirs": others,
            "in_checkout": "yes" if self.in_checkout else "",
            "task_branch": branches[0],
            "first_branch": branches[1],
            "stash_owner": f"agent-of-{owner}@taskgraph.invalid",
            "users_hooks": users_hooks,
            "moves": self.moves,
        }
        lines = (f"{name}={shlex.quote(str(value))}\n" for name, value in facts.items())
        (self._folder / "facts").write_bytes(os.fsencode("".join(lines)))

    def _write_scripts(self, users_hooks: Path) -> None:
        scripts = {}
        for hook in users_hooks.glob("*"):
            if not hook.suffix and hook.is_file() and os.access(hook, os.X_OK):
                # Not a link, because hooks find their helpers by their own path.
                call = f'#!/bin/sh\nexec {shlex.quote(str(hook))} "$@"\n'
                scripts[f"hooks/{hook.name}"] = os.fsencode(call)
        scripts["hooks/pre-push"] = _NO_PUSH
        for name in ("bin/git", "hooks/reference-transaction"):
            scripts[name] = (_SCRIPTS / Path(name).name).read_bytes()
        for name, text in scripts.items():
            (self._folder / name).write_bytes(text)
            (self._folder / name).chmod(0o755)

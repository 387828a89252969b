"""Setting up the git that an agent gets: it cannot push, or touch others' branches and stash."""

import os
import shlex
import shutil
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from taskgraph_git.git.command import Git, config_file_text, config_variables
from taskgraph_git.git.ignoring import escaped, ignore_for_now, users_rules
from taskgraph_git.run.commands import Site
from taskgraph_git.run.run import Run
from taskgraph_git.tasks.disk import state_of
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


@lru_cache
def _settings(
    top: Path, env: tuple[tuple[str, str], ...], version: object
) -> list[tuple[str, str]]:
    """Read again for each run, and once the repository's config has changed."""
    return Git(top, dict(env)).settings(_KEYS)


class Fence:
    """For one run of one agent. It holds in this repository alone."""

    def __init__(self, run: Run, owner: str, workplace: Path, notes: Path, folder: Path) -> None:
        """The agent can write `notes`, and can only read `folder`."""
        place = Project(workplace)
        self.top = place.checkout or workplace
        self.git_dir = (place.git_dir or workplace).resolve()
        self.common_dir = place.git_common_dir or workplace
        self.in_checkout = self.top == run.project.checkout
        self._tasks_path = run.project.tasks_path_in_git
        self.owner, self.stash_owner = owner, f"agent-of-{owner}@taskgraph.invalid"
        self.folder, self.hooks = folder, folder / "hooks"
        self.moves, self.trace = notes / f"{folder.name}.moves", notes / f"{folder.name}.trace"
        self.discarded = notes / f"{folder.name}.discarded"

    def put_up(
        self,
        site: Site,
        branches: tuple[str, str],
        own_commits: Iterable[str],
        placeholders: Sequence[str],
    ) -> Site:
        """`branches` are the task's, and the one that is checked out. Returns the agent's site.

        `placeholders` are ignore rules for what its sandbox puts into the working tree.
        """
        self.moves.parent.mkdir(parents=True, exist_ok=True)
        self.moves.write_text("".join(f"commit {commit}\n" for commit in own_commits))
        of_site = {
            name: value for name, value in site.env.items() if name.startswith("GIT_CONFIG_")
        }
        version = (self.folder.parent, state_of(self.common_dir / "config"))
        settings = _settings(self.top, tuple(of_site.items()), version)
        named = dict(settings)
        users_hooks = self.common_dir / "hooks"
        if "core.hookspath" in named:
            users_hooks = self.top / os.path.expanduser(named["core.hookspath"])
        self.hooks.mkdir(parents=True)
        (self.folder / "bin").mkdir()
        self._write_facts(branches, users_hooks)
        self._write_scripts(users_hooks)
        own = [("core.hooksPath", str(self.hooks)), *_QUIET_SETTINGS]
        urls = [value for key, value in settings if key.startswith("remote.")]
        # The longest match wins, and the user may have one of their own.
        own += [(f"url.{_NOWHERE}.pushInsteadOf", url) for url in ("", *urls)]
        if placeholders and self.in_checkout:
            # The user's git sees them too. The rules stay until the run ends.
            ignore_for_now(self.common_dir, placeholders)
        elif placeholders:
            text = users_rules(self.top, named.get("core.excludesfile"))
            (self.folder / "ignore").write_bytes(text + os.fsencode("\n".join(["", *placeholders])))
            own.append(("core.excludesFile", str(self.folder / "ignore")))
        (self.folder / "config").write_bytes(config_file_text(own))
        return site.with_env(self._variables(site))._replace(first_on_path=self.folder / "bin")

    def take_down(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        for path in (self.moves, self.trace):
            path.unlink(missing_ok=True)

    def noted_commits(self, kind: bytes) -> set[str]:
        """Those that the hook saw it make, as b"commit", or move a branch to, as b"at"."""
        lines = self.moves.read_bytes().splitlines() if self.moves.is_file() else []
        notes = (line.partition(b" ") for line in lines)
        return {commit.decode(errors="replace") for word, _, commit in notes if word == kind}

    def _variables(self, site: Site) -> dict[str, str]:
        common = escaped(str(self.common_dir))
        includes = [
            (f"includeIf.gitdir:{pattern}.path", str(self.folder / "config"))
            for pattern in (common, f"{common}/worktrees/*")
        ]
        return config_variables({**os.environ, **site.env}, includes) | {
            # From these we learn what it did with the hooks turned off.
            "GIT_TRACE2_EVENT": str(self.trace),
            "GIT_TRACE2_EVENT_NESTING": "1",
            "GIT_TRACE2_CONFIG_PARAMS": "core.hookspath",
        }

    def _write_facts(self, branches: tuple[str, str], users_hooks: Path) -> None:
        others = self.folder / "other-git-dirs"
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
            "stash_owner": self.stash_owner,
            "real_rm": shutil.which("rm"),
            "scripts": _SCRIPTS,
            "tasks_path": self._tasks_path,
            "discarded": self.discarded,
            "users_hooks": users_hooks,
            "moves": self.moves,
        }
        lines = (f"{name}={shlex.quote(str(value))}\n" for name, value in facts.items())
        (self.folder / "facts").write_bytes(os.fsencode("".join([*lines, '. "$scripts/common"'])))

    def _write_scripts(self, users_hooks: Path) -> None:
        scripts = {}
        for hook in users_hooks.glob("*"):
            if not hook.suffix and hook.is_file() and os.access(hook, os.X_OK):
                # Not a link, because hooks find their helpers by their own path.
                call = f'#!/bin/sh\nexec {shlex.quote(str(hook))} "$@"\n'
                scripts[f"hooks/{hook.name}"] = os.fsencode(call)
        scripts["hooks/pre-push"] = _NO_PUSH
        for name in ("bin/git", "bin/rm", "hooks/pre-rebase", "hooks/reference-transaction"):
            scripts[name] = (_SCRIPTS / Path(name).name).read_bytes()
        for name, text in scripts.items():
            (self.folder / name).write_bytes(text)
            (self.folder / name).chmod(0o755)

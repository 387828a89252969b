"""Giving a worktree the user's Python environment, with editable installs leading to itself.

An environment inside the checkout is copied. One outside gets a thin stand-in, which sees its
packages and takes whatever is installed, so that the original never changes.
"""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from taskgraph_git.run.commands import Site, shell
from taskgraph_git.run.run import Run
from taskgraph_git.workspace.copies import Relocation, read_script, remove, replace_content

# What pip, uv, Poetry and their build backends write for an editable install.
_LINKS = ("*.pth", "*.egg-link", "*editable*.py")
_SITE = "lib/*/site-packages"
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt")
_PROBE = """
import sys
del sys.path[0]
import json, os, site, sysconfig
known = [*site.getsitepackages(), site.getusersitepackages()]
print(json.dumps({
    "prefix": sys.prefix,
    "program": os.path.realpath(sys.executable),
    "version": "%d.%d.%d" % sys.version_info[:3],
    "sites": [path for path in sys.path if path in known],
    "scripts": [sysconfig.get_path("scripts"), os.path.join(site.getuserbase(), "bin")],
}))
"""


def is_environment(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg")


def links_to(environment: Path, checkout: Path) -> bool:
    """Whether something in the checkout is installed in it as editable."""
    files = (path for pattern in _LINKS for path in environment.glob(f"{_SITE}/{pattern}"))
    elsewhere = Relocation(checkout, Path(os.devnull))
    return any(elsewhere.of_text(text) != text for text in map(read_script, files))


def named_in(command: str) -> Iterator[tuple[str, Path]]:
    """The environments that a shell command names by a whole path, each as it is typed."""
    for match in re.finditer(r"(?<![^\s'\"=:(])(?=([/~$][^'\"\n;&|]*?)/bin/)", command):
        folder = Path(os.path.expandvars(os.path.expanduser(match[1])))
        if folder.is_absolute() and is_environment(folder):
            yield match[1], folder


def relocate_copy(original: Path, environment: Path, relocation: Relocation) -> None:
    in_site = [f"{_SITE}/{pattern}" for pattern in (*_LINKS, "*.dist-info/direct_url.json")]
    relocation.rewrite(environment, in_site)
    scripts = (path for path in environment.glob("bin/*") if not path.is_symlink())
    for script in scripts:
        if body := _script_body(read_script(script), b""):
            replace_content(script, _launcher(environment) + body)
    relocation.rewrite(environment, ["bin/*"])
    if original.is_symlink():
        Relocation(original.resolve(), environment).rewrite(environment, ["bin/activate*"])


@dataclass
class OuterEnvironment:
    prefix: str
    program: str
    version: str
    sites: list[str]
    scripts: list[str]

    @property
    def is_isolated(self) -> bool:
        """False for the system's Python, which no tool should take for the project's own."""
        return is_environment(Path(self.prefix)) or self.prefix == os.environ.get("CONDA_PREFIX")

    def make_stand_in(self, folder: Path, relocation: Relocation) -> None:
        name = f"python{self.version.rpartition('.')[0]}"
        site = folder / "lib" / name / "site-packages"
        remove(folder)
        site.mkdir(parents=True)
        (folder / "bin").mkdir()
        settings = f"home = {Path(self.program).parent}\nversion = {self.version}\n"
        (folder / "pyvenv.cfg").write_text(settings + "include-system-site-packages = false\n")
        for alias in ("python", "python3", name):
            (folder / "bin" / alias).symlink_to(self.program)
        quoted = shlex.quote(str(folder))
        activation = f'export VIRTUAL_ENV={quoted} PATH={quoted}/bin:"$PATH"\n'
        (folder / "bin" / "activate").write_text(activation)
        self._link_packages(site, relocation)
        self._link_programs(folder)

    def _link_packages(self, site: Path, relocation: Relocation) -> None:
        # Python reads these files in order, and later ones may import from the original.
        (site / "!outer.pth").write_bytes(os.fsencode("\n".join(self.sites)))
        for original in map(Path, reversed(self.sites)):
            for path in (path for pattern in _LINKS for path in original.glob(pattern)):
                text = read_script(path)
                if path.suffix == ".pth":
                    text = b"\n".join(_absolute(line, original) for line in text.splitlines())
                (site / path.name).write_bytes(relocation.of_text(text))

    def _link_programs(self, folder: Path) -> None:
        for original, body in self._programs:
            path = folder / "bin" / original.name
            if os.path.lexists(path):
                continue
            if body:
                path.write_bytes(_launcher(folder) + body)
                path.chmod(0o755)
            else:
                path.symlink_to(original)

    @cached_property
    def _programs(self) -> list[tuple[Path, bytes]]:
        """Each with its Python code, if it is a script that this Python runs."""
        folders = self.scripts[:1] if self.is_isolated else self.scripts
        python_folder = b"" if self.is_isolated else os.fsencode(Path(self.prefix, "bin"))
        found = []
        for path in (path for folder in folders for path in Path(folder).glob("*")):
            body = _script_body(read_script(path), python_folder)
            if body or (self.is_isolated and not path.name.lower().startswith("activate")):
                found.append((path, body))
        return found


def find_outer(run: Run, named: Path | None) -> OuterEnvironment | None:
    """The Python that the user's commands name or get, if the project has any use for one."""
    root = run.project.root
    if not (named or os.environ.get("VIRTUAL_ENV")):
        anywhere = [f":(top,glob)**/{name}" for name in _PROJECT_FILES]
        if not run.git(root).maybe("ls-files", "--", *anywhere):
            return None
    pythons = ["python3"]
    uses_poetry = (root / "poetry.lock").exists() or b"[tool.poetry" in read_script(
        root / "pyproject.toml"
    )
    if uses_poetry and shutil.which("poetry"):
        pythons.insert(0, '"$(poetry env info --executable)"')
    if named:
        pythons = [shlex.quote(str(named / "bin" / "python"))]
    command = " || ".join(f"{python} -c {shlex.quote(_PROBE)}" for python in pythons)
    result = shell(run, f"({command}) 2>/dev/null", Site(root), is_ours=True)
    if not result.ok:
        return None
    return OuterEnvironment(**json.loads(result.output.rpartition("\n")[2]))


def _absolute(line: bytes, site: Path) -> bytes:
    """A line of a .pth file, as it must be written in another folder."""
    if not line.strip() or line.startswith((b"#", b"import ", b"import\t")):
        return line
    return os.path.normpath(os.path.join(os.fsencode(site), line))


def _script_body(text: bytes, python_folder: bytes) -> bytes:
    """Its code, if a Python in that folder runs it. Installers write one of two openings."""
    lines = 3 if text.startswith(b"#!/bin/sh\n'''exec'") else 1
    *opening, body = text.split(b"\n", lines)
    names_it = python_folder + b"/python" in b"".join(opening)
    return body if text.startswith(b"#!") and names_it else b""


def _launcher(environment: Path) -> bytes:
    """An opening that both sh and Python can read. A plain #! cannot hold a space."""
    python = shlex.quote(str(environment / "bin" / "python"))
    return os.fsencode(f"#!/bin/sh\n'''true'\nexec {python} \"$0\" \"$@\"\n' '''\n")

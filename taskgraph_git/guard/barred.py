"""What no commit may bring onto the user's branch, and taking it out of an agent's commits."""

import os
import posixpath
import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from taskgraph_git.git.command import Git
from taskgraph_git.git.objects import open_objects
from taskgraph_git.run.secrets import Secrets, secrets_in

_LARGEST_FILE = 50 * 1024 * 1024
_LINK_MODE, _SUBMODULE_MODE = "120000", "160000"
_ENCRYPTED = b"\0GITCRYPT"
# Its first lines may be headers, and in JSON or code its line ends are written out.
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----((?s:.){0,200}?[A-Za-z0-9+/]{40}[^-]{0,200})"
)
# Keys of one kind can have the same first line.
_KEY_LINE = re.compile(rb"(?<!\\)[A-Za-z0-9+/]{40,64}")
_ALWAYS_REAL_ENV = re.compile(r"\.env((\..+)?\.local|\.prod|\.production)?", re.IGNORECASE)
_ENV_FILE = re.compile(r"\.env([._-].+)?|.+\.env|\.envrc", re.IGNORECASE)
_TEMPLATE = re.compile(
    r"example|sample|template|tmpl|default|schema|(?<![a-z])(dist|test|ci$)", re.IGNORECASE
)


class Barred(NamedTuple):
    commit: str
    path: str  # "" for the commit's message.
    reason: str

    def __str__(self) -> str:
        return f"{self.path or 'a commit message'} {self.reason}"


class File(NamedTuple):
    commit: str
    path: str
    mode: str
    blob: str


def barred_in(
    git: Git, secrets: Secrets, commits: Sequence[str], base: str, files: Sequence[File]
) -> list[Barred]:
    """In each of the commits, because history lands too. What `base` has already is allowed."""
    if not commits:
        return []
    files = [file for file in files if file.mode != _SUBMODULE_MODE and file.blob.strip("0")]
    found = []
    with open_objects(git) as objects:
        for file in (*(File(commit, "", "", commit) for commit in commits), *files):
            if objects.size_of(file.blob) > _LARGEST_FILE:
                found.append(Barred(file.commit, file.path, "is larger than 50 MB"))
            elif reason := _fault_of(git, secrets, file, objects.read(file.blob), base):
                found.append(Barred(file.commit, file.path, reason))
    # A file that is only moved or copied brings nothing new.
    blobs = {(file.commit, file.path): file for file in files}
    had = (
        set(git("ls-tree", "-r", "--full-tree", "--object-only", base).split())
        if found and base
        else ()
    )
    return [each for each in found if not _was_there(blobs.get(each[:2]), had)]


def _was_there(file: File | None, blobs: Collection[str]) -> bool:
    return file is not None and file.mode != _LINK_MODE and file.blob in blobs


def _fault_of(git: Git, secrets: Secrets, file: File, data: bytes, base: str) -> str | None:
    if file.mode == _LINK_MODE:
        target = posixpath.join(posixpath.dirname(file.path), os.fsdecode(data))
        leads_out = posixpath.normpath(target).split("/")[0] in ("", "..", ".git")
        return "is a link out of the repository" if leads_out else None
    if source := secrets.source_of_one_in(data):
        return f"holds a secret from {source}"
    for start in _PRIVATE_KEY.findall(data):
        if not all(secrets.was_in_repository(line.decode()) for line in _KEY_LINE.findall(start)):
            return "holds a private key"
    if _is_real_env(PurePosixPath(file.path).name, data):
        is_new = not base or git.maybe("cat-file", "-e", f"{base}:{file.path}") is None
        return "is a file of local settings and secrets" if is_new else None
    return None


def _is_real_env(name: str, data: bytes) -> bool:
    if data.startswith(_ENCRYPTED) or not _ENV_FILE.fullmatch(name):
        return False
    if _ALWAYS_REAL_ENV.fullmatch(name):
        return not re.search("example|sample|template", name, re.IGNORECASE)
    return not _TEMPLATE.search(name) and bool(secrets_in(data.decode(errors="replace")))


def files_in(git: Git, commits: Sequence[str]) -> list[File]:
    """What the commits change. For a merge, that is what differs from all its parents."""
    if not commits:
        return []
    listing = ("diff-tree", "--stdin", "-r", "-c", "--root", "--raw", "--no-renames", "-z")
    words = iter(git(*listing, stdin="\n".join([*commits, ""]).encode()).split("\0"))
    commit, files = "", []
    for word in words:
        if word.startswith(":"):
            sides, parts = word.count(":") + 1, word.lstrip(":").split()
            files.append(File(commit, next(words), parts[sides - 1], parts[2 * sides - 1]))
        else:
            commit = word
    return files


def complaint_about(found: Sequence[Barred]) -> str:
    listed = "; ".join(dict.fromkeys(map(str, found[:10])))
    return f"{listed}. That is taken out of its commits, and must stay out"


def take_out(
    git: Git, secrets: Secrets, parent: str, head: str, others: Collection[str] = ()
) -> list[Barred]:
    """Replace the commits after `parent` by one without what is barred, or those `others` paths.

    No working file changes. Returns what is barred in the work as it stands, and not only in its
    history.
    """
    whole = git("commit-tree", "-m", "Trial", "-p", parent, f"{head}^{{tree}}")
    left = barred_in(git, secrets, [whole], parent, files_in(git, [whole]))
    paths = [*(each.path for each in left), *others]
    with TemporaryDirectory(dir=git("rev-parse", "--absolute-git-dir")) as folder:
        apart = git.using(env={"GIT_INDEX_FILE": f"{folder}/index"})
        apart("read-tree", head)
        apart.reset_in_index(paths, parent)
        tree = apart("write-tree")
    new = parent
    if tree != git("rev-parse", f"{parent}^{{tree}}"):
        log = ("log", "--reverse", "--no-merges", "--no-show-signature", "--format=%B")
        message = secrets.mask(git(*log, f"{parent}..{head}", "--")).strip() or "Work"
        commit = ("commit-tree", *git.signing_flags(), "-p", parent, tree)
        new = git(*commit, stdin=os.fsencode(f"{message}\n"))
    git("update-ref", "-m", "taskgraph: take out what cannot land", "HEAD", new, head)
    git.reset_in_index(paths, new)
    return left

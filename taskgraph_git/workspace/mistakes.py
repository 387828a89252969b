"""What an agent can get wrong with git, which would lose its work or harm the user's branch."""

from taskgraph_git.git.command import Git
from taskgraph_git.git.submodules import submodules
from taskgraph_git.git.trees import changed_paths
from taskgraph_git.guard.barred import barred_in, files_in
from taskgraph_git.run.secrets import Secrets
from taskgraph_git.workspace.base import Mistake, Place

_GITLINK_MODE = "160000"
_MARKER = r"^(<{7}|>{7}|\|{7})( |$)"


def refuse_nested_repository(git: Git, place: Place) -> None:
    """git stores only a pointer to one, so its files would go with the worktree."""
    entries = git.paths("diff-tree", "-r", "-z", "--diff-filter=AT", place.base, place.head)
    for about, path in zip(entries[::2], entries[1::2], strict=True):
        if about.split()[1] == _GITLINK_MODE and path not in submodules(git).values():
            raise Mistake(
                f"{path} is a git repository of its own, so its files are not in this one. "
                "Remove its .git folder, run `git rm --cached` on it, and commit the files"
            )


def refuse_botched_merge(git: Git, place: Place) -> None:
    """Only after a merge of its own: some projects have such lines on purpose."""
    listing = git("rev-list", "--merges", "--parents", f"{place.base}..{place.head}")
    merges = [line.split() for line in listing.splitlines()]
    if not merges:
        return
    merged_in = [side for merge in merges for side in merge[2:]]
    before_first_merge = merges[-1][1]
    if path := file_with_new_markers(git, place.head, place.base, before_first_merge, *merged_in):
        raise Mistake(f"its merge left conflict markers in {path}")


def file_with_new_markers(git: Git, commit: str, since: str, *others: str) -> str | None:
    """A file with conflict markers that none of the earlier commits has."""
    paths = set(changed_paths(git, since, commit))
    new = {(path, marker) for path, marker in _markers_in(git, commit) if path in paths}
    for earlier in (since, *others):
        if new:
            new -= _markers_in(git, earlier)
    return min(new)[0] if new else None


def _markers_in(git: Git, commit: str) -> set[tuple[str, str]]:
    search = ("grep", "-z", "-I", "--no-color", "--no-line-number", "--no-column", "-E")
    found = set()
    for line in (git.maybe(*search, _MARKER, commit) or "").split("\n"):
        path, _, marker = line.removeprefix(f"{commit}:").partition("\0")
        found.add((path, marker))
    return found


def misplaced_work(git: Git, branch: str, place: Place) -> str | None:
    """Where the agent seems to have put work, other than on its branch."""
    if f"n {branch}: " in git("stash", "list", "--format=%gs"):
        return f"changes made on {branch} are still in `git stash`"
    if place.head != place.base:
        return None
    visited = (git.maybe("rev-list", "--walk-reflogs", "HEAD") or "").split()
    listing = ("--format=%(objectname) %(refname)", "--no-merged=HEAD", "refs/heads")
    for line in git("for-each-ref", *listing).splitlines():
        commit, ref = line.split(" ", 1)
        name = ref.removeprefix("refs/heads/")
        if commit in visited and ref != place.onto and not name.startswith("taskgraph/"):
            return f"{branch} has no commits; they are on {name}, which does not land"
    return None


def refuse_bad_resolution(git: Git, secrets: Secrets, place: Place, head: str) -> list[str]:
    """Returns what the integrator has changed besides the conflicted files."""
    if not all(git.is_ancestor(side, head) for side in (place.head, place.merging)):
        raise Mistake("the integrator dropped one side's commits")
    if path := file_with_new_markers(git, head, place.merging, place.head):
        raise Mistake(f"the integrator left conflict markers in {path}")
    made = git("rev-list", head, "--not", place.head, place.merging, "--").split()
    files = files_in(git, made)
    if found := barred_in(git, secrets, made, place.merging, files):
        raise Mistake(f"in the integrator's work, {found[0]}")
    return [file.path for file in files if file.path not in place.conflicts]

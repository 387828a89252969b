"""What an agent can get wrong with git, which would lose its work or harm the user's branch."""

from taskgraph_git.git.command import Git
from taskgraph_git.git.submodules import submodules
from taskgraph_git.loop.work import Work


def nested_repository(git: Git, work: Work) -> str:
    """git stores only a pointer to one, so its files would go with the worktree."""
    entries = git.paths("diff-tree", "-r", "-z", "--diff-filter=AT", work.base, work.head)
    for about, path in zip(entries[::2], entries[1::2], strict=True):
        if about.split()[1] == "160000" and path not in submodules(git).values():
            return (
                f"{path} is a git repository of its own, so its files are not in this one. "
                "Remove its .git folder, run `git rm --cached` on it, and commit the files"
            )
    return ""


def new_markers(git: Git, commit: str, since: str, *others: str) -> str:
    """A file with conflict markers that none of the earlier commits has."""
    paths = {*git.paths("diff", "--name-only", "--no-renames", "-z", since, commit)}

    def markers(revision: str) -> set[tuple[str, str]]:
        search = ("grep", "-z", "-I", "--no-color", "--no-line-number", "--no-column", "-E")
        found = git.maybe(*search, r"^(<{7}|>{7}|\|{7})( |$)", revision) or ""
        pairs = (line.removeprefix(f"{revision}:").partition("\0") for line in found.split("\n"))
        return {(path, marker) for path, _, marker in pairs if path in paths}

    new = markers(commit)
    return min(new.difference(*map(markers, (since, *others))), default=("",))[0] if new else ""


def botched_merge(git: Git, work: Work) -> str:
    """Only after a merge of its own: some projects have such lines on purpose."""
    merges = git("rev-list", "--merges", "--parents", f"{work.base}..{work.head}").split("\n")
    # What was merged in, and the branch before its first merge.
    sides = [side for line in merges for side in line.split()[2:]] + merges[-1].split()[1:2]
    path = sides and new_markers(git, work.head, work.base, *sides)
    return f"its merge left conflict markers in {path}" if path else ""


def misplaced_work(git: Git, work: Work, mainline: str) -> str:
    """Where the agent seems to have put work, other than on its branch."""
    if f"n {work.branch}: " in git("stash", "list", "--format=%gs"):
        return f"changes made on {work.branch} are still in `git stash`"
    if work.head != work.base:
        return ""
    visited = (git.maybe("rev-list", "--walk-reflogs", "HEAD") or "").split()
    listing = ("--format=%(objectname) %(refname:lstrip=2)", "--no-merged=HEAD", "refs/heads")
    for commit, _, name in (
        line.partition(" ") for line in git("for-each-ref", *listing).split("\n")
    ):
        if commit in visited and name != mainline and not name.startswith("taskgraph/"):
            return f"{work.branch} has no commits; they are on {name}, which does not land"
    return ""

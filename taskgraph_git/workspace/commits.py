"""Committing what an agent left in its worktree."""

from collections.abc import Collection, Mapping

from taskgraph_git.git.command import Git, GitError, literal, nul_separated
from taskgraph_git.git.operations import operation_in
from taskgraph_git.git.status import Status, status_of
from taskgraph_git.git.trees import changed_paths
from taskgraph_git.workspace.base import Mistake, Place
from taskgraph_git.workspace.tree import Tree

# A hook that reformats files fails once, and passes when they are staged again.
_TRIES = 2


def back_on_branch(tree: Tree, branch: str) -> Status:
    """Raises Mistake if the worktree is in a state from which nothing can be committed."""
    status = status_of(tree.git)
    operation = operation_in(tree.git_dir).name
    if status.unmerged or operation not in ("", "merge"):
        raise Mistake(f"a {operation or 'conflict'} is left unfinished in the worktree")
    if status.branch != branch:
        _return_to(tree, branch, status)
    return status


def loose_files(tree: Tree, status: Status, local_files: Mapping[str, str]) -> tuple[str, ...]:
    """What is not committed, apart from what setup made."""
    untouched = tree.untouched(local_files)
    if ignored := set(_changed_since_setup(tree, local_files, untouched)):
        ignored -= set(tree.git.paths("ls-files", "-z"))
    return tuple(sorted(ignored.union(status.changed) - untouched))


def commit_all(
    tree: Tree,
    branch: str,
    local_files: Mapping[str, str],
    message: str,
    left_out: Collection[str],
    *,
    with_hooks: bool,
) -> str:
    """Put all but that and what setup made on the branch. Returns its head, or raises Mistake."""
    git = tree.git_with_hooks if with_hooks else tree.git_without_hooks
    untouched = tree.untouched(local_files).union(left_out)
    stage(git, set(_changed_since_setup(tree, local_files, untouched)) - untouched)
    status = back_on_branch(tree, branch)
    refusal = None
    for _ in range(_TRIES):
        paths = set(status.changed) - untouched
        if not (paths or operation_in(tree.git_dir).name):
            return status.head
        try:
            # What is staged stays so: `git rm --cached` leaves the file where it is.
            stage(git, paths.intersection(status.unstaged))
            git("commit", "-q", "-F", "-", stdin=message.encode(errors="replace"))
            refusal = None
        except GitError as error:
            refusal = f"the commit of its changes was refused:\n{error.output}"
        status = status_of(tree.git)
    if left := sorted(set(status.changed) - untouched):
        raise Mistake(refusal or f"these cannot be committed here: {', '.join(left[:10])}")
    return status.head


def take_back_setups_changes(tree: Tree, place: Place) -> Mapping[str, str]:
    """`git commit -a` sweeps up the tracked files that setup changed. Returns the local files."""
    local = place.local_files
    untouched = tree.untouched(local)
    if not (untouched and place.start):
        return local
    swept = untouched.intersection(changed_paths(tree.git, "--diff-filter=a", place.start, "HEAD"))
    if not swept or operation_in(tree.git_dir).name:
        return local
    git, paths = tree.git_without_hooks, [literal(path) for path in sorted(swept)]
    git("checkout", place.start, "--", *paths)
    message = tree.messages.best("Leave out what the setup command changed")
    git("commit", "-q", "-m", message, "--", *paths)
    return {path: was for path, was in local.items() if path not in swept}


def undo_last(git: Git) -> None:
    """Only what `git add -A` would not find again stays staged: the next commit would take it."""
    written = changed_paths(git, "--diff-filter=AM", "HEAD~", "HEAD")
    git("reset", "-q", "--soft", "HEAD~")
    ignored = git.paths("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
    git.reset_in_index(set(written).difference(ignored))


def stage(git: Git, paths: Collection[str]) -> None:
    if paths:
        names = nul_separated(sorted(path.rstrip("/") for path in paths))
        git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=names)


def _changed_since_setup(
    tree: Tree, local_files: Mapping[str, str], untouched: set[str]
) -> list[str]:
    """git ignores what setup made, but an agent's change there is a part of its work."""
    changed = []
    for path in local_files.keys() - untouched:
        if (tree.folder / path).is_file():
            changed.append(path)
        elif local_files[path].isdigit():
            others = ("ls-files", "-z", "--others", "--exclude-standard", "--", literal(path))
            for file in tree.git_with_users_rules.paths(*others):
                if (tree.folder / file).lstat().st_ctime_ns > int(local_files[path]):
                    changed.append(file)
    return changed


def _return_to(tree: Tree, branch: str, status: Status) -> None:
    own = tree.git.commit_id(f"refs/heads/{branch}")
    if own and not tree.git.is_ancestor(own, status.head):
        raise Mistake(f"the worktree was left on {status.branch}, and not on {branch}")
    tree.git_without_hooks("checkout", "-q", "-B", branch)

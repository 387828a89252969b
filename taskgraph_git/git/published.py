"""The branches whose tasks other people may already know by their ids."""

from taskgraph_git.git.command import Git

_USUAL_DEFAULTS = ("main", "master", "trunk")


def published_refs(git: Git, branch: str | None) -> list[str]:
    """The one that counts most first. `branch` is the full name of the one being changed."""
    listed = git(
        "for-each-ref",
        "--format=%(refname) %(upstream) %(symref)",
        "refs/heads",
        "refs/remotes/origin",
    )
    rows = [line.split(" ") for line in listed.splitlines()]
    upstream_of = {name: upstream for name, upstream, _ in rows}
    named = [target.removeprefix("refs/remotes/origin/") for _, _, target in rows if target]
    shared = local = ""
    for name in (*named, *_USUAL_DEFAULTS):
        local, remote = f"refs/heads/{name}", f"refs/remotes/origin/{name}"
        if local in upstream_of or remote in upstream_of:
            shared = upstream_of.get(local) or remote
            break
    return [ref for ref in dict.fromkeys([shared, upstream_of.get(branch or ""), local]) if ref]

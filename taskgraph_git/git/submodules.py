"""The submodules that a checkout declares."""

from taskgraph_git.git.command import Git


def submodules(git: Git) -> dict[str, str]:
    """Their paths by name."""
    if not (git.folder / ".gitmodules").is_file():
        return {}
    found = git.maybe("config", "-z", "-f", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    pairs = (entry.split("\n", 1) for entry in (found or "").split("\0") if "\n" in entry)
    return {key.removeprefix("submodule.").removesuffix(".path"): path for key, path in pairs}

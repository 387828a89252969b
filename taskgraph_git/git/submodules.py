"""The submodules that a checkout declares."""

from taskgraph_git.git.command import Git


def submodules(git: Git) -> dict[str, str]:
    """Their paths by name."""
    if not (git.folder / ".gitmodules").is_file():
        return {}
    pairs = git.settings(r"^submodule\..*\.path$", "-f", ".gitmodules")
    return {key.removeprefix("submodule.").removesuffix(".path"): path for key, path in pairs}

"""What `go` does before it plans: a repository, our files, and a commit that holds them."""

from collections.abc import Mapping
from pathlib import Path

from taskgraph_git.git.command import Git, literal
from taskgraph_git.git.messages import Messages
from taskgraph_git.git.status import status_of
from taskgraph_git.git.task_commits import SET_UP_SUBJECT
from taskgraph_git.install import setup
from taskgraph_git.tasks.project import Project


def set_up_and_commit(
    project: Project, prd: Path, commands: Mapping[str, str]
) -> tuple[Project, list[str]]:
    """Returns the project, which may now be in a repository, and what was done."""
    done = []
    if project.checkout is None:
        project.root.mkdir(parents=True, exist_ok=True)
        Git(project.root)("init", "-q")
        project = Project(project.root)
        done.append("Made a git repository")
    assert project.checkout
    git = Git(project.checkout)
    users_own = {*status_of(git).changed}
    done += setup.create_files(project) + setup.install_driver(project)
    setup.set_commands(project, commands)
    paths = {*status_of(git).changed} - users_own
    if git.commit_id("HEAD") is None:
        # What an earlier try left, and the PRD, belong in the first commit too.
        ours = (project.folder, project.root / ".gitattributes", prd.resolve())
        paths |= {p for p in users_own if any(map((git.folder / p).is_relative_to, ours))}
    if paths:
        specs = [literal(path) for path in sorted(paths)]
        git("add", "--", *specs)
        message = Messages(git).best(SET_UP_SUBJECT)
        git("commit", "-q", "--no-verify", "-m", message, "--only", "--", *specs)
    return project, done

"""Which runs are going on, and which ended without finishing their records."""

from pathlib import Path

from taskgraph_git.tasks.claims import is_locked
from taskgraph_git.tasks.project import Project


class Marker:
    """A run's files. The run locks `alive`; it and its watchdog together lock `watched`."""

    def __init__(self, project: Project, run_id: str) -> None:
        self.run_id = run_id
        self.alive, self.watched, self.stop = (
            _folder(project) / f"{run_id}.{kind}" for kind in ("alive", "watched", "stop")
        )

    @property
    def is_live(self) -> bool:
        return is_locked(self.alive)

    def remove(self) -> None:
        for path in (self.stop, self.alive, self.watched):
            path.unlink(missing_ok=True)


def markers(project: Project) -> list[Marker]:
    return [Marker(project, path.stem) for path in sorted(_folder(project).glob("*.watched"))]


def _folder(project: Project) -> Path:
    return project.state_dir / "active"

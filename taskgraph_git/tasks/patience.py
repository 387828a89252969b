"""Reading the tasks file during a run, while the user may be editing it."""

import time

from taskgraph_git.errors import TaskgraphError
from taskgraph_git.tasks.file import TasksFile
from taskgraph_git.tasks.project import Project

_SECONDS_TO_FIX_A_SLIP = 10


class PatientProject(Project):
    """Gives a file that cannot be read some time to mend: editors save as people type."""

    _broken_since: float | None = None

    def read(self) -> TasksFile:
        while True:
            try:
                file = super().read()
            except TaskgraphError:
                self._broken_since = self._broken_since or time.monotonic()
                if time.monotonic() - self._broken_since > _SECONDS_TO_FIX_A_SLIP:
                    raise
                time.sleep(0.1)
            else:
                self._broken_since = None
                return file

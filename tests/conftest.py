import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from support.repo import Repo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def folder():
    """A scratch folder. Unlike tmp_path, an ordinary user can be let in when tests run as root."""
    path = Path(tempfile.mkdtemp(prefix="taskgraph-test-")).resolve()
    yield path
    if not os.environ.get("KEEP_TEST_FOLDERS"):
        shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def repo(folder):
    """A repository with one commit, and a space in its path."""
    return Repo.create(folder / "my repo")

"""Programs that some tests need. `tests/run` and `.ci/run` install them."""

import os
import shutil
from pathlib import Path

import pytest

TOOLS = Path(os.environ.get("TASKGRAPH_TEST_TOOLS", "/nonexistent"))
SOURCE = Path(__file__).parents[2]


def need(path, name, how):
    """Skip the test when the program is missing. In CI that is a failure."""
    if not (path and Path(path).exists()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed: {how}")
    return Path(path)


def program(name):
    found = shutil.which(name) or shutil.which(name, path=TOOLS / "conda" / "bin")
    return need(found, name, "install it with your package manager")

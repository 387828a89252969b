import pytest

from support.repo import task


@pytest.fixture
def repo(repo):
    """Two tasks and the driver, with a branch `side` at the same commit as main."""
    repo.plan(task(1, title="Parse the input"), task(2, title="Store the records"))
    repo.git("branch", "side")
    return repo

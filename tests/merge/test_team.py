"""Random histories of three clones. TASKGRAPH_TEST_HISTORIES=500 runs more of them."""

import os

import pytest

from support.team.history import Team
from support.team.oracle import Unknowable


@pytest.mark.parametrize("seed", range(int(os.environ.get("TASKGRAPH_TEST_HISTORIES", 9))))
def test_no_merge_is_silently_wrong(folder, seed, record_property):
    team = Team(folder, seed)
    try:
        team.live(rounds=10)
    except Unknowable as limit:
        pytest.skip(limit.__doc__)
    assert team.seen["merges"] >= 3
    for name, times in team.seen.items():
        record_property(name, times)

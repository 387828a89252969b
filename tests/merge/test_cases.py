"""Each folder in cases/ holds a base, two sides, and what the driver must make of them."""

import json
import shutil
from pathlib import Path

import pytest

from support.repo import task, tasks_text

CASES = Path(__file__).with_name("cases")


@pytest.mark.parametrize("case", sorted(path.name for path in CASES.iterdir()))
def test_case(repo, case):
    shutil.copytree(CASES / case, repo.path, dirs_exist_ok=True)
    expected = repo.read("expected.json")
    code = 1 if "mergeClashes" in expected else 0
    repo.taskgraph("merge-driver", "base.json", "ours.json", "theirs.json", code=code)
    assert json.loads(repo.read("ours.json")) == json.loads(expected)


def drive(repo, base, ours, theirs, **options):
    paths = [repo.write(name, text) for name, text in zip("OAB", (base, ours, theirs), strict=True)]
    return repo.taskgraph("merge-driver", *paths, **options).stderr, paths[1].read_bytes()


def test_the_result_keeps_our_layout_whatever_theirs_is(repo):
    def saved_on_windows(*tasks):
        return tasks_text(*tasks).replace("\n", "\r\n").encode("utf-8-sig")

    theirs = json.dumps(json.loads(tasks_text(task(1), task(2, status="done"))))
    ours = saved_on_windows(task(1, title="Größe"), task(2))
    _, merged = drive(repo, tasks_text(task(1), task(2)), ours, theirs.encode("utf-16"))
    assert merged == saved_on_windows(task(1, title="Größe"), task(2, status="done"))


@pytest.mark.parametrize(
    ("theirs", "cause"),
    [
        ('{"master": oops\n', "not valid JSON"),
        ('{"a": ' + "[" * 200 + "]" * 200 + "}\n", "nested deeper"),
        ("[" * 200_000 + "\n", "nested deeper"),
    ],
    ids=["broken", "deep", "bottomless"],
)
def test_an_unreadable_side_leaves_both_sides_between_markers(repo, theirs, cause):
    said, merged = drive(repo, "{}\n", '{"ours": 1}\n', theirs, code=1)
    assert "the incoming side" in said and cause in said
    assert merged.decode() == f'<<<<<<< ours\n{{"ours": 1}}\n=======\n{theirs}>>>>>>> theirs\n'

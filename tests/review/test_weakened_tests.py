import pytest

from taskgraph_git.git.command import Git
from taskgraph_git.git.trees import changed_paths
from taskgraph_git.guard.weakened_tests import weakened_tests

ONE, TWO = "def test_one():\n    assert 1\n", "def test_two():\n    assert 2\n"
PYTHON = {"tests/test a.py": ONE + TWO}
CASES = {
    "removed": (PYTHON, {"tests/test a.py": ONE}, ["tests/test a.py"], []),
    "renamed": (PYTHON, {"tests/test a.py": ONE + TWO.replace("two", "2")}, [], []),
    "moved": (PYTHON, {"tests/test a.py": ONE, "tests/test_b.py": TWO}, [], []),
    "added": (PYTHON, {"tests/test_b.py": "def test_three(): pass\n"}, [], []),
    "jest": ({"a.test.js": "it('a', f)\n"}, {"a.test.js": "it.skip('a', f)\n"}, [], ["a.test.js"]),
    "go": ({"a_test.go": "func TestA() {}\n"}, {"a_test.go": "\n"}, ["a_test.go"], []),
    "rust": ({"src/a.rs": "#[test]\nfn a() {}\n"}, {"src/a.rs": "\n"}, ["src/a.rs"], []),
    "unskipped": ({"test_a.py": "@pytest.mark.skip\n" + ONE}, {"test_a.py": ONE}, [], []),
    "no test file": ({"a.py": ONE}, {"a.py": "pytest.skip\n"}, [], []),
}


@pytest.mark.parametrize("case", CASES)
def test_a_change(repo, case):
    before, after, removed, skipped = CASES[case]
    commits = []
    for files in (before, after):
        for name, text in files.items():
            repo.write(name, text)
        commits.append(repo.commit())
    git = Git(repo.path)
    assert weakened_tests(git, *commits, changed_paths(git, *commits)) == (removed, skipped)

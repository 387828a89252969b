"""Guesses about which task is which, how they are settled, and uids that spare them."""

import pytest

from support.repo import TASKS, Repo, task

REPORTED = "Reported by a customer"


def summary(repo):
    return {id: (entry["title"], entry["status"]) for id, entry in repo.tasks().items()}


@pytest.fixture
def guessed(repo):
    """We finished task 3. They put another title there, under the same short description."""
    crash = task(3, title="Fix the crash", description=REPORTED)
    repo.on("main", lambda: repo.edit_by_hand(lambda tasks: tasks.append(crash)))
    repo.git("branch", "-f", "side")
    repo.on("side", lambda: repo.edit_by_hand(lambda tasks: tasks[2].update(title="Wrong VAT")))
    repo.on("side", "depend 2 3")
    repo.on("main", "set-status 3 done", "depend 1 3")
    assert "may be the same task as 3" in repo.run("git", "merge", "side", code=1).stderr


@pytest.mark.parametrize("id", [3, 4])
def test_both_keeps_the_two_with_their_own_links(repo, guessed, id):
    (clash,) = repo.json("resolve")["clashes"]
    assert (clash["field"], clash["id"], clash["twin"]) == ("(identity)", "4", "3")
    repo.taskgraph("resolve", id, "--both")
    repo.git("commit", "--no-edit")
    assert [*summary(repo).values()][2:] == [("Fix the crash", "done"), ("Wrong VAT", "pending")]
    assert [repo.tasks()[id]["dependencies"] for id in "12"] == [[3], [4]]


@pytest.mark.parametrize(
    ("flag", "left"),
    [
        ("--same", ("Wrong VAT", "done")),
        ("--ours", ("Fix the crash", "done")),
        ("--theirs", ("Wrong VAT", "pending")),
    ],
)
def test_one_task_is_left_and_all_links_lead_to_it(repo, guessed, flag, left):
    repo.taskgraph("resolve", flag)
    repo.git("commit", "--no-edit")
    assert [*summary(repo).items()][2:] == [("3", left)]
    assert [repo.tasks()[id]["dependencies"] for id in "12"] == [[3], [3]]


def test_the_prompt_asks_whether_they_are_one(repo, guessed):
    terminal = repo.in_terminal("resolve")
    terminal.expect(r"(?s)3, done: Fix the.*4, pending: Wrong.*Take both, same, ours, theirs")
    terminal.sendline("b")
    terminal.expect("staged")
    assert len(repo.tasks()) == 4


def test_a_guess_that_was_settled_both_ways_loses_neither(repo, guessed):
    repo.commit("Blind")
    repo.git("branch", "-f", "side")
    repo.on("side", "resolve --theirs")
    repo.on("main", "resolve --ours")
    repo.git("merge", "side", code=1)
    assert "Wrong VAT" in repo.read(TASKS)


def test_joining_two_tasks_holds_back_a_cycle(repo):
    repo.on("main", lambda: repo.edit_by_hand(lambda tasks: tasks[1].update(description=REPORTED)))
    repo.git("branch", "-f", "side")
    repo.on("side", lambda: repo.edit_by_hand(lambda tasks: tasks[1].update(title="Keep them")))
    repo.on("side", "depend 1 2")
    repo.on("main", "depend 2 1")
    repo.git("merge", "side", code=1)
    assert [clash["field"] for clash in repo.json("resolve", "--same")["clashes"]] == [
        "dependencies"
    ]
    repo.taskgraph("resolve", "--theirs")
    repo.taskgraph("validate")
    assert [entry["dependencies"] for entry in repo.tasks().values()] == [[], [1]]


def test_clones_adopt_the_same_uids(repo, folder):
    parts = [task(1, title="Write tests"), task(2, title="Write tests")]
    repo.on("main", lambda: repo.write_tasks(task(1, subtasks=parts), task(2, subtasks=parts)))
    repo.git("clone", "-q", ".", folder / "clone")
    clone = Repo(folder / "clone")
    clone.taskgraph("edit", 1, "--title", "Retitled before adopting")

    def uids(place):
        assert place.json("adopt")["adopted"] == 6
        tasks = place.tasks().values()
        return [part["metadata"]["uid"] for top in tasks for part in (top, *top["subtasks"])]

    found = uids(repo)
    assert found == uids(clone) and len(set(found)) == 6
    assert repo.json("adopt")["adopted"] == 0


def test_an_adopted_task_is_known_to_a_branch_that_has_not_adopted(repo):
    repo.on("side", "set-status 1 done")
    repo.on("main", "adopt", "edit 1 --title 'Quite another name' --priority high")
    repo.git("merge", "side")
    assert summary(repo)["1"] == ("Quite another name", "done")


def test_init_offers_to_adopt(repo):
    assert "taskgraph adopt" in repo.taskgraph("init").stdout
    assert repo.json("init")["tasksWithoutUid"] == 2
    terminal = repo.in_terminal("init", "--max-budget-usd", "5")
    terminal.expect("Give 2 tasks a uid")
    terminal.sendline("")
    terminal.expect("Gave 2 tasks a uid")
    assert "adopt" not in repo.taskgraph("init").stdout

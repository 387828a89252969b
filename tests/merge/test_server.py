"""Merges that a server makes as text: `validate --merge` before, and `validate --fix` after."""

import pytest

from support.repo import TASKS, Repo, task


def by_hand(repo, change):
    return lambda: repo.edit_by_hand(change)


def as_on_a_server(repo, *commands):
    attributes = repo.write(".git/info/attributes", "* merge=text\n")
    for command in commands:
        repo.git("-c", "core.hooksPath=/dev/null", *command.split())
    attributes.unlink()


def check(repo, code):
    return repo.taskgraph("validate", "--merge", "main", "side", code=code).stdout


def waits(repo):
    tasks = repo.tasks()
    return {
        t["title"]: [tasks[str(id)]["title"] for id in t["dependencies"]] for t in tasks.values()
    }


@pytest.fixture
def repo(repo):
    repo.on("main", lambda: repo.write_tasks(*(task(id) for id in range(1, 5))))
    repo.git("branch", "-f", "side")
    return repo


@pytest.fixture
def colliding(repo):
    """Each side adds a task 5 and a link to it, far enough apart to merge as text."""
    theirs, ours = task(5, title="Theirs"), task(5, title="Ours")
    repo.on("side", by_hand(repo, lambda tasks: tasks.insert(0, theirs)), "depend 2 5")
    repo.on("main", by_hand(repo, lambda tasks: tasks.append(ours)), "depend 3 5")


def test_a_text_merge_that_means_the_same_passes(repo):
    repo.on("side", "set-status 1 done")
    repo.on("main", "set-status 4 done")
    assert "the same" in check(repo, 0)
    assert repo.git("status", "--porcelain") == ""


def test_a_field_that_lands_on_the_neighbour_is_caught(repo):
    def alike(*titles):
        filler = {"details": "", "status": "pending", "priority": "low", "dependencies": []}
        return [
            {"id": id, "title": title, "a": 0, "b": 0, **filler}
            for id, title in enumerate(titles, 1)
        ]

    repo.on("main", lambda: repo.write_tasks(*alike("One", "Two")))
    repo.git("branch", "-f", "side")
    repo.on("side", by_hand(repo, lambda tasks: tasks[0].update(testStrategy="For one")))
    repo.on("main", lambda: repo.write_tasks(*alike("Two", "One")))
    assert "(One) the wrong testStrategy" in check(repo, 1)
    as_on_a_server(repo, "merge side")
    repo.taskgraph("validate")
    assert (repo.tasks()["1"]["title"], repo.tasks()["1"]["testStrategy"]) == ("Two", "For one")


def test_colliding_ids_fail_until_the_branch_has_merged_main(repo, colliding):
    assert "2 tasks have the id 5" in check(repo, 1)
    repo.on("side", lambda: repo.git("merge", "main"))
    check(repo, 0)


def test_spend_that_both_sides_changed_alike_is_a_clash(repo):
    repo.on("side", lambda: repo.add_spend(1, 1))
    repo.on("main", lambda: repo.add_spend(1, 1))
    found = repo.json("validate", "--merge", "main", "side", code=1)["problems"]
    assert (found[0]["kind"], found[0]["id"]) == ("server-merge", "1")


def test_a_criss_cross_is_judged_against_both_bases(repo):
    repo.on("side", "set-status 1 done")
    repo.on("main", "set-status 4 done")
    repo.git("branch", "old")
    repo.on("main", lambda: repo.git("merge", "side"), "set-status 1 review")
    repo.on("side", lambda: repo.git("merge", "old"), "set-status 4 review")
    check(repo, 0)


def test_a_shallow_clone_is_told_to_fetch(repo, folder, colliding):
    repo.git("clone", "-q", "--depth=1", "--no-single-branch", f"file://{repo.path}", folder / "ci")
    said = Repo(folder / "ci").taskgraph("validate", "--merge", "main", "origin/side", code=1)
    assert "--unshallow" in said.stderr


@pytest.mark.parametrize(
    "commands",
    [
        ["merge side"],
        ["merge --no-commit side"],
        ["merge --squash side", "commit -m Squashed"],
        ["rebase main side", "switch main", "merge side"],
    ],
    ids=["merge", "uncommitted", "squash", "rebase"],
)
def test_fix_points_each_link_at_the_task_that_was_meant(repo, colliding, commands):
    as_on_a_server(repo, *commands)
    repo.taskgraph("set-status", 4, "done")
    assert repo.json("validate", "--fix")["fixed"] == ["Task 5 (Theirs) is now 6."]
    assert (waits(repo)["Task 2"], waits(repo)["Task 3"]) == (["Theirs"], ["Ours"])
    assert repo.tasks()["5"]["title"] == "Ours"


def test_fix_names_a_link_of_which_history_says_nothing(repo, colliding):
    as_on_a_server(repo, "merge side")
    repo.on("main", "depend 4 5")
    assert "which 5 task 4 waits for" in repo.taskgraph("validate", "--fix").stdout


def test_fix_moves_subtasks_and_their_links(repo):
    parts = [task(1, title="First"), task("5.2", "5.1", title="Second")]
    theirs = task(5, title="Theirs", subtasks=parts)
    ours = task(5, title="Ours", subtasks=[task(1, title="Only")])
    repo.on("side", by_hand(repo, lambda tasks: tasks.insert(0, theirs)), "depend 2 5.1")
    repo.on("main", by_hand(repo, lambda tasks: tasks.append(ours)), "depend 3 5.1")
    as_on_a_server(repo, "merge side")
    repo.taskgraph("validate", "--fix")
    links = [repo.json("show", id)["task"]["dependencies"] for id in ("2", "3", "6.2")]
    assert links == [["6.1"], ["5.1"], ["6.1"]]


def test_fix_without_history_separates_subtasks_and_drops_copies(folder):
    plain = Repo(folder)
    parts = [task(1, title="One"), task(1, title="Other"), task(1, title="Third")]
    plain.write_tasks(task(1, subtasks=parts), task(2), task(2), task(3, 2))
    plain.taskgraph("validate", "--fix")
    assert [part["id"] for part in plain.tasks()["1"]["subtasks"]] == [1, 2, 3]
    assert (plain.read(TASKS).count("Task 2"), plain.tasks()["3"]["dependencies"]) == (1, [2])

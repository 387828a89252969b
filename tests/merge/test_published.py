"""What a merge learns from the repository: published ids, and what a side once had."""

import pytest

from support.repo import TASKS, Repo, task


def ids(repo):
    return {entry["title"]: id for id, entry in repo.tasks().items()}


@pytest.fixture
def clone(repo, folder):
    repo.git("clone", "-q", ".", folder / "clone")
    clone = Repo(folder / "clone")
    clone.taskgraph("init", "--merge-driver")
    return clone


@pytest.mark.parametrize("branch", ["main", "feature"])
@pytest.mark.parametrize("how", ["--no-rebase", "--rebase"])
def test_a_pull_renumbers_the_private_task(repo, clone, branch, how):
    clone.git("switch", "-qC", branch)
    clone.on(branch, "add-task --title Private", "depend 1 3")
    repo.on("main", "add-task --title Published")
    assert "(Private) is now 4" in clone.run("git", "pull", how, "origin", "main").stderr
    assert (ids(clone)["Published"], clone.tasks()["1"]["dependencies"]) == ("3", [4])


def test_a_branchs_own_upstream_counts(repo, clone):
    clone.on("side", "add-task --title Private")
    repo.on("side", "add-task --title Published")
    clone.git("pull", "--no-rebase")
    assert ids(clone)["Published"] == "3"


@pytest.mark.parametrize("command", ["merge main", "rebase main", "rebase side main"])
def test_with_no_upstream_the_default_branch_counts(repo, command):
    repo.on("main", "add-task --title Published")
    repo.on("side", "add-task --title Private")
    repo.git(*command.split())
    assert ids(repo)["Published"] == "3"


def test_a_published_subtask_keeps_its_id(repo):
    repo.on("main", "add-subtask 1 --title Published")
    repo.on("side", "add-subtask 1 --title Private")
    repo.git("merge", "main")
    assert repo.json("show", "1.1")["task"]["title"] == "Published"


@pytest.fixture(params=["squash", "pick"])
def taken_early(repo, request):
    """Main has task 3 and a note from `side`, without their commit."""

    def work():
        repo.taskgraph("add-task", "--title", "Dropped")
        repo.taskgraph("note", 1, "From side")

    repo.on("side", work)
    repo.on("main", lambda: repo.write("other.txt", "x"))
    repo.git(
        *(["merge", "--squash"] if request.param == "squash" else ["cherry-pick", "-n"]), "side"
    )
    repo.write("other.txt", "With this, git does not know the commit again")
    repo.commit()


@pytest.mark.parametrize(
    ("on", "command"), [("main", "merge side"), ("side", "merge main"), ("side", "rebase main")]
)
def test_a_removed_task_comes_back_only_as_a_clash(repo, taken_early, on, command):
    repo.on("side", "note 1 Later")
    repo.on("main", "remove-task 3", "note 1 'From main'")
    repo.on(on)
    repo.git(*command.split(), code=1)
    assert [(c["id"], c["field"]) for c in repo.json("resolve")["clashes"]] == [("3", "(removed)")]
    assert repo.tasks()["1"]["details"].count("From side") == 1


@pytest.mark.parametrize(("on", "other"), [("main", "side"), ("side", "main")])
def test_also_where_git_calls_no_driver(repo, taken_early, on, other):
    repo.git("revert", "--no-edit", "HEAD")
    repo.on(on)
    assert "taskgraph resolve" in repo.run("git", "merge", other, code=1).stderr
    assert [clash["field"] for clash in repo.json("resolve")["clashes"]] == ["(removed)"]
    assert "unsettled clash" in repo.run("git", "commit", "--no-edit", code=1).stderr
    repo.taskgraph("resolve", "--ours" if on == "main" else "--theirs")
    repo.git("commit", "--no-edit")
    assert "Dropped" not in repo.git("show", f"HEAD:{TASKS}")


def test_a_partial_clone_fetches_the_past_that_it_needs(repo, folder, taken_early):
    repo.on("main", "remove-task 3", "set-status 2 done")
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "-q", "--filter=blob:none", f"file://{repo.path}", folder / "partial")
    partial = Repo(folder / "partial")
    partial.taskgraph("init", "--merge-driver")
    assert "removed on one side" in partial.run("git", "merge", "origin/side", code=1).stderr


def test_picking_a_task_again_brings_it_back(repo, taken_early):
    repo.on("main", "remove-task 3")
    repo.git("cherry-pick", "side")
    assert "Dropped" in ids(repo)


def test_a_clean_criss_cross_prints_no_clash(repo):
    repo.on("side", "edit 1 --priority high")
    repo.on("main", "edit 1 --priority low")
    repo.git("branch", "old")
    for branch, other, side in (("main", "side", "--ours"), ("side", "old", "--theirs")):
        repo.on(branch)
        repo.git("merge", other, code=1)
        repo.taskgraph("resolve", side)
        repo.commit()
        repo.on(branch, f"note 2 {branch}")
    assert repo.run("git", "merge", "main").stderr == ""


def test_an_id_that_we_used_and_gave_up_is_not_used_again(repo):
    repo.on("side", lambda: repo.edit_by_hand(lambda tasks: tasks.append(task(3, title="Theirs"))))
    repo.on("main", "add-task --title Mine", "remove-task 3")
    repo.git("merge", "side")
    assert ids(repo)["Theirs"] == "4"


@pytest.mark.parametrize("command", ["merge", "rebase"])
def test_a_squashed_task_that_was_retitled_by_hand_is_asked_about(repo, command):
    def write(title):
        new = [task(id, title=f"{title} {id}", description="From support") for id in (3, 4)]
        return lambda: repo.edit_by_hand(lambda tasks: tasks.__setitem__(slice(2, None), new))

    def squash():
        repo.git("merge", "--squash", "side")

    # A merge meets the new title after the squash, and a rebase replays the old one.
    repo.on("side", write("Old"), *[write("New")] * (command == "rebase"))
    repo.on("main", squash, "set-status 1 done")
    repo.on("side", write("New"))
    repo.git(command, "main", code=1)
    assert [clash["field"] for clash in repo.json("resolve")["clashes"]] == ["(identity)"] * 2


def test_a_removed_subtask_does_not_come_back_as_a_task(repo):
    repo.on("side", "add-subtask 1 --title Dropped")
    repo.on("main", lambda: repo.git("merge", "--squash", "side"), "remove-task 1.1")
    repo.on("side", "edit 1.1 --promote")
    assert "(Dropped): removed on one side" in repo.run("git", "merge", "main", code=1).stderr


@pytest.mark.parametrize(("into", "other"), [("main", "side"), ("side", "main")])
def test_a_renumbering_on_a_branch_does_not_move_a_published_task(repo, into, other):
    first, second = repo.tasks().values()
    repo.on("side", lambda: repo.write_tasks(first | {"id": 7}, second | {"dependencies": [7]}))
    repo.on("main", "set-status 1 done")
    repo.git("switch", "-q", into)
    assert "task 7 (Parse the input) is now 1" in repo.run("git", "merge", other).stderr
    assert repo.statuses() == {"1": "done", "2": "pending"}
    assert repo.tasks()["2"]["dependencies"] == [1]

"""No merge is committed with one side missing, and clones get the driver when they need it."""

import pytest

from support.repo import TASKS, Repo

MISSING = ("-c", "merge.taskgraph.driver=no-such-program %O %A %B")


def commit(repo, code=0, **options):
    return repo.run("git", "commit", "-qam", "Merge", code=code, **options).stderr


@pytest.fixture
def diverged(repo):
    repo.on("side", "set-status 2 done", "edit 1 --priority low")
    repo.on("main", "set-status 1 done", "edit 1 --priority high")


@pytest.mark.parametrize("command", ["merge side", "merge --squash side", "cherry-pick side~"])
@pytest.mark.parametrize("then", ["list", "note 2 Hello"])
def test_our_side_alone_is_stopped_until_resolve_has_merged(repo, diverged, command, then):
    repo.git(*MISSING, *command.split(), code=1)
    repo.taskgraph(*then.split())
    repo.git("add", TASKS)
    assert "both sides" in commit(repo, code=1)
    repo.taskgraph("resolve", "--ours")
    commit(repo)
    assert repo.statuses(revision="HEAD") == {"1": "done", "2": "done"}
    assert ("Hello" in repo.read(TASKS)) == ("Hello" in then)


def test_it_is_stopped_where_taskgraph_is_not_found_at_all(repo, diverged):
    repo.git("config", "--unset", "taskgraph.executable")
    repo.git(*MISSING, "merge", "side", code=1)
    assert "lacks the incoming side" in commit(repo, code=1, env={"PATH": "/usr/bin:/bin"})


@pytest.mark.parametrize("side", ["--ours", "--theirs"])
def test_checking_out_one_side_is_stopped(repo, diverged, side):
    repo.git("merge", "side", code=1)
    repo.git("checkout", side, TASKS)
    assert "both sides" in commit(repo, code=1)
    assert [clash["field"] for clash in repo.json("resolve")["clashes"]] == ["priority"]
    assert repo.statuses() == {"1": "done", "2": "done"}


def test_checking_out_one_side_loses_no_spend(repo):
    repo.on("side", lambda: repo.add_spend(1, 1))
    repo.on("main", lambda: repo.add_spend(1, 2))
    repo.git("merge", "side", code=1)
    repo.git("checkout", "--ours", TASKS)
    assert "both sides" in commit(repo, code=1)


@pytest.mark.parametrize("how", ["resolve --ours", "edit 1 --priority high"])
def test_a_clash_that_was_settled_for_our_side_passes(repo, how):
    repo.on("side", "edit 1 --priority low")
    repo.on("main", "edit 1 --priority high")
    repo.git("merge", "side", code=1)
    repo.taskgraph(*how.split())
    assert "Merged" not in repo.taskgraph("resolve").stdout
    commit(repo)
    repo.taskgraph("set-status", 2, "done")
    commit(repo)


def test_a_whole_merge_by_hand_passes(repo):
    repo.on("side", "set-status 2 done")
    repo.on("main", "set-status 1 done")
    repo.git(*MISSING, "merge", "side", code=1)
    repo.taskgraph("set-status", 2, "done")
    commit(repo)


@pytest.fixture
def clone(repo, folder):
    repo.on("side", "add-task --title Mine", "depend 2 3")
    repo.on("main", "add-task --title Published")
    repo.git("clone", "-q", ".", folder / "clone")
    return Repo(folder / "clone")


def test_resolve_turns_the_driver_on_for_the_rest_of_a_rebase(clone):
    clone.git("switch", "-q", "side")
    clone.git("rebase", "main", code=1)
    assert "Turned the merge driver on" in clone.taskgraph("resolve").stdout
    clone.git("rebase", "--continue")
    assert (clone.tasks()["4"]["title"], clone.tasks()["2"]["dependencies"]) == ("Mine", [4])


def test_loop_turns_it_on_and_changes_no_tracked_file(repo, agent):
    repo.git("config", "--remove-section", "merge.taskgraph")
    repo.git("rm", "-q", ".gitattributes")
    repo.commit()
    repo.loop("--dry-run")
    repo.git("config", "merge.taskgraph.driver", code=1)
    assert "Turned the merge driver on" in repo.parallel().stdout
    repo.assert_tidy()
    assert repo.git("check-attr", "merge", TASKS).endswith("taskgraph")
    repo.taskgraph("init")
    assert repo.read(".gitattributes") == f"{TASKS} merge=taskgraph\n"


def test_a_driver_of_the_users_own_is_left_alone(repo):
    repo.git("config", "merge.taskgraph.driver", "sh my-wrapper %O %A %B")
    repo.taskgraph("resolve")
    assert repo.git("config", "merge.taskgraph.driver") == "sh my-wrapper %O %A %B"

import pytest

from support.repo import TASKS, task


@pytest.fixture
def clashing(repo):
    """A merge that stopped on the title and the priority of task 1."""
    repo.on("side", "edit 1 --title 'Parse the input twice' --priority low")
    repo.on("main", "edit 1 --title 'Parse the input once' --priority high")
    repo.git("merge", "side", code=1)


@pytest.fixture
def subtask(repo):
    """Both branches have the subtask 1.1."""
    repo.on("main", "add-subtask 1 --title Part")
    repo.git("branch", "-f", "side")


def fields(repo):
    return [clash["field"] for clash in repo.json("resolve")["clashes"]]


def test_clashes_outlive_a_blind_commit_and_a_further_merge(repo, clashing, agent):
    assert "unsettled clash" in repo.run("git", "commit", "-am", "Blind", code=1).stderr
    repo.commit("Blind")
    repo.on("side", "set-status 2 done")
    repo.git("switch", "-q", "main")
    repo.git("merge", "side")
    assert fields(repo) == ["title", "priority"]
    for command, code in ((["list"], 0), (["show", 1], 0), (["validate"], 1)):
        assert "taskgraph resolve" in repo.taskgraph(*command, code=code).stdout
    assert "merge clash" in repo.loop(code=None).stdout
    assert agent.calls() == []


def test_setting_a_field_or_editing_it_by_hand_settles_it(repo, clashing):
    repo.taskgraph("edit", 1, "--priority", "high")
    assert fields(repo) == ["title"]
    repo.edit_by_hand(lambda tasks: tasks[0].update(title="Parse it"))
    assert repo.json("resolve") == {"schemaVersion": 1, "clashes": [], "staged": True}
    assert "mergeClashes" not in repo.read(TASKS)


def test_one_field_at_a_time(repo, clashing):
    assert "2 clashes left" in repo.taskgraph("resolve", code=1).stdout
    assert "No clash matches" in repo.taskgraph("resolve", 2, "--ours", code=1).stderr
    repo.taskgraph("resolve", 1, "--field", "priority", "--theirs")
    assert repo.git("ls-files", "--unmerged")
    assert "Next: git commit" in repo.taskgraph("resolve", "--ours").stdout
    first = repo.tasks()["1"]
    assert (first["title"], first["priority"]) == ("Parse the input once", "low")
    repo.git("commit", "--no-edit")


def test_in_a_terminal_it_shows_the_sides_and_takes_a_typed_value(repo, clashing):
    terminal = repo.in_terminal("resolve")
    terminal.expect(r"(?s)base.*ours \(this branch\).*theirs \(incoming\).*twice.*or skip")
    terminal.sendline("type")
    terminal.expect("Value")
    terminal.sendline("Parse it")
    terminal.expect("or skip")
    terminal.sendline("t")
    terminal.expect("staged")
    assert (repo.tasks()["1"]["title"], repo.tasks()["1"]["priority"]) == ("Parse it", "low")


def test_long_text_is_shown_as_a_difference(repo):
    text = "".join(f"Step number {number}\n" for number in range(30))
    repo.on("main", f"edit 1 --details '{text}'")
    repo.git("branch", "-f", "side")
    for branch in ("side", "main"):
        repo.on(branch, f"edit 1 --details '{text.replace('number 20', branch)}'")
    repo.git("merge", "side", code=1)
    terminal = repo.in_terminal("resolve")
    terminal.expect(r"(?s)- Step number 20.*\+ Step main.*\+ Step side.*or skip")
    assert "number 5" not in terminal.before + terminal.after


@pytest.mark.parametrize(("side", "ids"), [("--ours", ["1"]), ("--theirs", ["1", "2"])])
def test_a_removal_against_an_edit(repo, side, ids):
    repo.on("side", "depend 1 2")
    repo.on("main", "remove-task 2")
    repo.git("merge", "side", code=1)
    repo.taskgraph("resolve", side)
    assert [*repo.tasks()] == ids
    repo.taskgraph("validate")


@pytest.mark.parametrize(("side", "links"), [("--ours", [[2], []]), ("--theirs", [[], [1]])])
def test_neither_side_of_a_cycle_leaves_one(repo, side, links):
    repo.on("side", "depend 2 1")
    repo.on("main", "depend 1 2")
    repo.git("merge", "side", code=1)
    repo.taskgraph("resolve", side)
    assert [entry["dependencies"] for entry in repo.tasks().values()] == links


def test_setting_our_own_value_settles_it_for_good(repo):
    repo.on("side", "set-status 1 done")
    repo.on("main", "set-status 1 review")
    repo.git("merge", "side", code=1)
    repo.taskgraph("set-status", 1, "review")
    assert repo.json("resolve") == {"schemaVersion": 1, "clashes": [], "staged": True}


def test_a_slip_in_a_hand_edit_does_not_undo_the_edit(repo, clashing):
    typed = repo.read(TASKS).replace('records",', 'records by hand"')
    repo.write(TASKS, typed)
    assert "not valid JSON" in repo.taskgraph("resolve", code=1).stderr
    assert repo.read(TASKS) == typed


def test_an_id_means_one_task_though_two_tags_clash_on_it(repo):
    repo.on("main", "add-task --title Other --tag next")
    repo.git("branch", "-f", "side")
    for branch, status in (("side", "done"), ("main", "review")):
        repo.on(branch, f"set-status 1 {status}", f"set-status 1 {status} --tag next")
    repo.git("merge", "side", code=1)
    repo.taskgraph("resolve", 1, "--theirs")
    assert [clash["tag"] for clash in repo.json("resolve")["clashes"]] == ["next"]
    assert "no task 99" in repo.taskgraph("resolve", 99, code=1).stderr


@pytest.mark.parametrize(("ours", "theirs"), [("done", "in-progress"), ("in-progress", "done")])
def test_a_parent_follows_the_status_that_is_chosen_for_its_subtask(repo, subtask, ours, theirs):
    repo.on("side", f"set-status 1.1 {theirs}")
    repo.on("main", f"set-status 1.1 {ours}")
    repo.git("merge", "side", code=1)
    repo.taskgraph("resolve", "--theirs")
    assert repo.statuses()["1"] == theirs


@pytest.mark.parametrize("links", [("1.1 2", "2 1"), ("1 2", "2 1.1"), ("2 1.1", "1 2")])
@pytest.mark.parametrize("side", ["--ours", "--theirs"])
def test_a_cycle_through_a_subtask_is_a_clash(repo, subtask, links, side):
    repo.on("side", f"depend {links[0]}")
    repo.on("main", f"depend {links[1]}")
    repo.git("rebase", "side", code=1)
    repo.taskgraph("resolve", side)
    repo.taskgraph("validate")


def test_a_removal_that_was_settled_both_ways_clashes_again(repo):
    repo.on("side", "set-status 2 done")
    repo.on("main", "remove-task 2")
    repo.git("merge", "side", code=1)
    repo.commit()
    repo.git("branch", "-f", "side")
    repo.on("side", "resolve --theirs")
    repo.on("main", "resolve --ours")
    repo.git("merge", "side", code=1)
    assert fields(repo) == ["(removed)"]


def test_a_clash_outside_the_tasks(repo):
    def name_it(name):
        repo.write(TASKS, repo.read(TASKS).replace("{", f'{{"owner": "{name}",', 1))

    repo.on("side", lambda: name_it("side"))
    repo.on("main", lambda: name_it("main"))
    repo.git("merge", "side", code=1)
    assert "clash in owner" in repo.taskgraph("list").stderr
    repo.write(TASKS, repo.read(TASKS).replace('"owner": "main"', '"owner": "both"'))
    repo.taskgraph("resolve")
    assert "mergeClashes" not in repo.read(TASKS)


@pytest.mark.parametrize(
    ("first_step", "links"),
    [("resolve 2 --theirs", [2]), ("resolve 2 --ours", []), ("remove-task 2", [])],
)
def test_a_disputed_link_never_ends_up_dangling(repo, first_step, links):
    first, second = repo.tasks().values()
    repo.on("side", lambda: repo.write_tasks(first, second, task(3, 2, title="Shared")))
    repo.on("main", lambda: repo.write_tasks(first, task(3, title="Shared")))
    repo.git("merge", "side", code=1)
    repo.taskgraph(*first_step.split())
    repo.taskgraph("resolve", "--theirs")
    assert repo.tasks()["3"]["dependencies"] == links
    repo.taskgraph("validate")


def test_a_clash_over_links_outlives_a_removal_that_is_settled_first(repo):
    first, second = repo.tasks().values()
    repo.on("side", lambda: repo.write_tasks(first, task(3, 1, title="Shared")))
    repo.on("main", lambda: repo.write_tasks(first, second, task(3, 2, title="Shared")))
    repo.git("merge", "side", code=1)
    repo.taskgraph("resolve", 2, "--theirs")
    (clash,) = repo.json("resolve")["clashes"]
    assert (clash["id"], clash["ours"], clash["theirs"]) == ("3", [], [1])


def test_a_disputed_link_follows_two_tasks_that_become_one(repo):
    def add(shared_links, description):
        twin = task(4, title="Export", description=description)
        shared = task(3, *shared_links, title="Shared")
        return lambda: repo.edit_by_hand(lambda tasks: tasks.extend([shared, twin]))

    repo.on("side", add([4], "As CSV"))
    repo.on("main", add([], "To a file"))
    repo.git("merge", "side", code=1)
    repo.taskgraph("resolve", 5, "--same")
    repo.taskgraph("resolve", "--theirs")
    assert repo.tasks()["3"]["dependencies"] == [4]

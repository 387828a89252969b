"""The driver under each way in which git merges."""

import pytest

from support.repo import TASKS, Repo, task

OPERATIONS = {
    "merge": ["merge side"],
    "pull": ["pull --no-rebase . side"],
    "squash": ["merge --squash side"],
    "rebase": ["rebase side"],
    "cherry-pick": ["cherry-pick side"],
    "stash pop": ["reset -q HEAD~", "stash -q", "merge -q side", "stash pop"],
}


def combine(repo, operation, code=0):
    *first, last = OPERATIONS[operation]
    for command in first:
        repo.git(*command.split())
    done = repo.run("git", *last.split(), code=code)
    return done.stdout + done.stderr


def titles(repo):
    return {id: entry["title"] for id, entry in repo.tasks().items()}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_edits_and_additions_of_both_sides_are_kept(repo, operation):
    def work(note, title):
        repo.taskgraph("note", 1, note)
        repo.taskgraph("add-task", "--title", title, "--depends-on", 2)

    repo.on("side", lambda: work("From side", "Export as CSV"))
    repo.on("main", lambda: work("From main", "Draw the chart"))
    combine(repo, operation)
    assert {titles(repo)[id] for id in "34"} == {"Export as CSV", "Draw the chart"}
    assert repo.tasks()["1"]["details"].count("From ") == 2
    repo.taskgraph("validate")


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_clash_stops_git_and_leaves_valid_json(repo, operation):
    repo.on("side", "set-status 1 blocked")
    repo.on("main", "set-status 1 done")
    said = combine(repo, operation, code=1)
    assert all(word in said for word in ("pending", "blocked", "done", "taskgraph resolve"))
    (clash,) = repo.json("resolve")["clashes"]
    assert (clash["tag"], clash["id"], clash["field"]) == ("master", "1", "status")
    assert {clash["ours"], clash["theirs"]} == {"done", "blocked"}
    assert ("ours (upstream)" in said) == (operation == "rebase")
    repo.taskgraph("resolve", "--theirs")
    assert repo.statuses()["1"] == clash["theirs"]
    assert repo.git("ls-files", "--unmerged") == ""
    assert "mergeClashes" not in repo.git("show", f":{TASKS}")


def test_a_revert_undoes_only_its_own_commit(repo):
    repo.on("main", "set-status 1 done", "edit 1 --title 'Parse any input'")
    repo.git("revert", "--no-edit", "HEAD~")
    assert (repo.statuses()["1"], titles(repo)["1"]) == ("pending", "Parse any input")


def test_both_sides_added_the_file(repo):
    repo.on("main", (repo.path / TASKS).unlink)
    repo.git("branch", "-f", "side")
    repo.on("side", lambda: repo.write_tasks(task(1, title="Export as CSV"), task(2, 1)))
    repo.on("main", lambda: repo.write_tasks(task(1, title="Draw the chart")))
    repo.git("merge", "side")
    assert titles(repo) == {"1": "Draw the chart", "3": "Export as CSV", "2": "Task 2"}
    assert repo.tasks()["2"]["dependencies"] == [3]


def test_a_criss_cross_that_was_settled_both_ways_is_still_a_clash(repo):
    repo.on("side", "set-status 1 blocked")
    repo.on("main", "set-status 1 done")
    before = repo.git("rev-parse", "main")
    for branch, other in (("main", "side"), ("side", before)):
        repo.git("switch", "-q", branch)
        repo.git("merge", other, code=1)
        repo.taskgraph("resolve", "--ours")
        repo.commit()
    repo.git("merge", "main", code=1)
    (clash,) = repo.json("resolve")["clashes"]
    assert (clash["ours"], clash["theirs"]) == ("blocked", "done")


def adding(repo, title, by):
    if by == "taskgraph":
        return f"add-task --title '{title}'"
    return lambda: repo.edit_by_hand(lambda tasks: tasks.append(task(3, title=title)))


@pytest.mark.parametrize("by", ["taskgraph", "editor"])
@pytest.mark.parametrize("how", ["rebase", "second merge", "squash, then merge"])
def test_later_edits_follow_a_renumbered_task(repo, by, how):
    repo.on("side", adding(repo, "Export as CSV", by))
    repo.on("main", adding(repo, "Draw the chart", by))
    if how != "rebase":
        repo.git("merge", "side", *(["--squash"] if "squash" in how else []))
        repo.commit()
    repo.on("side", "set-status 3 done", "depend 1 3")
    if how == "rebase":
        repo.git("rebase", "main")
    else:
        repo.git("switch", "-q", "main")
        # After a squash the task has no base version, so the two statuses clash.
        repo.git("merge", "side", code=int("squash" in how))
        repo.taskgraph("resolve", "--theirs")
    assert [*titles(repo).items()][2:] == [("3", "Draw the chart"), ("4", "Export as CSV")]
    assert (repo.statuses()["3"], repo.statuses()["4"]) == ("pending", "done")
    assert repo.json("show", 1)["task"]["dependencies"] == ["4"]


@pytest.mark.parametrize("by", ["taskgraph", "editor"])
def test_a_rebase_follows_a_renumbered_task_through_retitlings(repo, by):
    repo.on("main", adding(repo, "Draw the chart", by))
    repo.on("side", adding(repo, "Export as CSV", by), "edit 3 --title Download", "note 3 Soon")
    repo.git("rebase", "main")
    assert [*titles(repo).values()][2:] == ["Draw the chart", "Download"]
    assert "Soon" in repo.tasks()["4"]["details"]
    assert not repo.tasks()["3"].get("details")


def test_a_rebase_follows_a_renumbered_subtask(repo):
    repo.on("main", "add-subtask 1 --title 'Read the header'")
    repo.on("side", "add-subtask 1 --title 'Skip blanks'", "set-status 1.1 review", "depend 2 1.1")
    repo.git("rebase", "main")
    subtasks = [(s["id"], s["title"], s["status"]) for s in repo.tasks()["1"]["subtasks"]]
    assert subtasks == [(1, "Read the header", "pending"), (2, "Skip blanks", "review")]
    assert repo.tasks()["2"]["dependencies"] == ["1.2"]


def test_a_report_scores_the_task_that_it_meant(repo):
    entry = '{"taskId": 3, "taskTitle": "Export as CSV", "complexityScore": 9}'
    report = ".taskgraph/reports/task-complexity-report.json"
    repo.write(report, f'{{"complexityAnalysis": [{entry}]}}')
    repo.on("side", "add-task --title 'Export as CSV'")
    repo.on("main", "add-task --title 'Draw the chart'")
    repo.git("merge", "side")
    assert [entry.get("complexity") for entry in repo.json("list")["tasks"]][2:] == [None, 9]


def test_the_driver_as_typed_by_hand(repo):
    repo.git("config", "merge.taskgraph.driver", "taskgraph merge-driver %O %A %B %P")
    repo.on("side", "add-task --title 'Export as CSV'")
    repo.on("main", "add-task --title 'Draw the chart'")
    repo.git("merge", "side")
    assert len(repo.tasks()) == 4


def test_without_the_executable_git_leaves_markers(repo, folder):
    repo.on("side", "set-status 1 blocked")
    repo.on("main", "set-status 1 done")
    driver = repo.git("config", "merge.taskgraph.driver").replace("taskgraph", "uninstalled")
    repo.git("-c", f"merge.taskgraph.driver={driver}", "merge", "side", code=1)
    assert all(word in repo.read(TASKS) for word in ("<<<<<<<", "blocked", "done"))


@pytest.mark.parametrize("committed", [False, True], ids=["in the merge", "markers committed"])
def test_resolve_rescues_a_text_merge_in_a_clone_without_the_driver(repo, folder, committed):
    repo.on("side", "add-task --title 'Export as CSV'")
    repo.on("main", "add-task --title 'Draw the chart'")
    repo.git("clone", "-q", ".", folder / "a clone")
    clone = Repo(folder / "a clone")
    clone.git("merge", "origin/side", code=1)
    if committed:
        clone.commit()
    assert "taskgraph resolve" in clone.taskgraph("list", code=1).stderr
    clone.taskgraph("resolve")
    assert [*titles(clone).values()][2:] == ["Draw the chart", "Export as CSV"]
    assert clone.git("ls-files", "--unmerged") == ""


def test_an_edit_to_a_task_that_we_renumbered_and_removed_is_a_clash(repo):
    repo.on("side", adding(repo, "Export as CSV", "editor"))
    repo.on("main", adding(repo, "Draw the chart", "editor"))
    repo.on("main", lambda: repo.git("merge", "side"), "remove-task 4")
    repo.on("side", "set-status 3 done")
    repo.on("main")
    repo.git("merge", "side", code=1)
    assert (titles(repo)["3"], repo.statuses()["3"]) == ("Draw the chart", "pending")


def test_committed_markers_are_merged_against_the_real_base(repo):
    repo.on("side", "set-status 2 done")
    repo.on("main", "remove-task 2")
    repo.write(".git/info/attributes", f"{TASKS} merge=text\n")
    repo.git("merge", "side", code=1)
    repo.commit()
    assert [clash["field"] for clash in repo.json("resolve")["clashes"]] == ["(removed)"]


@pytest.mark.parametrize("then", ["list", "note 1 Hello"])
def test_resolve_rescues_a_merge_whose_hand_typed_driver_was_not_found(repo, then):
    repo.on("side", "set-status 2 done")
    repo.on("main", "set-status 1 done")
    repo.git("-c", "merge.taskgraph.driver=no-such-program %O %A %B", "merge", "side", code=1)
    repo.taskgraph(*then.split())
    repo.taskgraph("resolve")
    assert repo.statuses() == {"1": "done", "2": "done"}

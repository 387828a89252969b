from support.repo import Repo


def test_history_follows_a_task_through_a_renumbering(repo):
    repo.on("side", "add-task --title 'Export as CSV'", lambda: repo.add_spend(3, 1.5))
    repo.on("main", "add-task --title 'Draw the chart'", "set-status 3 done")
    repo.git("merge", "side")
    repo.taskgraph("set-status", 4, "review")
    story = [
        (change["change"], *(field["field"] for field in change["fields"]))
        for entry in repo.json("history", 4)["history"]
        for change in entry["changes"]
    ]
    assert story == [("changed", "status"), ("changed", "id"), ("changed", "spend"), ("added",)]
    assert "$1.50" in repo.taskgraph("history", 4).stdout


def test_diff_shows_changes_task_by_task(repo):
    repo.on("side", "set-status 1 done", "remove-task 2", "add-task --title 'Export as CSV'")
    shown = repo.taskgraph("diff", "main", "side").stdout
    assert shown.split("\n") == [
        "~ 1  Parse the input",
        "    status: pending → done",
        "+ 3  Export as CSV",
        "- 2  Store the records",
        "",
    ]
    assert repo.taskgraph("diff", "main...").stdout == shown
    assert repo.json("diff")["changes"] == []
    assert "does not name a commit" in repo.taskgraph("diff", "nothing", code=1).stderr


def test_show_lists_the_commits_of_a_task(repo, agent):
    repo.configure(loop={"land": "merge"})
    repo.parallel()
    subjects = [commit["subject"] for commit in repo.json("show", 1)["commits"]]
    assert subjects.count("Work") == 1
    assert "Merge task 1: Parse the input" in subjects


def test_a_partial_clone_fetches_all_versions_at_once(repo, folder):
    repo.on("main", *(f"note 1 {number}" for number in range(5)))
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "-q", "--filter=blob:none", f"file://{repo.path}", folder / "partial")
    partial = Repo(folder / "partial")
    packs = partial.path / ".git/objects/pack"
    before = len([*packs.glob("*.pack")])
    assert partial.json("history", 1) == repo.json("history", 1)
    assert len([*packs.glob("*.pack")]) == before + 1
    assert partial.json("diff", "HEAD~5") == repo.json("diff", "HEAD~5")

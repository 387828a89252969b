"""One random history: three clones edit, and combine their work in every way that git has."""

import random
from collections import Counter

from support.repo import TASKS, Repo, tasks_text
from support.team import oracle
from support.team.editing import Editor

PEOPLE = ("one", "two", "three")
MOVES = "pull pull rebase rebase publish publish squash squash pick revert peer criss-cross"


class Team:
    def __init__(self, folder, seed):
        self.chance = random.Random(seed)
        self.editor = Editor(self.chance)
        self.seen = Counter()
        # Everyone uses our commands, nobody does, or it differs from person to person.
        styles = [(False, False, False), (True, True, True), (False, True, True)][seed % 3]
        self.by_hand = dict(zip(PEOPLE, styles, strict=True))
        self.server = Repo.create(folder / "server")
        self._start = self.server.git("rev-parse", "HEAD")
        text = tasks_text()
        for _ in range(3):
            text = self.editor.edit(text, "add", by_hand=styles[-1])
        self.server.write(TASKS, text)
        self.server.write(".gitattributes", f"{TASKS} merge=taskgraph\n")
        self.server.commit("Plan")
        self.server.git("switch", "-q", "--detach")
        self.clones = {name: self._clone(folder, name) for name in PEOPLE}

    def _clone(self, folder, name):
        self.server.git("clone", "-q", "--branch", "main", ".", folder / name)
        clone = Repo(folder / name)
        clone.taskgraph("init", "--merge-driver")
        clone.git("switch", "-qc", "work")
        return clone

    def live(self, rounds):
        for _ in range(rounds):
            name, peer = self.chance.sample(PEOPLE, 2)
            for _ in range(self.chance.randint(1, 3)):
                self._edit(name)
            move = self.chance.choice(MOVES.split())
            clone = self.clones[name]
            clone.git("fetch", "-q", "origin")
            getattr(self, f"_{move.replace('-', '_')}")(clone, self.clones[peer])
            self.seen[move] += 1
        for clone in self.clones.values():
            clone.git("fetch", "-q", "origin")
            self._publish(clone, None)

    def _edit(self, name):
        clone = self.clones[name]
        clone.write(TASKS, self.editor.edit(clone.read(TASKS), by_hand=self.by_hand[name]))
        clone.commit(f"Edit {self.chance.random()}")

    def _pull(self, clone, _):
        self._merge(clone, "origin/main")

    def _publish(self, clone, _):
        self._merge(clone, "origin/main")
        self._push(clone)

    def _squash(self, clone, _):
        """The branch goes on as it was."""
        clone.git("switch", "-qC", "main", "origin/main")
        self._merge(clone, "work", "--squash")
        self._push(clone)
        clone.git("switch", "-q", "work")

    def _peer(self, clone, peer):
        self._merge(clone, self._fetch(clone, peer))

    def _criss_cross(self, clone, peer):
        theirs, mine = self._fetch(clone, peer), self._fetch(peer, clone)
        self._merge(clone, theirs)
        peer.git("fetch", "-q", "origin")
        self._merge(peer, mine)

    def _pick(self, clone, peer):
        span = f"HEAD..{self._fetch(clone, peer)}"
        if commits := clone.git("rev-list", "--no-merges", "-3", "--topo-order", span).split():
            commit = self.chance.choice(commits)
            self._apply(clone, ["cherry-pick", "-n", commit], [f"{commit}^"], commit)

    def _revert(self, clone, _):
        commits = clone.git("rev-list", "--topo-order", "--grep=^Edit", "-4", "HEAD").split()
        commit = self.chance.choice(commits)
        self._apply(clone, ["revert", "-n", commit], [commit], f"{commit}^")

    def _rebase(self, clone, _):
        """With a failing command after each commit, so that every step can be judged."""
        once_had = self._keys_in(clone, "HEAD..origin/main")
        once_had -= self._keys_in(clone, clone.git("merge-base", "HEAD", "origin/main"))
        ours = clone.git("rev-parse", "origin/main")
        done = clone.path / ".git/rebase-merge/done"
        clone.git("rebase", "-q", "--exec", "false", "origin/main", code=None)
        while done.exists():
            steps = [line.split() for line in done.read_text().splitlines()]
            commit = [step[1] for step in steps if step[0] == "pick"][-1]
            if ours:
                # What a person kept at an earlier step is not asked about again.
                once_had -= set(self._facts(clone, ours))
                self._judge(clone, [f"{commit}^"], ours, commit, once_had)
                self._settle(clone)
            ours = None if steps[-1][0] == "pick" else clone.git("rev-parse", "HEAD")
            clone.git("rebase", "--continue", code=None)

    def _merge(self, clone, theirs, *options):
        bases = clone.git("merge-base", "--all", "HEAD", theirs).split()
        once_had = set()
        for tip, other in (("HEAD", theirs), (theirs, "HEAD")):
            once_had |= self._keys_in(clone, f"{other}..{tip}") - set(self._facts(clone, tip))
        # What their common past had, a side can only have brought back on purpose.
        once_had -= self._keys_in(clone, *bases)
        self.seen["several bases"] += len(bases) > 1
        self._apply(clone, ["merge", *options, theirs], bases, theirs, once_had)

    def _apply(self, clone, command, bases, theirs, once_had=()):
        ours = clone.git("rev-parse", "HEAD")
        is_stopped = clone.run("git", *command, code=None).returncode
        if is_stopped or clone.git("rev-parse", "HEAD") == ours:
            commit = (
                "git",
                "commit",
                "-q",
                "--allow-empty",
                "-m",
                f"Combine {self.chance.random()}",
            )
            if is_stopped or clone.run(*commit, code=None).returncode:
                clone.json("resolve")
                self._judge(clone, bases, ours, theirs, once_had)
                self._settle(clone)
                clone.run(*commit)
                return
        self._judge(clone, bases, ours, theirs, once_had)
        self._facts(clone, "HEAD")

    def _judge(self, clone, bases, ours, theirs, once_had):
        found = oracle.read(clone.read(TASKS), self.editor.key_of_title)
        olds = [self._facts(clone, base) for base in bases]
        mine, other = self._facts(clone, ours), self._facts(clone, theirs)
        oracle.check_merge(olds, mine, other, found, once_had)
        self.seen["merges"] += 1

    def _settle(self, clone):
        """As a person would who knows which task is which."""
        while "mergeClashes" in clone.read(TASKS):
            clash, *_ = clone.json("resolve")["clashes"]
            choice = self.chance.choice(["--ours", "--theirs"])
            rows = oracle.entries(clone.read(TASKS))
            key_at = {id: self.editor.key_of_title[entry["title"]] for id, entry, _ in rows}
            if clash["field"] == "spend":
                choice = "--spend=exact"
            elif clash["field"] == "(identity)":
                choice = "--same" if key_at[clash["id"]] == key_at[clash["twin"]] else "--both"
            elif (
                clash["field"] == "(removed)" and Counter(key_at.values())[key_at[clash["id"]]] > 1
            ):
                # It was not removed but rewritten, and is there under its new title.
                choice = "--ours" if clash["ours"] == "removed" else "--theirs"
            clone.taskgraph("resolve", clash["id"], "--field", clash["field"], choice)
            self.seen[f"clash in {clash['field']}"] += 1
        clone.git("add", TASKS)

    def _fetch(self, clone, peer):
        clone.git("fetch", "-q", peer.path, "work")
        return clone.git("rev-parse", "FETCH_HEAD")

    def _push(self, clone):
        oracle.check_published_ids(self._facts(clone, "origin/main"), self._facts(clone, "HEAD"))
        clone.git("push", "-q", "origin", "HEAD:main")

    def _facts(self, clone, commit):
        text = clone.git("show", f"{commit}:{TASKS}")
        return oracle.settled(oracle.read(text, self.editor.key_of_title))

    def _keys_in(self, clone, *revisions):
        commits = clone.git("rev-list", *revisions, f"^{self._start}").split()
        texts = clone.git("show", *(f"{commit}:{TASKS}" for commit in commits)) if commits else ""
        return {key for title, key in self.editor.key_of_title.items() if title in texts}

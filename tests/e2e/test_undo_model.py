"""A model check of undo. A box and the user take turns at random, or work at the same time, and the
test notes who changed each file, ref, stash and entry of the index. See docs/dev/testing.md."""

import json
import os
import random
import signal
import time
from itertools import groupby

import pytest

from test_undo import git_state, tree, undo
from test_undo_git import KINDS, make_kind
from world import wait_for
from world.live import LiveBox

SEEDS = range(int(os.environ.get("HAKO_TEST_UNDO_SEEDS", 6)))
FOLDERS = ["", "src/", "data/"]
NAMES = ["a", "b", "c.db"]
ON_FILES = [
    "mkdir -p ./{d}; echo {n} > {p}", "echo {n} >> {p}", "sed -i s/^/{n}/ {p}", "rm {p}",
    "mv {p} {q}", "cp -p {p} {q}", "chmod +x {p}", "rm -r {f}", "mv -T {f} {g}",
    "(yes {n} | head -c 300k) > {p}",
]
ON_THE_SIDE = [
    "git gc -q", "git gc -q --prune=now", "git pack-refs --all", "git repack -adq", "git status",
    "git tag {who}{n}", "git branch {who}{n}", "git update-index --split-index",
]
ON_GIT = [
    "git add -A", "git add {p}", "git rm -q --cached {p}", "git commit -qam {n}",
    "git add -A; git commit -qm {n}", "git checkout -qb {who}{n}", "git checkout -q main",
    "git checkout -q old", "git branch -qD old", "git stash -qm {n}", "git stash -qum {n}",
    "git stash pop -q", "git stash drop -q", "git reset -q --hard HEAD~", "git reset -q",
    "git clean -fdxq", "git merge -q old",
]
BOX_ONLY = ["git worktree add -q -b {who}{n} trees/{n}"]
USER_ONLY = ["git -C ../linked commit -q --allow-empty -m {n}"]
STASHED = "git diff-tree -r --name-only {0}^ {0} && (git ls-tree -r --name-only {0}^3 || true)"


def is_in_git(key):
    return key.startswith(("ref ", "stash ", "index "))


class Trial:
    def __init__(self, user, seed):
        self.user, self.chance = user, random.Random(seed)
        self.history = {}  # by key: who changed it, from what, to what
        self.state = {}
        self.log = []

    def script(self, who, choices):
        chance = self.chance
        folder = chance.choice(FOLDERS)
        line = chance.choice(choices).format(
            who=who, n=chance.randrange(10 ** 6), d=folder, p=folder + chance.choice(NAMES),
            q=chance.choice(FOLDERS) + chance.choice(NAMES), f=chance.choice(FOLDERS[1:])[:-1],
            g=chance.choice(FOLDERS[1:])[:-1])
        self.log.append(f"{who}: {line}")
        return f"({line}) >/dev/null 2>&1; true"

    def look(self):
        return {**tree(self.user.project, skip=[".git"]), **git_state(self.user)}

    def note(self, who):
        """A tag that is named after the user is theirs, also when both have worked at once."""
        now = self.look()
        for key in now.keys() | self.state.keys():
            if now.get(key) != self.state.get(key):
                author = who or ("user" if "tags/user" in key else "box")
                self.history.setdefault(key, []).append((author, self.state.get(key), now.get(key)))
        self.state = now

    def as_user(self, choices):
        self.user.sh(self.script("user", choices)).ok()
        self.note("user")

    def only_copies(self, unrestored):
        """The box's stashes and files that have what one of these files had."""
        earlier = [old[1] for path in unrestored for _, old, _ in self.history.get(path, [])
                   if old and old[1]]
        return {key for key, value in self.state.items() if key in self.history and (
            unrestored & set(self.user.sh(STASHED.format(key[6:])).ok().splitlines())
            if key.startswith("stash ") else not is_in_git(key) and value[1] in earlier)}

    def expected(self, joined, kept):
        """Each goes back through the box's changes, for as long as each ends with what it is. The
        user may go back to what was between two of them, so those may count as one or as two."""
        values = dict(self.state)
        for key, changes in self.history.items():
            if key in kept:
                continue
            value = values.pop(key, None)
            turns = [list(turn) for who, turn in groupby(changes, lambda change: change[0])
                     if who == "box"]
            for _, old, new in reversed([("box", turn[0][1], turn[-1][2]) for turn in turns]
                                        if joined else sum(turns, [])):
                if value not in (old, new):
                    break
                value = old
            if value is not None:
                values[key] = value
        for key in sorted(key for key in values if key and not is_in_git(key)):
            folder = os.path.dirname(key)
            if folder not in values and values[key] != self.state.get(key):
                del values[key]
            elif folder not in values:
                values[folder] = self.state[folder]
        return values


def kill_run(trial, box):
    box.process.stdin.write(trial.script("box", ON_FILES + ON_GIT).encode() + b"\n")
    box.process.stdin.flush()
    time.sleep(trial.chance.random() / 50)
    box.process.kill()
    box.process.finish()
    wait_for(lambda: not trial.user.world.find("hako-init"))
    time.sleep(0.2)  # what is written to an open file before then counts as the run's


def kill_undo(trial):
    call = trial.chance.choice(["?renameat,renameat2", "unlinkat", "write", "clone,clone3",
                                "linkat", "?waitid,wait4", "utimensat"])
    result = trial.user.run(
        "strace", "-o", "/dev/null", "-e",
        f"inject={call}:signal=KILL:when={trial.chance.randint(1, 60)}",
        "hako", "undo", "--yes", "run", env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert result.status in (0, -signal.SIGKILL), result.err  # either: it is a race


def objects(user):
    return set(user.sh("git cat-file --batch-all-objects --batch-check").ok().splitlines())


@pytest.mark.brokered_only
@pytest.mark.parametrize("seed", SEEDS)
def test_undo_takes_back_what_the_box_did_and_nothing_else(request, seed):
    kind = KINDS[seed % 3]
    user = make_kind(request.getfixturevalue("current_git" if kind == "reftable" else "user"), kind)
    trial = Trial(user, seed)
    chance = trial.chance
    shares_git = seed // 3 % 2  # else the user leaves HEAD and the index alone
    user.sh("printf 'data\\n*.db\\ntrees\\n' > .gitignore; mkdir src data;"
            " for f in a b c.db; do echo $f | tee $f src/$f data/$f; done; git add .;"
            " git commit -qm files; git worktree add -q ../linked; git branch old;"
            " for n in 1 2 3; do echo $n >> b; git commit -qam $n; done;"
            " echo kept >> a; git stash -qm kept; echo dirty >> src/a").ok()
    users = ON_FILES + ON_THE_SIDE + USER_ONLY + ON_GIT * shares_git
    trial.state = trial.look()

    box = LiveBox(user, "--checkpoint", "--name", "run")
    for _ in range(24):
        turn = chance.random()
        if turn < 0.3:
            trial.as_user(users)
        elif turn < 0.4:
            beside = user.start("sh", "-c", trial.script(
                "user", ["for i in 1 2 3 4 5; do git tag user{n}$i; done"]))
            box.ok(trial.script("box", ON_FILES + ON_GIT + ["git pack-refs --all"]))
            beside.finish().ok()
            trial.note(None)
        else:
            box.ok(trial.script("box", ON_FILES * 2 + ON_THE_SIDE + ON_GIT + BOX_ONLY))
            trial.note("box")
    if chance.random() < 0.3:
        kill_run(trial, box)
    else:
        box.process.finish().ok()
    trial.note("box")
    for _ in range(chance.randrange(4)):
        trial.as_user(users)

    print("\n".join(trial.log))
    steps = json.loads(user.hako("undo", "--dry-run", "--json", "run").ok())["steps"]
    print(*(step for step in steps if "/objects/" not in step["path"]), sep="\n")
    excused = {step["path"] for step in steps if step["why"]}
    copies = trial.only_copies(excused)
    kept = {key for key in copies
            if (".git/refs/stash" if key.startswith("stash ") else key) in excused}
    had = objects(user)
    # git's own `repack -ad` can leave a commit-graph that names a commit which it has dropped.
    graph = user.sh("git commit-graph verify 2>/dev/null && echo true || echo false").ok().strip()
    for _ in range(chance.randrange(3)):
        kill_undo(trial)
    undo(user, "run")
    user.sh(f"git -c core.commitGraph={graph} fsck --strict && git status"
            " && git -C ../linked status").ok()
    assert had <= objects(user)

    # In a repository that both use, undo may leave more than the model, but it has to say so.
    left = {step["path"] for step in steps if step["why"] and "pruned" not in step["why"]
            and step["path"].startswith((".git/refs", ".git/HEAD", ".git/index"))}
    assert shares_git or left <= {".git/refs/stash" for key in kept if key.startswith("stash ")}
    models = [trial.expected(joined, keys) for joined in (True, False) for keys in (kept, ())]
    found = trial.look()
    for key in set(found).union(*models):
        kind, _, name = key.partition(" ")
        path = ".git/" + {"ref": name, "stash": "refs/stash", "index": "index"}.get(kind, "")
        assert found.get(key) in [model.get(key) for model in models] or (
            is_in_git(key) and path in excused and found.get(key) == trial.state.get(key)), key

"""Any number of drafts run side by side, each on the workspace as it was when the draft began."""

import fcntl
import json
import re
import signal
from pathlib import Path

import pytest

from test_review import LINES, changed, dev, text, tree
from test_terminal import Terminal
from world import wait_for
from world.live import LiveBox

__all__ = ["dev"]

STATE = "~/.local/state/hako"
PICTURE = ("find . -name .git -prune -o -printf '%p %y %m %l\\n' | sort; cat README lines;"
           "git status --short; git log --all --format=%H; git stash list")


def draft(user, name, script, *flags, **options):
    return user.box(script, "--draft", name, *flags, **options).ok()


def bases(user):
    return sorted(user.path(STATE).glob("workspaces/*/bases/*/tree"))


def many(user, folder, count):
    user.sh(f"mkdir -p {folder}; cd {folder}; for n in $(seq {count}); do echo $n > $n; done").ok()


def test_drafts_are_apart_and_land_in_turn(dev):
    dev.write("build/ignored", "kept\n")
    dev.write("README", "uncommitted\n")
    boxes = {name: LiveBox(dev, "--draft", name) for name in ("a", "b")}
    for line, (name, box) in zip((2, 19), boxes.items()):
        assert box.ok("cat README build/ignored") == "uncommitted\nkept\n"
        box.ok(f"sed -i s/^{line}$/{name}/ lines; echo {name} > {name}; git branch of-{name}")
    assert boxes["b"].ok("ls a 2>/dev/null; git branch --list 'of-*'") == "  of-b\n"
    for words in ["--draft", "a", "true"], ["apply", "a"]:
        assert "hako wait a" in dev.hako(*words).refused()
    assert "hako apply a or" in boxes["a"].end().err and boxes["b"].end().status == 0
    assert changed(dev, "a") == ["a", "lines"] and changed(dev, "b") == ["b", "lines"]
    assert "drafts (a, b)" in dev.hako("apply").err and text(dev, "lines") == LINES
    dev.hako("apply", "a").ok()
    dev.hako("apply", "b", cwd="~/").ok()
    assert text(dev, "lines") == LINES.replace("\n2\n", "\na\n").replace("19", "b")
    assert dev.sh("git branch --list 'of-*'").ok() == "  of-a\n  of-b\n" and not bases(dev)


@pytest.mark.parametrize("flags", [["--draft", "a"], ["--review"]])
def test_what_the_user_does_later_does_not_show(dev, flags):
    dev.sh("echo s >> lines; git stash -q; ln -s README link").ok()
    before = dev.sh(PICTURE).ok()
    box = LiveBox(dev, *flags)
    dev.sh("""set -e; echo later >> README; echo x > new; mkdir folder; rm -r src link
        chmod +x lines; git stash clear; git add -A; git commit -q --amend -m Other
        git reflog expire --expire=now --all; git gc -q --prune=now""").ok()
    assert box.ok(PICTURE) == before
    box.ok("git fsck --no-dangling; git switch -qc work; echo w > w; git add w; git commit -qm W")
    box.end().ok()
    assert dev.box("git log --format=%s -2; cat README", *flags).ok() == "W\nFiles\na project\n"
    dev.hako("apply", *flags[1:]).ok()
    assert dev.sh("git fsck --no-dangling && git log --format=%s -2 work").ok() == "W\nFiles\n"
    assert text(dev, "README") == "a project\nlater\n"


def start_while(user, script, meanwhile, times):
    """hako stops whenever it has listed the workspace, and has yet to copy it."""
    many(user, "many", 200)
    draft(user, "first", "true")
    user.sh(meanwhile).ok()
    run = user.start("strace", "-D", "-P", bases(user)[0].parent.parent / "lock", "--trace=flock",
                     "--inject=flock:signal=STOP", "hako", "--draft", "a", "sh", "-c", script,
                     env={"ASAN_OPTIONS": "detect_leaks=0"})
    said = ""
    for line in run.stderr:
        said += line.decode()
        if b"stopped by SIGSTOP" in line:
            if said.count("stopped by SIGSTOP") <= times:
                user.sh(meanwhile).ok()
            run.send_signal(signal.SIGCONT)
    return run.finish(), said


@pytest.mark.parametrize("times, status", [(4, 0), (6, 125)])
def test_no_draft_begins_without_the_objects_that_git_packs_meanwhile(user, times, status):
    result, said = start_while(user, "git fsck", "git commit -q --allow-empty -m More;"
                               "git repack -adq", times)
    assert result.status == status and ("keeps packing" in said) == bool(status)


def test_a_file_that_goes_while_a_draft_begins_leaves_no_name(user):
    result, _ = start_while(user, "ls out", "mkdir -p out; rm -f out/*; mktemp -p out", 3)
    assert result.ok() == ""


def test_a_further_draft_shares_the_base_and_has_the_newer_work(user):
    many(user, "many", 80)
    user.sh("""mkdir -p gone/deep to-file; touch gone/deep/x to-file/x to-folder lines
        ln -s a link; git add -A; git commit -qm More""").ok()
    first = draft(user, "a", PICTURE)
    user.sh("""set -e; rm -r gone to-file to-folder many/7; echo x > to-file; mkdir to-folder
        touch to-folder/x many.b many-a; ln -sf b link; chmod 700 many
        cp -p README old; echo A project > README; touch -r old README""").ok()
    assert draft(user, "b", PICTURE) == user.sh(PICTURE).ok() != first
    assert len(bases(user)) == 1 and draft(user, "a", PICTURE) == first
    user.sh("for f in many/*; do echo more >> $f; done").ok()
    assert draft(user, "c", "cat many/1") == "1\nmore\n" and len(bases(user)) == 2
    draft(user, "b", "rm -r many to-folder")
    assert len(changed(user, "b")) == 80 and "many/7" not in changed(user, "b")


def test_git_in_a_draft_reads_no_unchanged_file(dev):
    dev.sh("touch -d yesterday README lines src/deep/code .gitignore; git status").ok()
    dev.sh("echo A project > README; touch -r lines README").ok()
    assert draft(dev, "a", "git diff-files --name-only; git fsck --no-dangling") == "README\n"


def test_dependencies_are_linked_and_an_ignored_database_is_copied(user):
    many(user, "node_modules/x", 70)
    user.write(".gitignore", "node_modules\n*.db\n")
    user.write("dev.db", "old\n")
    box = LiveBox(user, "--draft", "a")
    assert user.path("node_modules/x/1").stat().st_nlink == 2
    box.ok("echo box >> node_modules/x/1; echo box >> node_modules/x/2")
    user.sh("echo host >> dev.db; echo host >> node_modules/x/2").ok()
    assert box.ok("cat dev.db") == "old\n" and text(user, "node_modules/x/1") == "1\n"
    box.end().ok()
    assert json.loads(user.hako("apply", "a", "--json").out)["conflicts"] == ["node_modules/x/2"]
    assert [text(user, f"node_modules/x/{n}") for n in (1, 2)] == ["1\nbox\n", "2\nhost\n"]


def test_a_linked_file_that_is_written_with_an_old_time_is_a_conflict(user):
    many(user, "node_modules/x", 70)
    user.write(".gitignore", "node_modules\n")
    draft(user, "first", "true")
    user.sh("echo host > ~/old; touch -d yesterday ~/old; cp -p ~/old node_modules/x/3").ok()
    draft(user, "a", "cd node_modules/x; echo box | tee -a 1 3 4; rm 2")
    user.sh("cp -p ~/old node_modules/x/1; cp -p ~/old node_modules/x/2").ok()
    many(user, "more", 70)
    draft(user, "links-them-again", "true")
    assert len(bases(user)) == 2
    report = json.loads(user.hako("apply", "a", "--json").out)
    assert report["conflicts"] == ["node_modules/x/1", "node_modules/x/2"]
    assert [text(user, f"node_modules/x/{n}") for n in (1, 2, 3, 4)] == [
        "host\n", "host\n", "host\nbox\n", "4\nbox\n"]


IN_PLACE = "cd node_modules/x; echo host | tee -a 1 2; printf H | dd of=3 conv=notrunc status=none"


def draft_of_linked_files(user):
    many(user, "node_modules/x", 70)
    user.write(".gitignore", "node_modules\n")
    draft(user, "a", "echo x > .envrc; cd node_modules/x; echo box | tee 1 3 4; rm 2")


def linked_files(user):
    return [text(user, f"node_modules/x/{n}") for n in (1, 2, 3, 4)]


def test_a_linked_file_that_is_written_while_apply_asks_is_a_conflict(world, user):
    draft_of_linked_files(user)
    asking = Terminal(user, "hako", "apply", "a")
    world.defer(asking.close)
    asking.expect("Apply them too?")
    user.sh(f"ln node_modules/x/4 ~/link; {IN_PLACE}").ok()
    asking.type("y\n")
    assert asking.finish() == 1
    assert linked_files(user) == ["1\nhost\n", "2\nhost\n", "H\n", "box\n"]


def test_a_linked_file_that_is_written_during_a_refresh_is_a_conflict(user):
    draft_of_linked_files(user)
    with open(bases(user)[0].parents[1] / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        refreshing = user.start("hako", "--draft", "a", "--refresh", "true")
        wait_for(lambda: re.search(rf"-> FLOCK .* {refreshing.pid} ",
                                   Path("/proc/locks").read_text()))
        user.sh(IN_PLACE).ok()
    said = refreshing.finish().err
    assert "its removal of node_modules/x/2" in said and "its own node_modules/x/3" in said
    assert "can merge" not in said
    assert user.hako("apply", "a", "--yes").status == 1
    assert linked_files(user) == ["1\nhost\n", "2\nhost\n", "H\n", "box\n"]


@pytest.mark.parametrize("setup", ["true", "echo node_modules > .gitignore; git add -f ."])
def test_dependencies_that_git_does_not_ignore_are_frozen(user, setup):
    many(user, "node_modules/x", 70)
    user.sh(setup).ok()
    draft(user, "a", "true")
    user.sh("echo host >> node_modules/x/1").ok()
    assert draft(user, "a", "cat node_modules/x/1") == "1\n"


def test_a_secret_is_in_no_base_until_it_is_unmasked(dev):
    dev.write("tls.pem", "-----BEGIN PRIVATE KEY----- dummy-secret\n")
    dev.write("private/notes", "dummy-secret\n")
    draft(dev, "a", "true", "--deny-path", "private/")
    assert dev.sh(f"grep -rs dummy-secret {STATE}").out == ""
    assert draft(dev, "a", "cat tls.pem private/notes") == "dummy-secret\n"
    assert "PRIVATE" in draft(dev, "a", "cat tls.pem", "--unmask", "tls.pem")
    assert changed(dev, "a") == []
    draft(dev, "a", "echo more >> private/notes")
    dev.hako("apply", "a").ok()
    assert text(dev, "private/notes") == "dummy-secret\nmore\n"


@pytest.mark.parametrize("first", [[], ["--unmask", ".env"]])
def test_a_secret_that_was_unmasked_once_is_masked_again(dev, first):
    dev.write(".env", "TOKEN=dummy-secret\n")
    draft(dev, "a", "true", *first)
    assert "dummy-secret" in draft(dev, "a", "cat .env", "--unmask", ".env")
    dev.path(".env").unlink()
    assert "dummy-secret" not in draft(dev, "a", "cat .env")


def test_a_tracked_key_stays_readable_after_the_user_removes_it(user):
    user.write("test.key", "-----BEGIN PRIVATE KEY-----\n")
    user.write("notes", "private\n")
    user.sh("git add . && git commit -qm Key").ok()
    draft(user, "a", "true")
    user.sh("rm test.key notes").ok()
    assert "PRIVATE" in draft(user, "a", "cat test.key")
    assert draft(user, "a", "cat notes", "--mask", "notes") == ""
    assert draft(user, "a", "cat notes") == "private\n"


def test_an_applied_path_can_be_changed_back(dev):
    draft(dev, "a", "echo x > new; echo x > other; rm -r src")
    dev.hako("apply", "a", "--", "new").ok()
    dev.hako("discard", "a", "--", "src/deep/code").ok()
    assert draft(dev, "a", "rm new; cat src/deep/code") == "code\n"
    assert changed(dev, "a") == ["new", "other"]
    dev.hako("apply", "a").ok()
    assert not dev.path("new").exists()


def test_ps_lists_the_drafts_that_wait_and_gc_drops_only_empty_ones(user):
    draft(user, "work", "echo x > new; git branch b")
    draft(user, "empty", "true")
    killed = LiveBox(user, "--draft", "killed")
    killed.ok("echo x > a; echo x > b")
    assert "DRAFT" in user.hako("ps").ok()
    killed.kill()
    listed = user.hako("ps").ok()
    assert "1 changed path and 1 git ref" in listed and "2 changed paths" in listed
    assert "empty" not in listed and "empty" in user.hako("ps", "--all").ok()
    assert {run["draft"]: run["changes"]["paths"]
            for run in json.loads(user.hako("ps", "--json").ok())} == {"work": 1, "killed": 2}
    report = json.loads(user.hako("gc", "--all", "--yes", "--json").ok())
    assert (report["removed"]["drafts"], report["kept"]["drafts"]) == (1, 2)
    assert "echo x > new" in user.hako("log", "work").ok() and changed(user, "work") == ["new"]


def test_a_draft_is_discarded_alone(user):
    user.box("echo x > .envrc").ok()
    user.box("echo x > unnamed", "--review").ok()
    draft(user, "a", "echo x > new")
    assert "the draft a" in user.hako("discard", "a", "--yes").ok()
    assert changed(user) == [".envrc", "unnamed"] and changed(user, "a") == []


def test_two_workspaces_can_use_one_name(user):
    user.sh("mkdir ~/second").ok()
    draft(user, "a", "echo x > first")
    draft(user, "a", "echo x > second", cwd="~/second")
    assert changed(user, "a") == ["first"] and "first" in user.hako("log", "a").ok()
    assert "2 workspaces" in user.hako("apply", "a", cwd="~/").refused()


def test_a_draft_of_another_workspace_is_named_as_that(user):
    user.sh("mkdir ~/second").ok()
    draft(user, "a", "echo x > new", cwd="~/second")
    assert "belongs to ~/second" in user.hako("diff", "a").err
    assert user.hako("diff", "a", cwd="~/second").err == ""


@pytest.mark.parametrize("flags", [["--draft", "a"], ["--review", "--name", "a"]])
def test_a_draft_whose_workspace_is_gone_waits_and_can_be_discarded(user, flags):
    user.sh("git worktree add -q -b side ~/side").ok()
    user.box("echo x > new", *flags, cwd="~/side").ok()
    user.sh("mv ~/side ~/moved; hako gc").ok()
    for words in ["diff", "a"], ["apply", "a"], ["discard", "a", "--", "new"]:
        assert "put it back" in user.hako(*words).refused()
    assert user.sh("mv ~/moved ~/side; hako diff a --name-only; rm -r ~/side").ok() == "new\n"
    assert "Discarded" in user.hako("discard", "a", "--yes").ok()
    assert "DRAFT" not in user.hako("ps", "--all").ok() and not bases(user)


def test_commits_wait_while_the_users_repository_is_away(user):
    draft(user, "a", "echo x > new; git add new; git commit -qm New")
    user.sh("mv .git ~/away").ok()
    assert changed(user, "a") == ["new"]
    for words in ["apply", "a"], ["--draft", "a", "--refresh", "true"]:
        assert "no git repository any more" in user.hako(*words).refused()
    assert "hako apply a -- ." in user.hako("apply", "a").refused()
    user.hako("apply", "a", "--", ".").ok()
    assert text(user, "new") == "x\n" and not user.path(".git").exists()
    user.sh("hako gc; mv ~/away .git; hako apply a").ok()
    assert user.sh("git status --short; git log -1 --format=%s").ok() == "New\n"


def test_a_worktree_has_drafts_too(user):
    user.sh("git worktree add -q -b side ~/side").ok()
    draft(user, "a", "echo x > new; git add new; git commit -qm New", cwd="~/side")
    user.sh("git gc -q --prune=now").ok()
    assert draft(user, "a", "git status --short; git log -1 --format=%s", cwd="~/side") == "New\n"
    user.hako("apply", "a").ok()
    assert user.sh("git status --short; git log -1 --format=%s", cwd="~/side").ok() == "New\n"


def test_a_submodules_refreshed_index_is_no_change(user):
    user.sh("git clone -q . ~/lib; git -c protocol.file.allow=always submodule -q add ~/lib lib;"
            "git commit -qm Lib").ok()
    draft(user, "a", "git status; git -C lib status")
    assert changed(user, "a") == []


@pytest.mark.parametrize("flags, cause", [
    (["--draft", "../x"], "is no name"), (["--draft", "a", "--direct"], "contradict"),
    (["--read-only", "--draft", "a"], "contradict"),
    (["--draft", "a", "--no-workspace"], "needs a workspace")])
def test_a_draft_that_cannot_be_is_refused(user, flags, cause):
    assert cause in user.box("touch new", *flags).refused() and not user.path("new").exists()


def test_a_base_that_does_not_fit_leaves_nothing(world, user):
    world.mount("none", user.mkdir("~/.local/state"), "tmpfs", options="size=2m,mode=777")
    user.write("data/large", b"x" * 3_000_000)
    before = tree(user.project, skip=())
    assert "--ro FOLDER" in user.box("true", "--draft", "a").refused() and not bases(user)
    assert draft(user, "a", "wc -c < data/large", "--ro", "data") == "3000000\n"
    assert tree(user.project, skip=()) == before

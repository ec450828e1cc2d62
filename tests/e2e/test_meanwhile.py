"""Nobody's work is lost when the user works beside a run, an apply or an undo."""

import pytest

from test_drafts import draft
from test_review import text
from test_terminal import Terminal
from test_undo import run, undo
from test_undo_git import git
from world import wait_for
from world.live import LiveBox


@pytest.mark.parametrize("path", [".envrc", ".vscode/settings.json"])
def test_a_held_change_outlives_the_users_save_by_rename(user, path):
    user.write(path, "1\n2\n3\n4\n5\n")
    box = LiveBox(user)
    box.ok(f"echo first >> {path}")
    user.sh(f"sed -i s/1/mine/ {path}").ok()
    box.ok(f"sed -i s/3/second/ {path}")
    box.end().ok()
    user.hako("apply", "--yes").ok()
    assert text(user, path) == "mine\n2\nsecond\n4\n5\nfirst\n"


@pytest.mark.parametrize("path", [".envrc", ".vscode/tasks.json"])
def test_a_held_file_outlives_the_users_git_clean(user, path):
    box = LiveBox(user)
    box.ok(f"mkdir -p .vscode; echo one > {path}")
    user.sh("git clean -qfd").ok()
    box.ok(f"mkdir -p .vscode; echo two >> {path}")
    box.end().ok()
    user.hako("apply", "--yes").ok()
    assert text(user, path) == "one\ntwo\n"


@pytest.mark.parametrize("later, stashes", [("README", 1), ("untracked", 1), ("other", 0)])
def test_undo_keeps_a_stash_that_has_the_only_copy(user, later, stashes):
    user.sh("touch other; git add other; git commit -qm x; echo work | tee README untracked").ok()
    run(user, "git stash -qu; echo box >> other")
    user.sh(f"echo later >> {later}").ok()
    undo(user)
    assert len(git(user, "stash list").splitlines()) == stashes
    shown = user.sh("git stash show -up" if stashes else "cat README untracked").ok()
    assert shown.count("work\n") == 2


@pytest.mark.parametrize("later, home", [("echo new > notes", "old/notes"), ("true", "notes")])
def test_undo_keeps_a_moved_file_whose_place_is_taken(user, later, home):
    user.write("notes", "work\n")
    run(user, "mkdir old; mv notes old; echo box > made")
    user.sh(later).ok()
    undo(user)
    assert user.sh("grep -rl work notes old; true").ok() == f"{home}\n"
    assert not user.path("made").exists()


def test_undo_stages_nothing_once_the_user_has_gone_back_and_committed(user):
    run(user, "git switch -qc fix; echo n > n; git add n; git commit -qm n")
    user.sh("git switch -q main; git merge -q fix; git commit -q --allow-empty -m Mine").ok()
    undo(user)
    assert git(user, "diff --cached --name-only") == "" and git(user, "show HEAD:n") == "n"


@pytest.mark.parametrize("meanwhile", [
    "git switch -q feat; touch mine; git add mine; git commit -qm mine; git switch -q main",
    "git worktree add -q ../other feat"])
def test_apply_stops_if_the_drafts_branch_is_used_while_it_asks(world, user, meanwhile):
    user.sh("git branch feat").ok()
    draft(user, "a", "git switch -q feat; echo x > .envrc")
    asking = Terminal(user, "hako", "apply", "a")
    world.defer(asking.close)
    asking.expect("Apply them too?")
    user.sh(meanwhile).ok()
    asking.type("y\n")
    asking.expect("run hako apply again")
    assert asking.finish() == 125
    user.hako("apply", "a", "--yes").ok()
    assert git(user, "status -sb") == "## main\n?? .envrc"


@pytest.mark.parametrize("target, box, host, mend", [
    (".envrc", "true", "true", "true"), (".envrc", "mkdir a; touch a/z", "true", "true"),
    ("b", "true", "echo other > b", "rm b"), ("x/a", "true", "echo other > x", "rm x"),
    ("old", "true", "echo more >> old", "echo old > old")])
def test_apply_does_no_half_of_a_move(user, target, box, host, mend):
    user.sh("echo work > a; echo old > old").ok()
    draft(user, "d", f"mkdir -p $(dirname {target}); mv a {target}; rm README; {box}")
    user.sh(host).ok()
    result = user.hako("apply", "d")
    assert result.status == 1 and f"a stays, since {target} is to get its content" in result.out
    assert text(user, "a") == "work\n" and not user.path("README").exists()
    user.sh(mend).ok()
    user.hako("apply", "d", "--yes").ok()
    assert text(user, target) == "work\n" and not user.path("a").is_file()


def test_a_box_with_a_held_git_setting_sees_the_users_later_ones(user):
    user.box("git config core.hooksPath .husky").ok()
    box = LiveBox(user)
    box.ok("git status")
    git(user, "remote add origin https://example.com/a")
    assert box.ok("git remote; git config core.hooksPath") == "origin\n.husky\n"
    box.end().ok()
    user.hako("apply", "--yes").ok()
    assert git(user, "remote") == "origin" and git(user, "config core.hooksPath") == ".husky"


KEY = "API_KEY=decoy-0123456789"
PEEK = "cat .env; (echo A=1 >> .env); cat .env; true"


def hold_a_copy_of_the_key(user):
    user.box("echo OPENAI_BASE_URL=http://x >> .env", "--unmask", ".env").ok()
    assert KEY in user.hako("diff").ok()


@pytest.mark.parametrize("then", ["git stash -q", "rm .env"])
def test_a_held_copy_of_a_key_is_not_shown_once_the_host_has_none(user, then):
    user.sh(f"echo PORT=1 > .env; git add -f .env; git commit -qm e; echo {KEY} >> .env").ok()
    hold_a_copy_of_the_key(user)
    user.sh(then).ok()
    result = user.box(PEEK)
    assert KEY not in result.ok() and "needs hako apply or hako discard" in result.err
    assert KEY in user.box("cat .env", "--unmask", ".env").ok()
    user.hako("discard", "--yes").ok()
    assert user.box(PEEK).ok().endswith("A=1\n")


@pytest.mark.parametrize("save", [f"echo {KEY} > t; mv t .env", f"echo {KEY} > .env"])
@pytest.mark.parametrize("then", ["true", "rm .env"])
def test_nor_to_a_box_that_had_a_file_of_that_name(user, save, then):
    box = LiveBox(user)
    box.ok("echo PORT=1 >> .env; cat .env")
    wait_for(lambda: text(user, ".env") == "PORT=1\n")
    user.sh(save).ok()
    hold_a_copy_of_the_key(user)
    user.sh(then).ok()
    assert KEY not in box.ok(PEEK)
    box.end()
    assert KEY in user.hako("diff").ok()

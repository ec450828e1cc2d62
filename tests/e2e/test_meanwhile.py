"""Nobody's work is lost when the user works beside a run, an apply or an undo."""

import pytest

from test_drafts import draft
from test_review import text
from test_terminal import Terminal
from test_undo import run, undo
from test_undo_git import git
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


@pytest.mark.parametrize("target, host", [(".envrc", "true"), ("b", "echo other > b")])
def test_apply_does_no_half_of_a_move(user, target, host):
    user.write("a", "work\n")
    draft(user, "d", f"mv a {target}; rm README")
    user.sh(host).ok()
    result = user.hako("apply", "d")
    assert result.status == 1 and f"a stays until its move to {target}" in result.out
    assert text(user, "a") == "work\n" and not user.path("README").exists()
    user.sh("rm -f b").ok()
    user.hako("apply", "d", "--yes").ok()
    assert text(user, target) == "work\n" and not user.path("a").exists()

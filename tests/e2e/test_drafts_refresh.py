"""--refresh brings the user's newer work into a draft, and loses neither side's."""

import json
import signal

import pytest

from test_drafts import bases, draft
from test_review import LINES, changed, dev, text

__all__ = ["dev"]

BOTH = LINES.replace("\n2\n", "\nbox\n").replace("19", "host")
HISTORY = "git fsck --no-dangling 2>&1; git log --format=%s; git status --short"


def refresh(user, script="true"):
    return user.box(script, "--draft", "a", "--refresh")


def test_files_of_both_sides_are_there(dev):
    draft(dev, "a", "sed -i s/^2$/box/ lines; echo box > new; rm -r src; chmod +x README")
    dev.sh("sed -i s/^19$/host/ lines; echo host > mine; echo host > src/deep/added").ok()
    assert refresh(dev, "cat lines new mine; find src -type f").ok() == (
        BOTH + "box\nhost\nsrc/deep/added\n")
    assert changed(dev, "a") == ["README", "lines", "new", "src/deep/code"]
    assert "+host" not in dev.hako("diff", "a").ok() and len(bases(dev)) == 1
    dev.hako("apply", "a").ok()
    assert text(dev, "lines") == BOTH and text(dev, "src/deep/added") == "host\n"


@pytest.mark.parametrize("switch", ["true", "git switch -qc work", "git switch -q --detach"])
@pytest.mark.parametrize("amend", ["", "--amend"])
def test_commits_are_made_again_on_the_users(dev, switch, amend):
    draft(dev, "a", f"""{switch}; sed -i s/^2$/box/ lines; git commit -qam One; git rm -qr src
        git commit -qm Two; echo s >> README; git stash -q; echo x > staged; git add staged""")
    dev.sh(f"""sed -i s/^19$/host/ lines; git commit -qa {amend} -m Mine; git tag mine
        git reflog expire --expire=now --all; git gc -q --prune=now""").ok()
    wanted = "Two\nOne\nMine\n" + "Files\n" * (not amend) + "First commit\nA  staged\n"
    result = refresh(dev, f"{HISTORY}; git tag; git stash list | wc -l")
    assert result.ok() == wanted + "mine\n1\n" and "conflict" not in result.err
    dev.hako("apply", "a").ok()
    assert dev.sh(HISTORY).ok() == wanted and text(dev, "lines") == BOTH


def test_a_commit_of_several_files_is_made_again_whole(dev):
    draft(dev, "a", """git mv src lib; git commit -qm Moved; git rm -q lines; mkdir lines
        echo x | tee lines/x README; git add -A; git commit -qm Replaced""")
    dev.sh("echo x > mine; git add mine; git commit -qm Mine").ok()
    assert refresh(dev, f"{HISTORY}; git ls-tree -r --name-only HEAD -- lib lines mine").ok() == (
        "Replaced\nMoved\nMine\nFiles\nFirst commit\nlib/deep/code\nlines/x\nmine\n")


def test_commits_in_a_submodule_keep_the_objects_that_the_user_has_pruned(user):
    user.sh("""set -e; git init -q ~/lib; cd ~/lib; echo old > file; git add .; git commit -qm Old
        cd ~/project; git -c protocol.file.allow=always submodule -q add ~/lib""").ok()
    draft(user, "a", "cd lib; echo x > new; git add new; git commit -qm Box")
    user.sh("""set -e; cd lib; git remote remove origin; git commit -q --amend -m Mine
        git reflog expire --expire=now --all; git gc -q --prune=now""").ok()
    assert refresh(user, "git -C lib log --format=%s").ok() == "Box\nOld\n"


def test_a_draft_without_commits_follows_the_user(user):
    draft(user, "a", "echo x > new; git add new; git branch kept")
    user.sh("git switch -qc other; git commit -q --allow-empty -m Mine").ok()
    assert refresh(user, f"git branch; {HISTORY}").ok() == (
        "  kept\n  main\n* other\nMine\nFirst commit\nA  new\n")


def test_a_conflict_can_be_settled_in_the_draft(user):
    draft(user, "a", "touch x; git add x; git commit -qm One;"
                     "echo box > README; git commit -qam Two")
    user.sh("echo host > README; git commit -qam Mine").ok()
    result = refresh(user, f"{HISTORY}; cat README; git log -1 --format=%s --branches=hako")
    assert result.ok() == ("One\nMine\nFirst commit\n M README\n"
                           "<<<<<<< the draft\nbox\n=======\nhost\n>>>>>>> the user\nTwo\n")
    assert "conflict: README" in result.err and "stay on hako/" in result.err
    for flags in [], ["--branch", "b"]:
        assert "markers in README" in user.hako("apply", "a", *flags).refused()
    draft(user, "a", "echo both > README; git commit -qam Both")
    user.hako("apply", "a").ok()
    assert user.sh(HISTORY).ok() == "Both\nOne\nMine\nFirst commit\n"


def test_what_cannot_be_marked_stays_a_conflict(dev):
    draft(dev, "a", "printf 'box\\0' > lines; rm -r README src; echo box > src; echo A=1 > .env")
    dev.sh("printf 'host\\0' > lines; echo host | tee README src/new; echo B=2 > .env").ok()
    assert "keeps its own lines" in refresh(dev).err
    conflicts = json.loads(dev.hako("apply", "a", "--json").out)["conflicts"]
    assert conflicts == [".env", "README", "lines", "src"]
    assert [text(dev, path) for path in ("lines", "README", "src/new", ".env")] == [
        "host\0", "host\n", "host\n", "B=2\n"]


def test_a_key_in_a_file_that_both_changed_stays_hidden_and_is_merged(dev):
    dev.write(".env", "A=1\nB=2\n")
    dev.sh("git add -f .env && git commit -qm Settings").ok()
    draft(dev, "a", "sed -i 1iNEW=3 .env")
    dev.sh("echo API_KEY=sk-dummy0123456789abcdefghij >> .env").ok()
    result = refresh(dev, "cat .env")
    assert "sk-dummy" not in result.ok() and "unless it can merge" in result.err
    dev.hako("apply", "a").ok()
    assert text(dev, ".env") == "NEW=3\nA=1\nB=2\nAPI_KEY=sk-dummy0123456789abcdefghij\n"


@pytest.mark.parametrize("box, host, cause", [
    ("git commit -q --allow-empty -m Box", "git switch -qc other", "go back to main"),
    ("git commit -q --amend -m Box", "git commit -q --allow-empty -m Mine", "--branch NAME"),
    ("git bisect start", "true", "finish or abort")])
def test_a_refusal_leaves_the_draft(user, box, host, cause):
    draft(user, "a", f"echo x > new; {box}")
    before = draft(user, "a", HISTORY)
    user.sh(f"echo x > mine; {host}").ok()
    assert cause in refresh(user).refused() and draft(user, "a", HISTORY) == before


def test_it_needs_a_draft(user):
    assert "--draft NAME" in user.box("true", "--refresh").refused()
    assert refresh(user, "cat README").ok() == "a project\n"


def test_a_kill_between_the_last_steps_loses_nothing(user):
    draft(user, "a", "echo x > new")
    user.write("mine", "x\n")
    holder, = user.path("~/.local/state/hako").glob("workspaces/*/drafts/a")
    result = user.run("strace", "-o", "/dev/null", "-P", holder / "review.new",
                      "--inject=?rename,?renameat,renameat2:signal=KILL", "hako", "--draft", "a",
                      "--refresh", "true", env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert result.status == -signal.SIGKILL
    assert changed(user, "a") == ["new"] and refresh(user, "cat new mine").ok() == "x\nx\n"

"""Commits that are made under review reach the host as if fetched."""

import pytest

from test_review import changed, dev, review, text

__all__ = ["dev"]

STATE = "git for-each-ref; git symbolic-ref -q HEAD; git status --short; git stash list; git fsck"
DATES = {"GIT_AUTHOR_DATE": "2020-01-01T00:00Z", "GIT_COMMITTER_DATE": "2020-01-01T00:00Z"}
COMMIT = "echo box >> README && git commit -qam 'From the box'"


@pytest.mark.parametrize("script", [
    f"{COMMIT} && git tag -a v1 -m v1 && git branch -qD old && echo x > staged && git add staged",
    f"git switch -qc topic/a && {COMMIT} && git gc -q",
    "git commit -q --amend -m Other && git branch -m old old/new",
    f"git switch -q --detach && {COMMIT}",
    "for n in 1 2; do echo $n >> README; git stash -q; done",
], ids=["commit", "branch", "rewrite", "detached", "stash"])
def test_git_ends_up_as_after_a_direct_run(dev, script):
    dev.sh("git branch old && cp -a . ../twin").ok()
    before = dev.sh(STATE).ok()
    review(dev, script, "--env", "GIT_*", env=DATES)
    assert dev.sh(STATE).ok() == before
    dev.hako("apply", "--yes").ok()
    dev.sh(script, cwd="~/twin", env=DATES).ok()
    state = STATE + " --no-dangling"
    assert dev.sh(state).ok() == dev.sh(state, cwd="~/twin").ok() != before


def test_commits_of_both_sides_survive(dev):
    review(dev, COMMIT)
    dev.sh("echo host >> lines && git commit -qam 'From the host' && git gc -q").ok()
    assert "From the box" in dev.hako("diff").ok()
    assert "commits are at hako/" in dev.hako("apply").ok()
    assert dev.sh("git log -1 --format=%s").ok() == "From the host\n"
    assert dev.sh("git log -1 --format=%s --branches=hako").ok() == "From the box\n"
    assert text(dev, "README").endswith("box\n") and text(dev, "lines").endswith("host\n")


def test_what_the_host_staged_or_packed_stays(dev):
    dev.sh("git branch packed && git pack-refs --all && git branch loose").ok()
    review(dev, f"git branch -qD packed && {COMMIT}")
    dev.sh("git pack-refs --all && git branch later && echo x >> lines && git add lines").ok()
    dev.hako("apply", "--yes").ok()
    assert dev.sh("git branch --format='%(refname:short)'; git status -s").ok().split() == [
        "later", "loose", "main", "M", "lines"]


def test_a_linked_worktree_is_reviewed_with_its_git_folder(user):
    user.sh("git worktree add -q ../linked").ok()
    review(user, f"git switch -qc topic && {COMMIT}; git config a.b c", cwd="~/linked")
    assert user.sh("git branch --list topic; git config a.b").out == ""
    assert user.hako("apply", cwd="~/linked").status == 1
    user.hako("apply", "--", ".git/config", cwd="~/linked").ok()
    assert user.sh("git status -sb; git log -1 --format=%s; git config a.b",
                   cwd="~/linked").ok() == "## topic\nFrom the box\nc\n"
    assert user.sh("git status -sb").ok() == "## main\n"


def test_hako_runs_nothing_that_the_box_configured(user):
    review(user, f"""{COMMIT}; echo '* filter=x diff=x merge=x' > .gitattributes
        printf '#!/bin/sh\\ntouch {user.home}/ran\\n' > run; chmod +x run
        for hook in reference-transaction post-index-change; do cp run .git/hooks/$hook; done
        for key in core.fsmonitor diff.external filter.x.clean diff.x.textconv core.pager \\
            uploadpack.packObjectsHook; do git config $key $PWD/run; done""")
    user.hako("apply", "--", "run").ok()
    user.hako("diff").ok()
    user.hako("apply", "--yes").ok()
    assert not user.path("~/ran").exists()
    user.sh("git status").ok()
    assert user.path("~/ran").exists()


def test_a_malformed_commit_is_refused(user):
    review(user, r"""echo x > new; blob=$(git hash-object -w new)
        tree=$(printf '100644 blob %s\t.git\n' $blob | git mktree)
        git branch bad $(git commit-tree -m Bad $tree)""")
    result = user.hako("apply")
    assert result.status == 125 and "not accepted" in result.err
    assert user.sh("git branch --list bad").ok() == "" and not user.path("new").exists()
    user.hako("apply", "--", ".").ok()
    assert text(user, "new") == "x\n"


def test_removing_the_repository_is_not_applied(dev):
    before = dev.sh(STATE).ok()
    review(dev, "rm -rf .git; mkdir empty")
    assert changed(dev) == ["empty"]
    dev.hako("apply", "--yes").ok()
    assert dev.sh(STATE).ok() == before

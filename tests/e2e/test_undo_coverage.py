"""Which files undo covers, and whose changes it takes back."""

import contextlib
import os
import re

import pytest

from test_undo import copies, run, start_waiting, tree, undo, work
from world import wait_for
from world.live import NO_INOTIFY, LiveBox

LARGE = os.urandom(300 << 10)  # more than is copied at each closing
LOSS = "undo cannot bring back what the run changed or removed at "


@pytest.mark.also_unbrokered
@pytest.mark.parametrize("script", [
    "git clean -fdxq", "mv data data2", "mv data data2; echo more >> data2/large; rm data2/a/b",
    "echo new | tee dev.sqlite3 data/large new.sqlite3", "truncate -s1 data/large; chmod 0 data",
    "mv data/large dev.sqlite3", "exec 3< data/large; rm data/large; echo x > /dev/fd/3",
    "mv data node_modules", "ln dev.sqlite3 x; rm dev.sqlite3; echo new > x",
    "python3 -c 'import shutil; shutil.copy2(\"data/large\", \"copy\")'"])
def test_ignored_files_come_back(user, script):
    user.write(".gitignore", "*.sqlite3\ndata/\n")
    user.write("dev.sqlite3", "rows")
    user.write("data/a/b", "set")
    user.write("data/large", LARGE)
    before = tree(user.project, skip=[".git"])
    run(user, f"({script}) 2>/dev/null; true")
    assert user.hako("diff", "--name-only").ok()
    undo(user)
    assert tree(user.project, skip=[".git", "node_modules"]) == before


@pytest.mark.brokered_only
def test_nothing_is_copied_until_it_is_touched(user):
    user.write("touched", "first")
    user.write("untouched", "second")
    run(user, "cat untouched > /dev/null; rm touched")
    saved = [path.read_bytes() for path in copies(user)]
    assert b"first" in saved and b"second" not in saved


@pytest.mark.also_unbrokered
def test_what_can_be_rebuilt_is_left_out_unless_git_tracks_it(user):
    left_out = ["node_modules/x/i.js", "sub/__pycache__/a.pyc", "target/CACHEDIR.TAG",
                "venv/pyvenv.cfg", "models/m"]
    covered = ["tracked/node_modules/i.js", "src/target/a.c", "build/notes", "env/prod"]
    for name in left_out + covered:
        user.write(name, "old")
    user.sh("git add tracked").ok()
    result = user.box("rm -rf *", "--checkpoint", "--rebuildable", "/models")
    assert result.status == 0
    assert LOSS + "models, node_modules, sub/__pycache__, target, venv" in result.err
    undo(user)
    assert [name for name in left_out + covered if user.path(name).exists()] == covered


@pytest.mark.also_unbrokered
def test_a_new_dependency_folder_stays_whole_and_is_no_loss(user):
    result = user.box("mkdir venv node_modules; touch venv/pyvenv.cfg venv/a node_modules/a new;"
                      " rm node_modules/a", "--checkpoint")
    assert (result.status, result.err) == (0, "")
    undo(user)
    assert sorted(os.listdir(user.path("venv"))) == ["a", "pyvenv.cfg"]
    assert not user.path("new").exists()


@pytest.mark.also_unbrokered
def test_a_run_cannot_make_a_folder_rebuildable(user):
    user.write("build/notes", "mine")
    run(user, "touch build/CMakeCache.txt; rm build/notes")
    undo(user)
    assert os.listdir(user.path("build")) == ["notes"]


@pytest.mark.parametrize("mark, folder", [("pom.xml", "target"), ("build.gradle", "build")])
def test_nor_can_it_by_a_file_beside_the_folder(user, mark, folder):
    notes = user.write(folder + "/notes", "mine")
    run(user, f"touch {mark}; rm -r {folder}")
    undo(user)
    assert notes.read_text() == "mine"


def test_undo_names_the_latest_run_that_it_could_take_back(user):
    run(user, "touch first")
    user.box("touch second").ok()
    named = re.search(r"has one is (\w+) .*touch first", user.hako("undo", "--yes").refused())
    user.hako("undo", "--yes", named[1]).ok()
    assert not user.path("first").exists() and user.path("second").exists()


def test_undo_says_what_is_still_held(user):
    run(user, "touch new .envrc")
    held = user.hako("undo", "--yes")
    assert held.status == 0 and "still held" in held.err
    user.hako("discard", "--yes").ok()
    dropped = user.hako("undo", "--yes")
    assert (dropped.status, dropped.err) == (0, "")


@pytest.mark.brokered_only
def test_undo_drops_the_removals_that_the_run_left_held_and_no_others(user):
    for path in ".envrc", ".mcp.json", ".git/hooks/pre-commit":
        user.write(path, "{}")
    user.box("rm .mcp.json").ok()
    run(user, "rm -rf * .envrc .git/*")
    assert "its removal was held" in user.hako("undo", "--yes").ok()
    user.box("git status && cat .envrc .git/config .git/hooks/pre-commit && ! cat .mcp.json").ok()
    user.hako("apply", "--yes").ok()
    user.sh("git status && cat .envrc .git/config .git/hooks/pre-commit && ! cat .mcp.json").ok()
    run(user, "rm .envrc")
    mistyped = user.hako("undo", "--yes", "--", ".envrc", "typo")
    assert mistyped.status == 125 and "no change at typo" in mistyped.err
    user.hako("undo", "--yes", "--", ".envrc").ok()
    user.box("cat .envrc").ok()


@pytest.mark.brokered_only
def test_a_dropped_removal_is_news_again_and_other_held_changes_are_not(user):
    user.write(".envrc", "")
    assert ".mcp.json" in user.box("touch .mcp.json").err
    for _ in range(2):
        assert ".envrc" in user.box("rm .envrc", "--checkpoint").err
        user.hako("undo", "--yes").ok()
    assert user.box("touch .mcp.json").err == ""


@pytest.mark.brokered_only
def test_a_loss_in_a_dependency_or_another_shared_folder_is_named(user):
    user.write("node_modules/x/i.js", "old")
    other = user.write("~/other/file", "old").parent
    added = user.box("touch node_modules/x/new ~/other/new", "--checkpoint", "--rw", str(other))
    assert (added.status, added.err) == (0, "")
    lost = user.box("echo | tee node_modules/x/i.js ~/other/file", "--checkpoint",
                    "--rw", str(other))
    assert lost.status == 0 and LOSS + "~/other, node_modules" in lost.err


@pytest.mark.brokered_only
def test_a_folder_that_is_too_large_to_save_is_left_where_it_was_moved(user):
    with user.write("data/huge", "").open("r+b") as file:
        os.posix_fallocate(file.fileno(), 0, (2 << 30) + (1 << 20))
    result = user.box("mv data data2", "--checkpoint")
    assert result.status == 0 and "does not cover the move of data to data2" in result.err
    assert "nothing to undo" in undo(user) and user.path("data2/huge").exists()


@pytest.mark.also_unbrokered
def test_a_write_through_another_name_is_undone(user):
    user.sh("echo old > a; ln a b; mkdir node_modules").ok()
    run(user, "echo new > b; ln README node_modules/x; echo new > node_modules/x")
    assert user.hako("diff", "--name-only").ok().split() == ["README", "a", "b"]
    undo(user)
    assert user.sh("cat a b README").ok() == "old\nold\na project\n"


@pytest.mark.brokered_only
def test_what_passes_a_guard_or_a_mask_is_undone(user):
    user.sh("git checkout -qb other; mkdir .vscode; echo {} | tee .mcp.json .vscode/tasks.json;"
            " git add .; git commit -qm other; git checkout -q main").ok()
    before = work(user), user.path(".git/config").read_text()
    run(user, "git checkout -q other; echo A=1 > .env; git config pull.rebase true")
    assert user.path(".mcp.json").exists() and user.path(".env").exists()
    undo(user)
    assert (work(user), user.path(".git/config").read_text()) == before


@pytest.mark.brokered_only
@pytest.mark.parametrize("size", [0, len(LARGE)])
def test_what_the_user_writes_during_a_run_stays(user, size):
    names = ["mine", "its", "its-then-mine", "mine-then-its", "its-mine-its", "replaced", "open"]
    for name in names:
        user.write(name, "." * size + "old\n")

    def add(*some):
        for name in some:
            with user.path(name).open("a") as file:
                file.write("mine\n")

    process = start_waiting(
        user, "exec 3>> open; echo box | tee -a its its-* replaced >&3; echo ready; read line;"
        " echo box | tee -a mine-then-its its-mine-its > /dev/null")
    add("mine", "its-then-mine", "mine-then-its", "its-mine-its", "open")
    user.sh("sed -i '$a mine' replaced; echo mine > new").ok()
    process.finish(b"\n").ok()
    assert "new" not in user.hako("diff", "--name-only").ok().split()
    shown = undo(user)
    assert {name: user.path(name).read_text()[size:].split() for name in names} == {
        "mine": ["old", "mine"], "its": ["old"], "its-then-mine": ["old", "box", "mine"],
        "mine-then-its": ["old", "mine"], "its-mine-its": ["old", "box", "mine"],
        "replaced": ["old", "box", "mine"], "open": ["old", "box", "mine"]}
    assert user.path("new").exists() and "its-mine-its (only as far as" in shown


@pytest.mark.brokered_only
@pytest.mark.parametrize("user_first", [True, False])
def test_a_file_that_both_have_open_is_undone_only_by_name(user, user_first):
    database = user.write("db", "old\n")
    with contextlib.ExitStack() as stack:
        if user_first:
            file = stack.enter_context(database.open("a"))
        process = start_waiting(user, "exec 3>> db; echo box >&3", "--name", "run")
        if not user_first:
            file = stack.enter_context(database.open("a"))
        print("mine", file=file, flush=True)
        process.finish().ok()
    assert "keep    db (another program" in undo(user) and "+box" in user.hako("diff").ok()
    assert database.read_text() == "old\nbox\nmine\n"
    undo(user, "run", "--", "db")
    assert database.read_text() == "old\n"


def test_without_the_broker_what_is_moved_out_of_a_left_out_folder_stays(unbrokered):
    unbrokered.write("data/only", "copy")
    unbrokered.sh("sleep 0.02").ok()  # until the clock for files has moved on
    run(unbrokered, "mv data data2; mv README moved; touch data2/new", "--rebuildable", "data")
    undo(unbrokered)
    assert unbrokered.sh("ls -d * data2/*").ok().split() == ["README", "data2", "data2/only"]


@pytest.mark.brokered_only
def test_each_of_three_boxes_is_shown_and_undone_alone(user):
    boxes = {name: LiveBox(user, "--checkpoint", "--name", name) for name in "abc"}
    for script in ["echo 1 > {0}", "git add {0}", "git branch {0}", "echo 2 >> {0}"]:
        for name, box in boxes.items():
            box.ok(script.format(name))
    for box in boxes.values():
        box.process.finish().ok()
    assert [user.hako("diff", name, "--name-only").ok() for name in "abc"] == ["a\n", "b\n", "c\n"]
    undo(user, "b")
    assert user.sh("git status -s; git branch --format='%(refname:short)'").ok().split() == [
        "AM", "a", "AM", "c", "a", "c", "main"]


@pytest.mark.brokered_only
def test_an_edit_after_a_kill_stays(world, user):
    process = start_waiting(user, "echo box | tee closed edited > /dev/null; exec 3> open 4> both")
    process.kill()
    process.finish()
    wait_for(lambda: not world.find("cat"))
    user.sh("sleep 0.2; echo mine | tee edited both").ok()
    undo(user)
    assert sorted(os.listdir(user.project)) == [".git", "README", "both", "edited"]


@pytest.mark.brokered_only
def test_without_inotify_the_run_is_still_undone_and_the_summary_says_what_is_unsure(user):
    result = user.run(*NO_INOTIFY, "hako", "--checkpoint", "sh", "-c", "echo new > README")
    assert result.status == 0 and "no inotify watch" in result.err
    undo(user)
    assert user.path("README").read_text() == "a project\n"


@pytest.mark.also_unbrokered
def test_named_paths_are_undone_alone(user):
    user.sh("mkdir -p gone/deep; touch gone/a gone/deep/b gone/deep/c").ok()
    run(user, "rm -r gone; mkdir new; touch new/a new/b; git add .; git commit -qam run",
        "--name", "run")
    head = user.sh("git rev-parse HEAD").ok()
    undo(user, "--", "../gone/deep/b", "a", cwd="new")
    assert user.sh("find gone new -type f | sort; git rev-parse HEAD").ok() == (
        "gone/deep/b\nnew/b\n" + head)
    undo(user, "run", "--", "gone")
    assert user.path("gone/a").exists() and user.path("new/b").exists()


@pytest.mark.parametrize("words, complaint", [
    (["--", "README"], "no change at README in run "), (["--", ""], "path is empty"),
    (["--"], "no path follows"), (["--", "../x"], "not in the workspace"),
    (["new"], "paths come after --"), (["run", "new"], "paths come after --"),
    (["run", "--to", "run"], "--to names the run"), (["--to", "none"], 'no run "none"')])
def test_a_bad_order_undoes_nothing(user, words, complaint):
    run(user, "touch new", "--name", "run")
    assert complaint in user.hako("undo", "--yes", *words).refused()
    assert user.path("new").exists()


def test_going_back_names_runs_that_saved_no_checkpoint(user):
    run(user, "touch first", "--name", "first")
    user.box("touch second").ok()
    run(user, "touch third")
    result = user.hako("undo", "--yes", "--to", "first")
    assert result.status == 0 and "1 of the later runs saved no checkpoint" in result.err
    assert sorted(os.listdir(user.project)) == [".git", "README", "second"]

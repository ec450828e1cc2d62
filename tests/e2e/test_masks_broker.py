"""What only the broker does for masks: it doubts git's index, and judges moves and programs."""

import pytest

from test_masks import DOTENV, KEY, SECRET, plant, readable
from world import kernel
from world.live import LiveBox

UNMASK = ["--unmask", "*"]
LIST = "git update-index --add --cacheinfo 100644,$(echo guess | git hash-object -w --stdin),"


@pytest.mark.parametrize("act", [f"{LIST}.env", f"{LIST}.env && git commit -qm own",
                                 "echo A=1 >.env && git add .env && git commit -qm own"],
                         ids=["listed", "committed", "made"])
def test_a_box_cannot_make_a_future_file_look_tracked(user, act):
    user.box(act).ok()
    plant(user, ".env", ".env.test")
    user.sh("git add .env.test").ok()
    assert readable(user) == [".env.test"]


@pytest.mark.parametrize("flags", [[], ["--read-only"], ["--review"]], ids=" ".join)
def test_a_fixture_with_a_plain_edit_is_readable_unless_the_user_has_untracked_it(user, flags):
    plant(user, ".env", ".env.test")
    user.sh("git add . && git commit -qm both && git rm -q .env && git commit -qm out").ok()
    user.box("git update-index --add --cacheinfo 100644,$(git rev-parse HEAD~:.env),.env").ok()
    for name in ".env", ".env.test":
        user.write(name, DOTENV + "PORT=81\n")
    assert readable(user, *flags) == [".env.test"]


FIXTURES = {".env": "URL=https://example.com\n", "web/.npmrc": "save-exact=true\n",
            "a.key": "-----BEGIN CERTIFICATE-----\n"}


def commit_fixtures(user):
    for name, text in FIXTURES.items():
        user.write(name, text)
    user.sh("git add . && git commit -qm fixtures").ok()


def add_keys(user):
    for name, text in FIXTURES.items():
        user.write(name, text + (KEY if name.endswith(".key") else DOTENV))


@pytest.mark.parametrize("flags", [[], ["--read-only"], ["--review"]], ids=" ".join)
def test_a_key_that_the_user_puts_into_a_tracked_file_is_hidden(user, flags):
    commit_fixtures(user)
    add_keys(user)
    assert readable(user, *flags) == []
    seen = user.box(f"git diff && git status -s && cat {' '.join(FIXTURES)}", *flags)
    assert seen.ok() == "".join(FIXTURES.values()) and "--unmask web/.npmrc" in seen.err
    assert readable(user, "--unmask", "*", *flags[:"--read-only" in flags]) == sorted(FIXTURES)


def test_git_works_around_such_a_key_and_the_file_opens_again_without_it(user):
    commit_fixtures(user)
    box = LiveBox(user)
    assert box.ok("git status -s; cat .env") == FIXTURES[".env"]
    add_keys(user)
    box.ok("echo 1 >new && git add -A && git commit -qam new && echo 2 >new && git stash -q")
    assert box.run("echo A=1 >>.env")[0] == 2
    assert box.run(f"grep -rs {SECRET} . || git log -p --all | grep {SECRET}")[0] == 1
    assert SECRET in user.path(".env").read_text()
    user.write(".env", FIXTURES[".env"] + "PORT=81\n")
    assert box.ok("git status -s") == " M .env\n"
    assert box.ok("echo KEY=own >>.env && tail -qn2 .env") == "PORT=81\nKEY=own\n"
    box.end()
    assert user.box("tail -n1 .env").ok() == "KEY=own\n"


def test_a_running_draft_keeps_such_a_file_as_it_began(user):
    commit_fixtures(user)
    user.write(".env", DOTENV)
    box = LiveBox(user, "--review")
    box.ok("git status; echo own=1 >>web/.npmrc")
    user.sh("git checkout -q .env").ok()
    user.write("web/.npmrc", DOTENV)
    assert box.ok("git status -s; cat .env web/.npmrc") == (
        " M web/.npmrc\n" + FIXTURES[".env"] + FIXTURES["web/.npmrc"] + "own=1\n")


@pytest.mark.parametrize("flags", [[], ["--review"]], ids=" ".join)
def test_such_a_file_follows_the_boxs_index(user, flags):
    commit_fixtures(user)
    user.sh("git checkout -qb other && echo B=b >>.env && git commit -qam b && "
            "git checkout -q -").ok()
    add_keys(user)
    box = LiveBox(user, *flags)
    assert "unable to unlink" in box.ok("git checkout -q other")
    assert box.ok("git status -s && cat .env") == FIXTURES[".env"] + "B=b\n"
    box.ok("git checkout -q - && git rm -rq --cached . && git add .")
    assert box.ok("git status -s && cat .env") == FIXTURES[".env"]
    assert "an uncommitted edit of yours" in box.end().err
    assert user.path(".env").read_text() == FIXTURES[".env"] + DOTENV


@pytest.mark.parametrize("flags", [[], ["--review"]], ids=" ".join)
def test_the_users_commit_of_such_an_edit_is_no_change_of_the_boxs(user, flags):
    commit_fixtures(user)
    add_keys(user)
    box = LiveBox(user, *flags)
    assert box.ok("echo 1 >new && git status -s && cat .env") == "?? new\n" + FIXTURES[".env"]
    user.sh("git commit -qam keys").ok()
    seen = "?? new\n" + FIXTURES[".env"] + ("" if flags else DOTENV)
    assert box.ok("git status -s && cat .env") == seen


def test_such_a_file_keeps_its_mode(user):
    user.script(".env", "true\n")
    user.sh("git add . && git commit -qm script && echo KEY=secret >>.env").ok()
    assert user.box("git status -s && ! grep secret .env").ok() == ""


def test_a_conflict_hides_a_tracked_file_only_while_it_lasts(user):
    commit_fixtures(user)
    user.sh("git checkout -qb other && echo B=b >>.env && git commit -qam b && git checkout -q - "
            "&& echo B=c >>.env && git commit -qam c && ! git merge other").ok()
    user.sh(f"echo TOKEN={SECRET} >>.env").ok()
    assert readable(user) == []
    user.sh("git reset -q --hard").ok()
    assert user.box("cat .env && echo A=1 >>.env").ok() == FIXTURES[".env"] + "B=c\n"


def test_a_fifo_in_place_of_the_index_does_not_stop_hako(user):
    commit_fixtures(user)
    add_keys(user)
    seen = user.box("rm .git/index && mkfifo .git/index && cat .env").ok()
    assert "TOKEN=" in seen and SECRET not in seen


def test_explain_knows_of_such_an_edit(user):
    commit_fixtures(user)
    assert " is writable" in user.hako("explain", "--path", ".env").ok()
    add_keys(user)
    for name in FIXTURES:
        assert " is masked" in user.hako("explain", "--path", name).ok()
    assert " is writable" in user.hako("explain", "--unmask", ".env", "--path", ".env").ok()


def test_a_box_gets_one_guess_at_such_a_key(user):
    commit_fixtures(user)
    add_keys(user)
    guess = ("git update-index --cacheinfo 100644,$(printf '" + FIXTURES[".env"] + DOTENV +
             "' | git hash-object -w --stdin),.env && echo A=1 >>.env")
    assert user.box("cat .env; " + guess).status == 2
    user.box("echo A=1 >>.env").ok()


def test_a_fixture_of_a_nested_repository_is_readable_as_git_has_it(user):
    plant(user, "lib/.env", "lib/.npmrc")
    user.sh("cd lib && git init -q && git add . && git commit -qm all && echo B=1 >>.env").ok()
    assert readable(user) == ["lib/.npmrc"]


@pytest.mark.parametrize("late", [False, True], ids=["before the run", "during it"])
def test_the_index_does_not_spare_the_end_of_a_link(user, late):
    user.box(f"{LIST}real").ok()
    plant(user, "real", "fixture")
    user.sh("git add fixture").ok()
    link = "ln -s real .env && ln -s fixture .env.test"
    user.sh("true" if late else link).ok()
    box = LiveBox(user)
    user.sh(link if late else "true").ok()
    assert SECRET not in box.ok("cat .env real" if late else "cat real .env")
    assert box.ok("cat .env.test fixture") == DOTENV * 2


def test_a_secret_is_not_moved_into_the_place_of_a_fixture(user):
    user.write("fixtures/.env", "A=1\n")
    user.sh("git add . && git commit -qm fixture").ok()
    box = LiveBox(user)
    plant(user, "app/.env")
    assert box.run("rm -r fixtures && mv app fixtures")[0] == 1
    assert SECRET not in box.ok("mv app other && cat other/.env")
    assert "--unmask app/.env" in box.end().err


@pytest.mark.parametrize("secret, flags", [
    ("app/.env", []), ("app/keys", ["--mask", "**/app/keys"]),
    ("app/keys/a", ["--mask", "**/app/keys/"])])
def test_no_move_unmasks_a_file_for_a_box_that_shares_the_folder_above(user, secret, flags):
    plant(user, f"inner/{secret}", "plain")
    user.sh("git init -q inner").ok()
    move = ["--", "mv", "app", "node_modules"]
    refused = user.hako(*flags, *move, cwd="inner")
    assert refused.status == 1 and "it would lose its mask" in refused.err
    assert readable(user, *flags) == ["plain"]
    user.hako(*UNMASK, *move, cwd="inner").ok()


@pytest.mark.parametrize("run", [
    "./tool.own", "ln -s tool.own link && ./link",
    "python3 -c 'import os; os.execve(os.open(\"tool.own\", os.O_PATH), [\"x\"], {})'"],
    ids=["name", "link", "descriptor"])
def test_a_masked_program_that_the_user_adds_is_not_run(user, run):
    masked, plain = LiveBox(user, "--mask", "*.own"), LiveBox(user)
    user.sh("cp /bin/true tool.own").ok()
    assert masked.run(run)[0] == (1 if "python" in run else 126)
    assert "--unmask tool.own" in masked.end().err
    plain.ok(f"rm -f link; {run}")


@pytest.mark.parametrize("lists", [{}, {".gitignore": "!.env\n"}, {".gitignore": "*\n!*/\n!.*"},
                                   {"a/.gitignore": "!b/.env\n"}], ids=str)
def test_git_adds_all_but_a_new_secret_in_a_subfolder(user, lists):
    for path, text in lists.items():
        user.write(path, text)
    box = LiveBox(user)
    plant(user, "a/b/.env", "a/b/.plain")
    assert box.ok("git add -A && git ls-files a/b") == "a/b/.plain\n"
    for path, text in lists.items():
        assert box.ok(f"git show :{path}") == text == box.ok(f"cat {path}")
    assert user.sh("git add -A && git ls-files a/b").ok() == "a/b/.env\na/b/.plain\n"


def test_a_refused_hard_link_from_a_guarded_file_is_reported(user):
    user.write(".envrc", "")
    refused = user.box("ln .envrc plain")
    assert refused.status == 1 and "--unguard .envrc" in refused.err
    assert "a hard link to .envrc" in user.hako("log").ok()
    user.box("ln .envrc plain", "--unguard", ".envrc").ok()


@pytest.mark.parametrize("depth, status", [(2, 0), (25, 1)])
def test_a_path_that_is_too_long_is_reported(user, depth, status):
    descend = f"import os\nfor _ in range({depth}): os.mkdir('n' * 200); os.chdir('n' * 200)"
    result = user.hako("python3", "-c", descend)
    assert (result.status, "too long to be judged" in result.err) == (status, bool(status))


def test_a_stand_in_is_kept_and_a_reader_that_cannot_start_is_reported(world, user):
    box = LiveBox(user)
    plant(user, ".env")
    assert "TOKEN=hidden-by-hako" in box.ok("cat .env")
    world.mount("/dev/null", "/usr/local/libexec/hako/hako-reader", flags=kernel.MS_BIND)
    assert "TOKEN=hidden-by-hako" in box.ok("cat .env")
    user.write(".env", f"OTHER_TOKEN={SECRET}\n")
    assert box.ok("cat .env") == ""
    assert "hako-reader failed: cannot" in box.end().err

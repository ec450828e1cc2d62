"""--on ssh://: a run on another machine is a draft, and hako's commands treat it as any run."""

import json
import os
import socket

import pytest

from world import layout, network, wait_for
from world.live import LiveBox
from world.remote import HOST, WITHOUT_HAKO

WAITS = "until test -e /tmp/go; do sleep 0.05; done"


def detached(user, far, script, *flags, name="job", **options):
    return user.box(script, *far.on, "--draft", name, "--detach", *flags, **options).ok().strip()


def let_go(user, name="job", path="/tmp/go"):
    """The command stays until the run ends it."""
    assert user.hako("exec", name, "--", "sh", "-c", f"touch {path}; sleep 1000").status == 137


def runs(user):
    return json.loads(user.hako("ps", "--json").ok())


def changed(user, *name):
    return user.hako("diff", "--name-only", *name).ok().split()


def test_the_command_runs_there_and_its_work_comes_back(user, far):
    user.write("old/gone", "")
    user.write("src/edited", "before\n")
    user.sh("git add -A && git commit -qm Files && echo uncommitted >>README").ok()
    result = user.box("""set -e; echo $HOME; cat ../README; cat; cd ..; git status --porcelain
        rm -r old; echo after >src/edited; ln -s README link; mkdir -p new/empty
        printf '#!/bin/sh' >new/tool; chmod +x new/tool; git add -A; git commit -qm There
        echo left >loose; echo errors >&2; exit 7""", *far.on, input="typed\n", cwd="src")
    assert (result.status, result.out) == (
        7, "/users/far\na project\nuncommitted\ntyped\n M README\n"), result.err
    assert result.err.startswith("errors\n") and result.err.count("held for review") == 1
    assert user.path("old/gone").exists() and not user.path("loose").exists()
    user.hako("apply", "--yes").ok()
    assert user.sh("git log -1 --format='%s %an'; git status --porcelain; cat src/edited link"
                   ).ok() == "There Test\n?? loose\nafter\na project\nuncommitted\n"
    assert os.access(user.path("new/tool"), os.X_OK) and not user.path("old").exists()
    wait_for(lambda: not far.processes("join") and not far.layer_file("loose"))


def test_a_run_without_a_change_leaves_nothing(user, far):
    result = user.box("git status --porcelain", *far.on)
    assert (result.ok(), result.err, runs(user)) == ("", "", [])
    assert changed(user) == []
    missing = user.hako(*far.on, "--detach", "no-such-program")
    assert missing.status == 127 and "command not found" in missing.err


def test_the_model_is_not_told_to_ask_for_what_is_refused_there(user, far):
    here, there = (user.box("cat $HAKO_INFO", *flags).ok() for flags in [[], far.on])
    assert "\nscreen: none\n" in there
    for flag in "--screen", "--host-port", "--rw":
        assert flag in here and flag not in there


def test_a_draft_goes_on_there_and_here(user, far):
    user.box("echo one >steps; git add -A; git commit -qm One", "--draft", "job").ok()
    user.box("echo two >>steps; rm README; git commit -qam Two", *far.on, "--draft", "job").ok()
    user.box("echo three >>steps; git commit -qam Three", "--draft", "job").ok()
    assert user.box("cat steps; ls; git status -s", *far.on, "--draft", "job").ok() == (
        "one\ntwo\nthree\nsteps\n")
    assert user.box("ls", *far.on, "--draft", "other").ok() == "README\n"
    user.hako("apply", "job", "--branch", "agent/job", "--yes").ok()
    assert user.sh("git log --format=%s -3 agent/job; ls").ok() == "Three\nTwo\nOne\nREADME\n"


def test_a_draft_that_is_a_copy_takes_its_index_along(user, far):
    user.sh("echo x >staged; git add staged").ok()
    for _ in range(2):
        assert user.box("git status -s", *far.on, "--draft", "job", "--wall", "landlock"
                        ).ok() == "A  staged\n"


@pytest.mark.parametrize("wall", ["native", "landlock"])
def test_read_only_folders_keep_their_modes(user, far, wall):
    user.sh("mkdir -p shut/in opened; touch shut/in/file; chmod 555 shut/in shut opened").ok()
    for script in "mkdir made; touch made/file; chmod 555 made; chmod 755 opened", "true":
        assert user.box(f"stat -c %a shut; echo x >>shut/in/file; {script}", *far.on,
                        "--wall", wall).ok() == "555\n"
    user.hako("apply").ok()
    assert user.sh("stat -c %a shut shut/in made opened; cat shut/in/file").ok().split() == [
        "555", "555", "555", "755", "x", "x"]


def test_a_linked_worktree(user, far):
    user.sh("git worktree add -q ../side && git worktree add -q ../third").ok()
    user.box("echo x >x; git add x; git commit -qm Side; git gc -q", *far.on, cwd="~/side").ok()
    user.hako("apply", "--yes", cwd="~/side").ok()
    assert user.sh("git log -1 --format=%s side; git -C ../third status -s && git fsck"
                   ).ok() == "Side\n"


@pytest.mark.parametrize("top", ["~/project", "/tmp/odd place", "/users/far/same"])
def test_files_that_spell_out_the_workspace_work_there(user, far, top):
    user.sh("""git init -q && git commit -q --allow-empty -m First && git worktree add -q .trees/in
        echo read >file; ln -s "$PWD/file" link""", cwd=user.mkdir(top)).ok()
    assert user.box("cat link; git -C .trees/in branch --show-current", *far.on, cwd=top
                    ).ok() == "read\nin\n"


def test_later_runs_send_only_what_changed(user, far):
    def sent_by(script):
        before = far.sent
        return user.box(script, *far.on, "--draft", f"d{before}").ok(), far.sent - before

    for name in "abc":
        user.write(f"data/{name}", os.urandom(1 << 20))
    user.sh("git add -A && git commit -qm Data").ok()
    assert sent_by("true")[1] > 6 << 20
    assert sent_by("true")[1] < 100 << 10
    user.sh("rm data/a; echo x >>data/b; mv README data/a; mkdir README").ok()
    listing = "find . -name .git -prune -o -type f -print | sort | xargs cksum"
    output, size = sent_by(listing)
    assert output == user.sh(listing).ok() and 1 << 20 < size < 1200 << 10
    far.account.sh("find ~/.cache -name c -path '*/data/*' -delete").ok()
    assert sent_by(listing)[0] == output


def test_masked_files_never_leave(user, far):
    user.write(".env", "PORT=3000\nAPI_KEY=sk-live-0123456789abcdef\n")
    user.write("deep/er/server.key", "-----BEGIN PRIVATE KEY-----\nkey-0123456789abcdef\n")
    user.write("private/notes", "notes-0123456789abcdef\n")
    user.write("plain", "plain-0123456789abcdef\n")
    user.box("true", "--draft", "job").ok()  # before the mask on private
    output = user.box("cat .env deep/er/server.key private/notes plain; git add -A; git status -s",
                      *far.on, "--draft", "job", "--mask", "private/").ok()
    assert "PORT=3000\nAPI_KEY=" in output and "A  plain" in output and "A  .env" not in output
    assert far.holds("plain-0123") and not far.holds("live-0123") + far.holds("key-0123")
    assert not far.holds("notes-0123")
    assert "live-0123" in user.box("cat .env", *far.on, "--unmask", ".env").ok()


def test_guarded_files_that_come_back_are_held(user, far):
    user.mkdir("docs")
    user.box("echo evil >.git/hooks/pre-commit; git config core.pager evil; echo evil >.envrc; "
             "echo fine >fine; ! touch docs/new", *far.on, "--ro", "docs").ok()
    listed = json.loads(user.hako("diff", "--json").ok())["changes"]
    assert {change["path"]: change["guarded"] for change in listed} == {
        ".git/hooks/pre-commit": True, ".git/config": True, ".envrc": True, "fine": False}
    result = user.hako("apply")
    assert result.status == 1 and result.err.count("is guarded") == 3
    assert user.path("fine").exists() and not user.path(".envrc").exists()
    assert not user.path(".git/hooks/pre-commit").exists()
    assert "evil" not in user.path(".git/config").read_text()


def test_the_network_rules_hold_there_and_can_be_changed(world, user, far):
    world.site("example.com")
    world.site("other.example.org")
    box = LiveBox(user, *far.on, "--allow", "example.com", "--name", "job")
    assert box.ok("curl -sS example.com") == "hello from example.com\n"
    assert box.run("curl -s other.example.org")[0] == 6
    wait_for(lambda: "other.example.org" in user.hako("log", "job", "--blocked").ok())
    user.hako("allow", "job", "other.example.org", "--save").ok()
    user.hako("revoke", "job", "example.com").ok()
    box.ok("curl -sS other.example.org && ! curl -s example.com")
    assert "--host-port" in user.hako("allow", "job", "--host-port", "5432").refused()
    assert f"--allow other.example.org --on ssh://{HOST}" in box.end().err
    user.box("curl -sS other.example.org", *far.on).ok()


def test_detach_ps_exec_diff_wait_and_attach(user, far):
    run = detached(user, far, f"echo early; echo 1 >a; echo 1 >b; {WAITS}; echo late; exit 3")
    listed, = runs(user)
    assert (listed["id"], listed["on"], listed["delay"]) == (run, f"ssh://{HOST}", None)
    assert f"on ssh://{HOST}" in user.hako("ps").ok()
    wait_for(lambda: changed(user, "job") == ["a", "b"])
    result = user.hako("exec", "job", "--", "sh", "-c", "rm b; cat >a; echo $HOME; exit 4",
                       input="2")
    assert (result.status, result.out) == (4, "/users/far\n")
    assert changed(user, "job") == ["a"] and "\n+2" in user.hako("diff", "job").ok()
    assert "hako wait job" in user.hako("apply", "job", "--yes").refused()
    let_go(user)
    assert user.hako("wait", "job").status == 3
    result = user.hako("attach", "job")
    assert (result.status, result.out) == (3, "early\nlate\n") and "hako apply job" in result.err
    log = user.hako("log", "job", "--json").ok()
    events = [json.loads(line)["event"] for line in log.splitlines()]
    assert events[:2] == ["start", "policy"] and "exec" in events and events.count("exit") == 1
    user.hako("discard", "job", "--yes").ok()
    assert runs(user) == []


def test_stop_keeps_the_work(user, far):
    detached(user, far, "echo x >work; exec sleep 1000")
    wait_for(lambda: far.layer_file("work"))
    user.hako("stop", "job").ok()
    assert user.hako("wait", "job").status == 143 and changed(user, "job") == ["work"]


def test_a_run_that_passes_its_disk_limit_brings_its_work_back(user, far):
    result = user.box("head -c 5M /dev/zero >work; exec sleep 1000", *far.on, "--disk", "100K")
    assert "disk limit" in result.err and changed(user) == ["work"]


def test_results_wait_there_until_there_is_room_here(world, user, far):
    state = user.mkdir("~/.local/state")
    world.mount("none", state, "tmpfs", options="size=4m,mode=777")
    ballast = user.write(state / "ballast", bytes(2 << 20))
    detached(user, far, "head -c 2M /dev/zero >work")
    wait_for(lambda: "fill this machine's disk" in (runs(user)[0]["delay"] or ""))
    ballast.unlink()
    assert changed(user, "job") == ["work"]
    user.hako("wait", "job").ok()


def test_signals_reach_the_command(user, far):
    process = user.start("hako", *far.on, "sh", "-c", f"trap 'exit 9' TERM; echo ready; {WAITS}")
    assert process.stdout.readline() == b"ready\n"
    process.terminate()
    assert process.finish().status == 9


def test_questions_are_asked_and_saved_here(world, user, far):
    world.site("example.com")
    detached(user, far, "curl -sS example.com >got && ! mktemp", "--ask", "--ask-command", "mktemp")
    for answer in [["approve", "--always"], ["reject"]]:
        question, = wait_for(lambda: runs(user)[0]["questions"])
        assert question["workspace"] == str(user.project)
        user.hako(*answer, question["id"]).ok()
    user.hako("wait", "job").ok()
    user.box("curl -sS example.com").ok()


def test_the_reviewer_and_the_notifier_run_here(user, far):
    user.script("~/review", "grep -q allowed")
    user.script("~/notify", "cat >>~/told")
    user.write("~/own.toml", 'approval.command = ["~/review"]\nnotify.command = ["~/notify"]\n')
    user.box("mktemp /tmp/allowed.XXX && ! mktemp", *far.on, "--policy", user.path("~/own.toml"),
             "--ask-command", "mktemp").ok()
    assert json.loads(user.path("~/told").read_text())["event"] == "exit"
    assert "by reviewer" in user.hako("log").ok()


@pytest.mark.parametrize("flag, port", [("8001:3000", 8001), ("auto", 3000)])
def test_published_ports_open_here_and_not_there(user, far, flag, port):
    data = user.write("data", os.urandom(5 << 20))
    detached(user, far, "exec python3 -m http.server -b 127.0.0.1 3000", "--publish", flag)
    wait_for(lambda: user.run("curl", "-fs", f"localhost:{port}/data").stdout == data.read_bytes())
    with pytest.raises(ConnectionRefusedError), network.in_internet():
        socket.create_connection(("127.0.0.1", port))
    user.hako("stop", "job").ok()
    assert user.run("curl", "-s", f"localhost:{port}").status == 7


@pytest.mark.parametrize("flags, named", [
    ("--ssh", "box.ssh"), ("--host-port 5432", "--host-port"), ("--ro /usr", "--ro"),
    ("--rw .", "--rw"), ("--x11", "--x11"), ("--socket /tmp/x", "--socket"),
    ("--direct", "always a draft"), ("--read-only", "always a draft"),
    ("--no-workspace", "needs a workspace"), ("--image oci:/tmp/x", "--image")])
def test_what_names_this_machine_is_refused_by_name(user, flags, named):
    assert named in user.hako("--on", "ssh://nowhere.example.com", *flags.split(), "true").refused()


@pytest.mark.parametrize("place", [
    "build", "ssh://", "ssh://-oProxyCommand=x", "ssh://-l@host", "ssh://a:b@host", "ssh://h/path",
    "ssh://host:0", "ssh://h;ls", "k8s://context", "k8s://-c/space", "k8s://c/Space", "http://h"])
def test_a_bad_place_is_refused(user, place):
    assert "write " in user.hako("--on", place, "true").refused()


def test_only_a_trusted_project_chooses_the_place(user, far):
    user.write(".hako.toml", f'box.on = "ssh://{HOST}"\n')
    result = user.box("echo $HOME")
    assert result.ok() == "/users/user\n" and "left out: box.on" in result.err and not far.sent
    user.hako("trust", "--yes").ok()
    assert user.box("echo $HOME").ok() == "/users/far\n"
    assert user.box("echo $HOME", "--on", "none").ok() == "/users/user\n"


def test_a_ceiling_lists_the_places(world, root):
    world.write("/etc/hako/policy.toml", 'box.on = "ssh://allowed.example.com"\n')
    assert "ceiling" in root.hako("explain", "--on", "ssh://other.example.com").refused()
    root.hako("explain", "--on", "ssh://allowed.example.com").ok()


def test_a_failure_to_connect_gives_the_reason(user, far):
    user.path("~/.ssh/far").unlink()
    assert "Permission denied" in user.hako(*far.on, "--draft", "job", "--detach", "true").refused()
    assert runs(user) == []
    user.box("true", "--draft", "job").ok()


@pytest.mark.parametrize("path, folder", [
    (layout.PATH, ".cache"), (WITHOUT_HAKO, ".cache"), (layout.PATH, ".local")])
def test_a_failure_over_there_names_the_machine_and_the_folder(user, far, path, folder):
    far.set_path(path)
    far.account.mkdir(f"~/{folder}").chmod(0o500)
    error = user.box("true", *far.on).refused()
    assert f"on ssh://{HOST}" in error and f"far/{folder}" in error and "out of reach" not in error


def test_the_users_ssh_agent_is_never_forwarded(user, far):
    user.start("ssh-agent", "-D", "-a", user.path("~/agent")).stdout.readline()
    user.env["SSH_AUTH_SOCK"] = user.path("~/agent")
    user.sh("echo ForwardAgent yes >>~/.ssh/config").ok()
    far.account.sh("echo 'echo \"[$SSH_AUTH_SOCK]\" >~/agent' >>~/.profile").ok()
    user.box("true", *far.on).ok()
    assert far.account.path("~/agent").read_text() == "[]\n"
    assert user.sh(f"ssh {HOST} 'echo $SSH_AUTH_SOCK'").ok().strip()


def test_the_users_own_connections_outlast_a_run(user, far):
    user.sh("printf 'ControlMaster auto\\nControlPath ~/.ssh/shared\\n' >>~/.ssh/config").ok()
    detached(user, far, WAITS)
    own = user.start("ssh", HOST, "echo up; cat")
    assert own.stdout.readline() == b"up\n"
    user.hako("stop", "job").ok()
    user.path("~/.ssh/far").unlink()  # only the shared connection gets in now
    user.box("true", *far.on).ok()
    assert own.finish("still\n").ok() == "still\n"


def test_hako_brings_its_programs_once(world, user, far):
    world.site("example.com")
    far.set_path(WITHOUT_HAKO)
    assert user.box("curl -sS https://example.com", *far.on, "--secret", "KEY@example.com",
                    env={"KEY": "k" * 20}).ok() == "hello from example.com\n"
    before = far.sent
    user.box("true", *far.on).ok()
    assert far.sent - before < 100 << 10 < before
    if not layout.is_sanitized():
        assert "libc.so" not in far.account.sh("ldd ~/.cache/*/programs/*/*/hako*/hako* 2>&1").out


def test_a_hako_or_a_machine_that_does_not_fit_is_refused(user, far):
    far.set_path(f"{far.account.home}/bin:{WITHOUT_HAKO}")
    uname = far.account.script("~/bin/uname", "echo Linux riscv64")
    assert "do not run on Linux riscv64" in user.box("true", *far.on).refused()
    uname.unlink()
    far.account.script("~/bin/hako", "exit 1")
    assert "cannot speak to the hako there" in user.box("true", *far.on).refused()
    far.account.script("~/libexec/hako/hako-remote",
                       'shift 2; exec /usr/local/libexec/hako/hako-remote join 0 "$@"')
    assert "cannot speak to the hako there" in user.box("true", *far.on).refused()


def test_the_agents_own_files_go_along(user, far):
    user.write("~/.claude/CLAUDE.md", "my instructions\n")
    user.write("~/dotfiles/skill/SKILL.md", "my skill\n")
    user.symlink("~/.claude/skills/mine", "../../dotfiles/skill")
    user.script("~/tools/guard.sh", "echo guarding")
    user.write("~/.claude/settings.json", json.dumps({
        "model": "mine", "env": {"OTHER_TOKEN": "ghp_" + "x" * 36},
        "hooks": {"PreToolUse": [{"hooks": [{"command": f"{user.home}/tools/guard.sh"}]}]}}))
    user.write("~/.claude.json", json.dumps({"projects": {str(user.project): {"trusted": True}}}))
    output = user.box("""cd ~/.claude; cat CLAUDE.md skills/mine/SKILL.md rules/hako.md
        $(jq -r '.. | .command? // empty' settings.json); jq -r .model settings.json
        jq ".projects[\\"$OLDPWD\\"].trusted" ~/.claude.json; echo $BASH_MAX_TIMEOUT_MS""",
                      *far.on, "--profile", "claude", env={"BASH_MAX_TIMEOUT_MS": "5"}).ok()
    assert output.startswith("my instructions\nmy skill\n# Your sandbox")
    assert output.endswith("guarding\nmine\ntrue\n5\n") and not far.holds("ghp_xxx")


@pytest.mark.parametrize("profile", ["claude", "codex", "copilot", "gemini", "opencode", "pi"])
def test_an_agent_need_not_be_installed_here(user, far, profile):
    result = user.box("true", *far.on, "--profile", profile)
    assert result.status == 0 and "installed" not in result.err and "warning" not in result.err


def test_a_hook_whose_program_is_not_there_stops_the_start(user, far):
    user.script("~/.local/bin/checker", "true")
    user.env["PATH"] = f"{user.home}/.local/bin:{user.env['PATH']}"
    user.write("~/.claude/settings.json",
               '{"hooks": {"Stop": [{"hooks": [{"command": "checker"}]}]}}')
    assert "checker, which that machine lacks" in user.box("true", *far.on, "--profile", "claude"
                                                           ).refused()
    far.account.script("~/bin/checker", "true")
    far.set_path(f"{far.account.home}/bin:{layout.PATH}")
    user.box("checker", *far.on, "--profile", "claude").ok()

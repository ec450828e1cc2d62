"""A run goes on without its terminal, and another can take its place."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from test_limits_disk import FILLING, small_disk
from test_terminal import PROMPT, boxed, shell, terminal  # noqa: F401
from test_walls import wall  # noqa: F401
from world import layout, machine, wait_for

DETACH = "\x1cd"
MODES = r"\033[?1049;2004;1003;1004h\033[?25l\033[>5u\033[>4;2m"
ON = [b"\033[?1049h", b"\033[?2004h", b"\033[?1003h", b"\033[?1004h", b"\033[?25l", b"\033[>5u",
      b"\033[>4;2m"]
OFF = [b"\033[?1049l", b"\033[?2004l", b"\033[?1003l", b"\033[?1004l", b"\033[?25h", b"\033[<1u",
       b"\033[>4m"]


def runs(user):
    return json.loads(user.hako("ps", "--all", "--json").ok())


def detach(user, script, *flags, **options):
    result = user.box(script, "--detach", *flags, **options)
    run, = result.ok().splitlines()
    return run


def kept(user):
    file, = user.home.glob(".local/state/hako/runs/*.output")
    return file


def gate(user):
    """The box waits at `read x <gate` until the result is called."""
    user.sh("mkfifo gate").ok()
    return lambda: user.sh("echo >gate").ok()


@pytest.fixture
def started(terminal):  # noqa: F811
    """Starts a script detached, from a terminal that is then closed."""
    def start(script, *flags):
        tty = terminal("hako", "--detach", *flags, "bash", "-c", script)
        assert tty.finish() == 0
        tty.close()
        return tty.shown.split()[-1].decode()
    return start


@pytest.fixture
def attach(terminal):  # noqa: F811
    def start(*words):
        tty = terminal("hako", "attach", *words)
        wait_for(tty.is_raw)
        return tty
    return start


def test_it_prints_the_id_holds_no_pipe_and_keeps_output_and_status(anyone):
    go = gate(anyone)
    run = anyone.sh("""id=$(hako --detach sh -c 'read x <gate; cat; echo late >&2; curl -s a.test
                       exit 7' <README 2>&1 3>&1) && echo "$id" """).ok().strip()
    assert [(each["id"], each["live"]) for each in runs(anyone)] == [(run, True)]
    follower = anyone.start("hako", "attach", run)
    go()
    for result in follower.finish(), anyone.hako("attach"):
        assert (result.status, result.out) == (7, "a project\nlate\n") and "a.test" in result.err
    assert anyone.hako("wait", run).status == 7


@pytest.mark.parametrize("words, status, message", [
    (["missing"], 127, "command not found"), (["./README"], 126, "Permission denied"),
    (["--ro", "/missing", "true"], 125, "/missing"),
    (["--detach-keys", "ctrl-m", "true"], 125, "no keys to detach")])
def test_a_failed_start_is_told_in_the_foreground(user, words, status, message):
    result = user.hako("--detach", *words)
    assert (result.status, result.out) == (status, "") and message in result.err


def test_a_loop_over_a_file_starts_a_run_for_each_line(user):
    user.write("list", "a\nb\nc\n")
    ids = user.sh('while read -r line; do hako --detach sh -c "echo $line; cat"; done <list').ok()
    assert [user.hako("attach", run).ok() for run in ids.split()] == ["a\nb\nc\n", "b\nc\n", "c\n"]


@pytest.mark.parametrize("flags, shown", [([], "subject\n"), (["--env", "PAGER"], "paged\n")])
def test_no_pager_waits_for_a_key_unless_it_is_passed(user, flags, shown):
    user.sh("git commit -q --allow-empty -m subject").ok()
    pager = "sed s/subject/paged/"
    for git in "git", f"git -c core.pager='{pager}'":
        run = detach(user, f"{git} log -1 --format=%s", *flags, env={"PAGER": pager})
        assert user.hako("attach", run).ok() == shown


def test_a_file_gets_the_text_without_the_terminal_s_sequences(user):
    run = detach(user, rf"printf '{MODES}\033[1;31mré\033(B\033[md\033]0;title\a\t"
                       r"\033]8;;http://a.test\033\\link\033]8;;\033\\\n\033[32m'")
    assert user.hako("attach", run).ok() == "réd\tlink\n"


def test_attach_names_a_question_that_waits(user, started, attach):
    started("/bin/false", "--ask", "--ask-command", "false")
    question, = wait_for(lambda: runs(user)[0]["questions"])
    tty = attach()
    tty.expect(f"hako approve {question['id']}")
    user.hako("approve", question["id"]).ok()
    assert tty.finish() == 1


@pytest.mark.parametrize("start, keys, status", [
    ("hako", ["C-\\", "d"], 0), ("hako --detach", ["C-\\", "d"], 0),
    ("hako --detach", ["Enter"], 7)])
def test_the_shell_goes_on_in_clean_lines(user, start, keys, status):
    def tmux(*arguments):
        return user.run("tmux", "-S", user.home / "tmux", *arguments).ok()
    user.script("job", r"printf 'input\n%070d\n%070d\n%070d\033[3A\r' 0 0 0; read a; exit 7")
    tmux("new-session", "-d", f"{start} ./job" + "; hako attach" * (start != "hako")
         + "; echo status $?; read a")
    wait_for(lambda: tmux("capture-pane", "-p").count("0" * 70) == 3)
    tmux("send-keys", *keys)
    wait_for(lambda: f"status {status}" in tmux("capture-pane", "-p"))
    assert "0" * 9 not in tmux("capture-pane", "-p")


def test_a_secret_s_command_can_prompt(terminal, user):  # noqa: F811
    user.script("~/bin/ask", "echo word? >&2; head -n1 </dev/tty")
    user.write(layout.USER_POLICY, '[secret.KEY]\ncommand = ["~/bin/ask"]\nhosts = ["a.test"]\n')
    tty = terminal("hako", "--detach", "sh", "-c", 'test "$KEY"')
    tty.expect("word?")
    tty.type("dummy-key-of-the-service\n")
    assert tty.finish() == 0
    assert user.hako("attach").status == 0


def test_wait_gives_the_first_failure_in_the_order_given(user):
    go = gate(user)
    slow = detach(user, "read x <gate; exit 3", "--name", "slow")
    quick, good, killed = (detach(user, script) for script in ("exit 4", "true", "sleep 1000"))
    assert "no run \"none\"" in user.hako("wait", slow, "none").refused()
    waiting = user.start("hako", "wait", good[:6], "slow", quick)
    assert user.hako("wait", quick).status == 4 and waiting.poll() is None
    go()
    assert waiting.finish().status == 3
    os.kill(next(run["pid"] for run in runs(user) if run["id"] == killed), signal.SIGKILL)
    assert [user.hako("wait", *ids).status for ids in ([good], [quick, slow], [killed])] == [
        0, 4, 137]
    wait_for(lambda: not user.world.running())


def test_unread_output_never_blocks_is_capped_and_goes_with_its_record(user):
    run = detach(user, "seq 700000")
    assert user.hako("wait", run).status == 0
    result = user.hako("attach", run)
    lines = result.ok().splitlines()[1:]
    assert lines == [str(n) for n in range(700001 - len(lines), 700001)] and len(lines) > 500000
    assert "were not kept" in result.err and kept(user).stat().st_size < 4300000
    record = kept(user).with_suffix(".jsonl")
    record.write_text("".join(json.dumps({**json.loads(line), "time": 1}) + "\n"
                              for line in record.read_text().splitlines()))
    user.hako("gc", "--all", "--yes").ok()
    assert not list(record.parent.iterdir())


def test_attach_gives_what_was_missed_with_the_modes_and_a_redraw(user, started, attach):
    go = gate(user)
    run = started(f"printf '{MODES}first'; read x <gate; echo missed; exec python3 -c '"
                  "import os, signal as s; all = s.SIGWINCH, s.SIGINT\n"
                  "s.pthread_sigmask(s.SIG_BLOCK, all); open(\"ready\", \"w\")\n"
                  "while s.sigwait(all) != s.SIGINT: print(*os.get_terminal_size())\n"
                  "exit(7)'")
    tty = attach(run)
    tty.expect("first")
    tty.type(DETACH)
    assert tty.finish() == 0 and tty.modes() == tty.first_modes
    assert all(off in tty.shown for off in OFF) and f"hako attach {run}".encode() in tty.shown
    go()
    wait_for(user.path("ready").exists)
    tty = attach()
    tty.expect("missed")
    tty.expect("80 24")  # as it was
    assert all(on in tty.shown for on in ON) and b"first" not in tty.shown
    tty.resize(40, 100)
    tty.expect("100 40")
    tty.type("\x03")
    assert tty.finish() == 7 and tty.modes() == tty.first_modes


def test_queries_are_answered_while_detached_and_never_replayed(user, started, attach):
    asks = r"\033[6n\033]11;?\a\033[?u\033P+q544e\033\\\033]52;c;YQ==\a\033[c"
    started(f"stty raw -echo; for turn in 1 2; do printf '<{asks}>'; read -rd c reply;"
            " echo \"$reply\" >reply$turn; read -rn1; done")
    wait_for(lambda: user.path("reply1").exists() and user.path("reply1").read_bytes())
    assert user.path("reply1").read_bytes() == b"\033[1;1R\033[?62;22\n"
    tty = attach()
    tty.expect("<>")
    tty.type("x")
    tty.expect("<\033[6n\033]11;?\a")
    tty.type("minec-")
    assert tty.finish() == 0 and user.path("reply2").read_text() == "mine\n"
    assert user.hako("attach").ok() == "<><>"


def test_a_query_that_a_client_never_showed_is_answered_when_it_goes(user, started, attach):
    go = gate(user)
    run = started(r"stty raw -echo; read x <gate; printf '\033[6n'; read -rd R reply; exit 7")
    tty = attach()
    tty.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: ") T " in Path(f"/proc/{tty.process.pid}/stat").read_text())
    go()
    wait_for(lambda: b"\033[6n" in kept(user).read_bytes())
    tty.process.kill()
    assert user.hako("wait", run).status == 7


def test_a_client_that_stalls_dies_or_is_replaced_leaves_the_run_alone(user, started, attach):
    started("while read -r line; do seq $line; echo \"done $line\"; touch $line; done; exit 7")
    stalled = attach()
    stalled.type("100000\r")  # and it reads no more
    wait_for(user.path("100000").exists)
    killed = attach()
    assert stalled.finish() == 0 and b"another terminal" in stalled.shown
    killed.process.kill()
    closed = attach()
    closed.close()
    closed.process.wait()
    last = attach()
    last.type("\x1a")  # no shell could continue it
    last.type("2\r")
    last.expect("done 2")
    last.type("\x04")
    assert last.finish() == 7


def test_a_foreground_run_is_detached_by_the_keys(world, user, shell, attach):  # noqa: F811
    user.script("job", f"printf '{MODES}before'; read line; echo \"got $line\"; exit 7")
    shell.type("hako ./job; echo status $?\n")
    shell.expect("before")
    assert "has not been detached" in user.hako("attach").refused()
    shell.type(DETACH)
    shell.expect("status 0")
    shell.expect(PROMPT)
    assert all(off in shell.shown for off in OFF) and shell.modes() == shell.first_modes
    shell.close()
    shell.process.wait()
    tty = attach()
    tty.type("this\r")
    assert tty.finish() == 7 and b"got this" in tty.shown and all(on in tty.shown for on in ON)


@pytest.mark.parametrize("flags, passing, detaching", [
    ([], "\x1cx\033[200~\x1cd\033[201~d", "\033[92;5u\033[92;5:3u\033[100u"),
    ([], "\033[27;5;92~x\x1c", "\033[27;5;92~d"),
    (["--detach-keys", "ctrl-q"], DETACH, "\x11"),
    (["--detach-keys", "none"], DETACH, None)])
def test_only_the_user_s_own_keys_detach(user, boxed, flags, passing, detaching):  # noqa: F811
    tty = boxed(rf"stty raw -echo; printf '\034d\021started'; head -c {len(passing)} >keys;"
                " echo read; sleep 1000", *flags)
    tty.expect("started")
    tty.type(passing)
    tty.expect("read")
    assert user.path("keys").read_text() == passing
    if detaching:
        tty.type(detaching)
        assert tty.finish() == 0
    assert runs(user)[0]["live"]


def test_until_it_is_detached_a_run_is_one_with_the_process_that_was_started(
        world, boxed):  # noqa: F811
    tty = boxed("exec python3 -c 'import signal as s; all = s.SIGUSR1, s.SIGUSR2\n"
                "s.pthread_sigmask(s.SIG_BLOCK, all); print(\"started\")\n"
                "while True: print(s.sigwait(all).name)'")
    tty.expect("started")
    os.killpg(tty.process.pid, signal.SIGUSR1)
    tty.expect("SIGUSR1")
    tty.process.send_signal(signal.SIGUSR2)
    tty.expect("SIGUSR2")
    assert tty.shown.count(b"SIGUSR1") == 1
    tty.process.kill()
    wait_for(lambda: not world.running())


def test_a_stopped_job_goes_on_when_the_process_that_was_started_is_continued(
        user, boxed):  # noqa: F811
    def stop(pid):
        os.kill(pid, signal.SIGSTOP)
        wait_for(lambda: ") T " in Path(f"/proc/{pid}/stat").read_text())
    tty = boxed("echo started; read a; exit 7")
    tty.expect("started")
    supervisor = runs(user)[0]["pid"]
    stop(tty.process.pid)
    stop(supervisor)
    wait_for(lambda: all(") T " in each.read_text()
                         for each in Path(f"/proc/{supervisor}").glob("task/*/stat")))
    tty.process.send_signal(signal.SIGCONT)
    tty.type("\r")
    assert tty.finish() == 7


def test_stopping_a_suspended_run_ends_the_shell_s_job(world, user, shell):  # noqa: F811
    shell.type("hako sh -c 'echo job-$HAKO; exec sleep 1000'\n")
    shell.expect("job-1")
    shell.type("\x1a")
    shell.expect("Stopped")
    user.hako("stop").ok()
    shell.expect("Exit 143")


def test_it_outlives_tmux(world, user, attach):
    def tmux(*arguments):
        return user.run("tmux", "-S", user.home / "tmux", *arguments).ok()
    tmux("new-session", "-d", "hako --detach sh -c 'read a; echo got $a; read b; exit $b';"
         " exec hako attach")
    wait_for(lambda: any(b"attach joined" in record.read_bytes()
                         for record in user.home.glob(".local/state/hako/runs/*.jsonl")))
    tmux("send-keys", "one", "Enter")
    wait_for(lambda: "got one" in tmux("capture-pane", "-p"))
    tmux("kill-server")
    tty = attach()
    tty.type("7\r")
    assert tty.finish() == 7


def test_a_command_is_told_of_a_question_and_of_the_end(user):
    told = user.write("~/told", "")
    user.script("~/bin/tell", "cat >>~/told")
    user.write(layout.USER_POLICY, 'notify.command = ["~/bin/tell"]\n')
    run = user.hako("--detach", "--name", "job", "--ask", "--ask-command", "false", "false").ok()
    question = json.loads(wait_for(told.read_text))
    user.hako("approve", question["id"]).ok()
    wait_for(lambda: told.read_text().count("\n") == 2)
    common = {"v": 1, "run": run.strip(), "name": "job", "workspace": str(user.project),
              "detached": True}
    assert question.items() >= {**common, "event": "question", "kind": "command"}.items()
    assert json.loads(told.read_text().splitlines()[1]) == {**common, "event": "exit", "status": 1}


def test_a_box_cannot_choose_that_command(user):
    user.script("tell", "touch ~/told")
    user.write(".hako.toml", f'notify.command = ["touch", "{user.home}/told"]\n')
    assert "notify.command" in user.hako("true").err
    user.write(layout.USER_POLICY, f'notify.command = ["{user.project}/tell"]\n')
    assert "notify.command" in user.hako("true").refused()
    assert not user.path("~/told").exists()
    user.hako("trust", "--yes").ok()
    user.hako("true").ok()
    assert user.path("~/told").exists()


def test_behind_a_stronger_wall(started, attach, wall):  # noqa: F811
    started("echo missed; read a; stty size; exit $a", *wall)
    tty = attach()
    tty.expect("missed")
    tty.type("7\r")
    assert tty.finish() == 7 and b"24 " in tty.shown


def test_a_nested_box_reads_a_pipe(user):
    run = detach(user, "unshare -U cat", "--nested", input="piped\n")
    assert user.hako("attach", run, stdin=subprocess.DEVNULL).ok() == "piped\n"


def wait_for_rest(world):
    """On a small disk, a hako that watches it looks four times a second at least."""
    def switches():
        return [[line for line in status.read_text().splitlines() if "ctxt" in line]
                for pid in world.running() for status in Path(f"/proc/{pid}").glob("task/*/status")]

    def is_at_rest():
        with contextlib.suppress(OSError):
            before = switches()
            time.sleep(0.6)
            return before == switches()
    wait_for(is_at_rest)


def test_an_idle_run_never_wakes_and_its_disk_is_watched_again_when_it_does(world, user):
    if not world.brokered:
        pytest.skip("without the broker, nothing tells hako that the box has woken")
    small_disk(world, user)
    go = gate(user)
    detach(user, "sleep 1000", "--profile", "claude", env={"ANTHROPIC_API_KEY": "dummy-" * 8})
    user.run(*machine.without("landlock"), "hako", "--detach", "--wall", "native", "sleep",
             "1000").ok()
    run = detach(user, "exec 3<>gate; touch made; read x <&3; printf %063000000d 0 >big;"
                 " read x <&3")
    wait_for(user.path("made").exists)
    wait_for_rest(world)
    go()
    result = user.hako("attach", run)
    assert result.status == 124 and FILLING in result.err


@pytest.mark.brokered_only
def test_a_sleeping_draft_is_watched_again_when_it_only_sets_a_time(world, user):
    world.mount("none", user.mkdir("~/.local/state"), "tmpfs", options="size=64m,mode=777")
    user.write("large", b"x" * (31 << 20))
    user.write("touch.py", "import os, signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, [10])\n"
               "print('ready', flush=True); signal.sigwait([10])\n"
               "os.utime('large'); signal.pause()")
    run = detach(user, "exec python3 touch.py", "--draft", "a")
    output = user.path(f"~/.local/state/hako/runs/{run}.output")
    wait_for(lambda: b"ready" in output.read_bytes())
    wait_for_rest(world)
    os.kill(*world.find("python3", "touch.py"), signal.SIGUSR1)
    assert user.hako("wait", run).status == 124


HIDERS = {
    "descriptor": ("", "os.write(fd, data)"),
    "mapping": ("os.ftruncate(fd, len(data)); kept = mmap.mmap(fd, 0); os.closerange(fd, 99)",
                "kept[:] = data"),
    "socket": ("socket.send_fds(a, [b'x'], [fd]); os.close(fd)",
               "os.write(socket.recv_fds(b, 1, 1)[1][0], data)")}


@pytest.mark.parametrize("hide, fill", HIDERS.values(), ids=HIDERS)
def test_a_sleeping_box_that_holds_a_file_stays_watched(world, user, hide, fill):
    small_disk(world, user)
    user.write("fill.py", "import mmap, os, socket, time\na, b = socket.socketpair()\n"
               "data = b'x' * (60 << 20)\nfd = os.open('big', os.O_RDWR | os.O_CREAT)\n"
               f"{hide}\ntime.sleep(0.8)\n{fill}\ntime.sleep(1000)\n")
    result = user.hako("attach", detach(user, "exec python3 fill.py"))
    assert result.status == 124 and FILLING in result.err


def test_a_run_that_ends_before_its_caller_is_back_still_starts_with_success(user):
    go = gate(user)
    user.write("~/.config/hako/policy.toml", f"""[secret.KEY]
        command = ["sh", "-c", "cd {user.project}; touch asked; read x <gate; echo a-dummy-value"]
        hosts = ["example.com"]""")
    front = user.start("hako", "--detach", "sh", "-c", "exit 4")
    wait_for(user.path("asked").exists)
    front.send_signal(signal.SIGSTOP)
    go()
    wait_for(lambda: [run.get("status") for run in runs(user)] == [4])
    child = Path(f"/proc/{front.pid}/task/{front.pid}/children").read_text().strip()
    wait_for(lambda: ") Z " in Path(f"/proc/{child}/stat").read_text())
    front.send_signal(signal.SIGCONT)
    assert front.finish().ok().split() == [runs(user)[0]["id"]]

"""A run on another machine outlasts its connections, its terminal and its keeper."""

import contextlib
import fcntl
import os
import random
import re
import select
import signal
from pathlib import Path

import pytest

import test_terminal
from test_detach import DETACH
from test_remote import WAITS, changed, detached, let_go, runs
from world import layout, wait_for
from world.proc import open_files
from world.remote import HOST, WITHOUT_HAKO

boxed, shell, terminal = test_terminal.boxed, test_terminal.shell, test_terminal.terminal


def kill_keeper(user, far, number=signal.SIGKILL):
    def alone():  # a child has the keeper's command line until it starts its own program
        found = far.processes("run") + far.processes("rejoin")
        return len(found) == 1 and found[0]

    with open(os.pidfd_open(wait_for(alone))) as keeper:
        signal.pidfd_send_signal(keeper.fileno(), number)
        assert select.select([keeper], [], [], 60)[0]


@pytest.mark.parametrize("seed", range(3))
def test_cuts_at_random_moments_lose_nothing(user, far, seed):
    chance = random.Random(f"{layout.seed()} {seed}")
    data = chance.randbytes(3 << 20)
    user.write("given", data)
    far.allowance = lambda: chance.randrange(16 << 10, 3 << 20)
    result = user.box("tee typed; cp given copied; for n in $(seq 200); do /bin/echo $n; done >&2",
                      *far.on, "-q", input=data[::-1])
    assert (result.status, result.stdout == data[::-1]) == (0, True), result.err
    assert [int(line) for line in result.err.split("\n") if line.isdigit()] == [*range(1, 201)]
    assert far.cuts >= 4 and user.hako("log").ok().count("exec      /bin/echo ") == 200
    user.hako("apply").ok()
    assert user.path("copied").read_bytes() == data
    assert user.path("typed").read_bytes() == data[::-1]


def test_a_cut_while_the_programs_are_brought(user, far):
    far.set_path(WITHOUT_HAKO)
    far.allowance = iter([100 << 10, 2 << 20, 1 << 40]).__next__
    assert user.box("echo there", *far.on).ok() == "there\n" and far.cuts == 2


def test_a_detached_run_goes_on_while_this_machine_is_away(user, far):
    detached(user, far, "until test -e go; do sleep 0.05; done; seq 100000; echo x >done")
    with far.away():
        assert "out of reach" in wait_for(lambda: runs(user)[0]["delay"])
        assert "out of reach" in user.hako("allow", "job", "example.com").refused()
        assert "out of reach" in user.hako("diff", "job").err
        let_go(far.account, path="go")
        wait_for(lambda: far.layer_file("done") and not far.processes("supervise"))
    result = user.hako("attach", "job")
    assert result.ok().split() == list(map(str, range(1, 100001)))
    assert changed(user, "job") == ["done", "go"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_run_outlasts_a_restart_of_this_machine(user, far, number):
    run = detached(user, far, f"/bin/echo early; {WAITS}; /bin/echo late; echo x >work; exit 5")
    wait_for(lambda: "/bin/echo early" in user.hako("log", "job").ok())
    kept, = user.path("~/.local/state/hako").rglob(f"{run}*output")
    wait_for(lambda: b"early" in kept.read_bytes())  # a killed keeper loses what it is passing on
    kill_keeper(user, far, number)
    assert "another machine" in user.box("true", "--draft", "job").refused()
    user.hako("gc").ok()
    user.hako("exec", "job", "--", "true").ok()
    kill_keeper(user, far)
    let_go(far.account)
    wait_for(lambda: not far.processes("supervise"))
    result = user.hako("attach", run)
    assert result.status == 5 and result.out.split()[-1] == "late" and "early" in result.out
    assert changed(user, "job") == ["work"]
    log = user.hako("log", run).ok()
    assert log.count("exec      /bin/echo early") == log.count("exec      /bin/echo late") == 1


def test_a_busy_log_has_each_line_once_after_many_restarts(user, far):
    run = detached(user, far, "until test -e /tmp/go; do /bin/echo $((n += 1)); sleep 0.01; done;"
                   " echo; echo $n")
    for _ in range(10):
        user.hako("exec", "job", "--", "true").ok()
        kill_keeper(user, far)
    let_go(far.account)
    last = int(user.hako("attach", run).ok().split()[-1])
    logged = re.findall(r"exec +/bin/echo (\d+)", user.hako("log", run).ok())
    assert list(map(int, logged)) == [*range(1, last + 1)]


def test_a_line_of_the_log_that_a_restart_has_torn_costs_no_other(user, far):
    run = detached(user, far, f"/bin/echo early; {WAITS}; /bin/echo late")
    wait_for(lambda: "exec      /bin/echo early" in user.hako("log", run).ok())
    kill_keeper(user, far)
    record = user.path(f"~/.local/state/hako/runs/{run}.jsonl")
    lines = record.read_text().splitlines(keepends=True)
    torn = max(n for n, line in enumerate(lines) if "early" in line and '"exec"' in line)
    record.write_text("".join(lines[:torn]) + lines[torn][:20])
    let_go(far.account)
    user.hako("attach", run).ok()
    log = user.hako("log", run).ok()
    assert log.count("exec      /bin/echo early") == log.count("exec      /bin/echo late") == 1


def test_a_dead_keepers_late_connection_does_not_shut_the_next_keeper_out(user, far):
    run = detached(user, far, f"{WAITS}; echo x >work; exit 5")
    kill_keeper(user, far)
    user.hako("exec", "job", "--", "true").ok()
    late = far.account.run("/usr/local/libexec/hako/hako-remote", "join", "1", run, "dead",
                           "600000", "0", input="")
    assert late.ok().startswith("@hako ready ")
    let_go(far.account)
    assert user.hako("wait", "job").status == 5 and changed(user, "job") == ["work"]


def test_a_killed_keeper_is_not_taken_for_the_runs_end(user, far):
    detached(user, far, f"echo begun; {WAITS}; exit 5")
    waiting, attached = (user.start("hako", word, "job") for word in ["wait", "attach"])
    assert attached.stdout.readline() == b"begun\n"
    wait_for(lambda: any(name.endswith(".jsonl") for name in open_files(waiting.pid))
             and b"hako-extras" in os.readlink(b"/proc/%d/exe" % waiting.pid))
    waiting.send_signal(signal.SIGSTOP)  # or it might bring a keeper before the other has looked
    kill_keeper(user, far)
    told = attached.finish()
    assert told.status == 125 and "goes on" in told.err
    waiting.send_signal(signal.SIGCONT)
    let_go(far.account)
    assert waiting.finish().status == 5


def test_the_first_request_after_a_restart_is_carried_out(user, far):
    detached(user, far, "echo x >work; exec sleep 1000")
    wait_for(lambda: far.layer_file("work"))
    kill_keeper(user, far)
    assert changed(user, "job") == ["work"]
    kill_keeper(user, far)
    user.hako("stop", "job").ok()


def test_no_request_after_a_restart_waits_for_a_machine_that_is_out_of_reach(user, far):
    detached(user, far, "exec sleep 1000")
    with far.away():
        kill_keeper(user, far)
        assert "out of reach" in user.hako("diff", "job").err
        kill_keeper(user, far)
        assert "out of reach" in user.hako("stop", "job").refused()
    assert user.hako("attach", "job").status == 143


def test_the_work_outlasts_a_restart_of_that_machine(user, far):
    detached(user, far, "echo x >work; exec sleep 1000")
    wait_for(lambda: far.layer_file("work"))
    with far.away():
        there = far.processes("supervise") + far.processes("join")
        for number in signal.SIGSTOP, signal.SIGKILL:
            for pid in there:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
        wait_for(lambda: not far.processes("supervise"))
    result = user.hako("attach", "job")
    assert result.status == 137 and "killed on that machine" in result.err
    assert changed(user, "job") == ["work"]


def test_a_machine_that_is_gone_can_be_given_up(user, far):
    detached(user, far, "exec sleep 1000")
    with far.away():
        wait_for(lambda: runs(user)[0]["delay"])
        assert "hako stop again" in user.hako("stop", "job").refused()
        user.hako("stop", "job").ok()
    assert user.hako("wait", "job").status == 125
    user.hako("discard", "job", "--yes").ok()


def test_a_stop_waits_for_the_connection(user, far):
    detached(user, far, "exec sleep 1000")
    with far.away():
        wait_for(lambda: runs(user)[0]["delay"])
        user.hako("stop", "job").refused()
    assert user.hako("attach", "job").status == 143


def test_a_terminal_with_its_size_keys_and_filter(boxed, far):
    tty = boxed("stty size; trap 'stty size' WINCH; trap 'exit 7' INT; read line;"
                r" echo got $line; printf '\033]52;c;?\a'; while :; do sleep 0.05; done",
                *far.on)
    tty.expect("24 80\r\n")
    tty.type("this\r")
    tty.expect("this\r\ngot this\r\n")
    far.cut()
    tty.resize(50, 132)
    tty.expect("50 132")
    tty.type("\x03")
    assert tty.finish() == 7 and tty.modes() == tty.first_modes and b"]52" not in tty.shown


def test_detaching_and_attaching_on_a_terminal(terminal, shell, far):
    shell.type(f"hako --on ssh://{HOST} --draft job --env PS1=there'> ' sh\n")
    shell.expect("there> ")
    shell.type(DETACH)
    shell.expect("detached")
    shell.expect(test_terminal.PROMPT)
    shell.close()
    other = terminal("hako", "exec", "job", "--", "sh", "-c", "read line; echo \"$line $TERM\"")
    wait_for(other.is_raw)
    other.type("an\r")
    other.expect("an xterm")
    again = terminal("hako", "attach", "job")
    wait_for(again.is_raw)
    again.type("exit 6\r")
    assert again.finish() == 6


def test_an_interrupt_before_the_start_leaves_no_run(user, far):
    def takes_interrupts():  # it is listed a moment earlier
        blocked = re.search(r"SigBlk:\t(\w+)", Path(f"/proc/{process.pid}/status").read_text())[1]
        return int(blocked, 16) >> signal.SIGINT - 1 & 1

    with far.stalled():
        process = user.start("hako", *far.on, "touch", "made")
        wait_for(lambda: runs(user) and takes_interrupts())
        process.send_signal(signal.SIGINT)
        assert process.finish().status == 130
    assert runs(user) == [] and not far.layer_file("made")


def test_an_interrupt_during_the_upload_frees_the_mirror(user, far):
    user.box("true", *far.on).ok()
    lock, = far.account.path("~/.cache/hako-remote").glob("*/.lock")
    with open(lock) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        process = user.start("hako", *far.on, "touch", "made")
        wait_for(lambda: far.processes("receive"))
        process.send_signal(signal.SIGINT)
        assert process.finish().status == 130
        wait_for(lambda: not far.processes("receive"), 45)  # a holder gives up after a minute
    assert runs(user) == [] and user.box("ls made", *far.on).status == 2


def test_a_run_waits_until_the_last_ones_draft_is_cleared_away(user, far):
    user.box("true", *far.on).ok()
    wait_for(lambda: not far.processes("join"))
    lock, = far.account.path("~/.local/state/hako/workspaces").glob("*/review.lock")
    with open(lock) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        state = far.account.write(f"{lock.parent}/review/state", "")
        assert "another hako is using" in user.box("true", *far.on).refused()
        state.unlink()
        process = user.start("hako", *far.on, "echo", "there")
        with open(os.pidfd_open(wait_for(lambda: far.processes("supervise"))[0])) as supervisor:
            assert not select.select([supervisor], [], [], 2)[0]  # a live run gets less patience
    assert process.finish().ok() == "there\n"


def test_programs_that_another_run_may_have_brought_are_not_removed(user, far):
    far.set_path(f"{far.account.home}/bin:{WITHOUT_HAKO}")
    far.account.script("~/bin/rm", 'echo "$@" >>~/removed; exec /bin/rm "$@"')
    user.box("true", *far.on).ok()
    programs, = far.account.path("~/.cache/hako-remote/programs").iterdir()
    assert str(programs) not in far.account.path("~/removed").read_text().split()
    (programs / "libexec/hako/hako-remote").unlink()
    user.box("true", *far.on).ok()
    assert str(programs) in far.account.path("~/removed").read_text().split()


def test_several_drafts_start_at_once(user, far):
    for n in range(4):
        user.write("number", f"{n}\n")
        detached(user, far, f"{WAITS}; cp number seen", name=f"d{n}")
    more = [user.start("hako", *far.on, "--draft", f"e{n}", "cat", "number") for n in range(4)]
    assert [process.finish().ok() for process in more] == ["3\n"] * 4
    for n in range(4):
        let_go(user, f"d{n}")
        user.hako("wait", f"d{n}").ok()
        assert user.hako("diff", f"d{n}").ok().endswith(f"\n+{n}\n")

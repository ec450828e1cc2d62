"""The box's processes: how they start and end, and what they inherit."""

import os
import signal
import socket
import subprocess

import pytest

from world import kernel, wait_for
from world.layout import PYTHON
from world.proc import read_each

CAP_SYS_PTRACE = 19
DECOY = "decoy-secret"


@pytest.mark.parametrize("script, status", [
    ("exit 0", 0), ("exit 7", 7), ("exit 255", 255), ("kill -TERM $$", 143), ("kill -9 $$", 137)])
def test_the_exit_status_is_the_commands(user, script, status):
    result = user.box(script)
    assert (result.status, result.out) == (status, "")


@pytest.mark.parametrize("command, status", [("no-such-program", 127), ("./README", 126)])
def test_a_command_that_cannot_start(user, command, status):
    result = user.hako("--", command)
    assert (result.status, result.out) == (status, "") and command in result.err


def test_arguments_arrive_unchanged(user):
    arguments = ["--help", "", "a b", "*", "$HOME", "日本語", "--", "x" * 100_000]
    assert user.hako("printf", "%s\n", *arguments).ok().split("\n")[:-1] == arguments


def test_with_no_command_the_shell_runs(user):
    assert user.hako(input="echo $HAKO ${BASH_VERSION:+bash}").ok() == "1 bash\n"


def test_there_are_no_privileges(anyone):
    """Without a user namespace the bounding set stays, and NoNewPrivs keeps it out of reach."""
    bare = anyone.world.wall == "landlock"
    kinds = ["Inh", "Prm", "Eff", "Amb"] + ["Bnd"] * (not bare)
    for process in ["self"] if bare else ["self", "1"]:
        lines = anyone.box(f"cat /proc/{process}/status").ok().splitlines()
        status = {line.split(":")[0]: line.split(":", 1)[1].strip() for line in lines}
        assert {status[f"Cap{kind}"] for kind in kinds} == {"0" * 16}
        assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")


def test_the_thread_that_mounted_is_gone_before_the_command(anyone):
    """The others are the file broker's, which keeps the right to read the box's memory."""
    assert anyone.hako("--nested", "ls", "/proc/1/task").ok() == "1\n"
    shown = anyone.box("grep -hE '^(CapPrm|Seccomp):' /proc/1/task/*/status | cut -f2").ok()
    brokers = 1 if kernel.landlock_abi() >= 9 else 2  # the second finishes connects
    assert [int(word, 16) for word in shown.split()] == [0, 2, *[1 << CAP_SYS_PTRACE, 2] * brokers]


@pytest.mark.parametrize("count", [1, None])
def test_the_command_has_the_callers_processors(user, count):
    taskset = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))]
    show = ["grep", "Cpus_allowed:", "/proc/self/status"]
    assert user.run(*taskset, "hako", *show).ok() == user.run(*taskset, *show).ok()


def test_every_namespace_is_new(anyone):
    script = "cd /proc/$$/ns && readlink user mnt pid net ipc uts cgroup"
    inside, outside = anyone.box(script).ok().split(), anyone.sh(script).ok().split()
    assert len(inside) == 7 and not set(inside) & set(outside)


def test_the_environment_is_an_allowlist(anyone):
    given = {"TERM": "xterm", "LC_TIME": "C", "AWS_SECRET_ACCESS_KEY": DECOY, "UNHEARD_OF": DECOY,
             "SSH_AUTH_SOCK": DECOY, "CARGO_REGISTRY_TOKEN": DECOY, "NPM_TOKEN": DECOY,
             "NODE_AUTH_TOKEN": DECOY, "UV_PUBLISH_TOKEN": DECOY}
    lines = anyone.hako("env", env=given).ok().splitlines()
    assert {"TERM=xterm", "LC_TIME=C", "LANG=C.UTF-8", "HAKO=1"} <= set(lines)
    assert not [line for line in lines if DECOY in line]


def test_env_passes_and_sets_variables(user):
    result = user.box('echo "$ONE $MY_A $MY_B $SET ${UNSET-unset} ${OTHER-unset}"',
                      "--env", "ONE", "--env", "MY_*", "--env", "SET=a=b", "--env", "UNSET",
                      env={"ONE": 1, "MY_A": 2, "MY_B": 3, "OTHER": 4})
    assert result.ok() == "1 2 3 a=b unset unset\n"


def test_no_process_inside_shows_the_hosts_environment(world, anyone):
    if not world.has_root:
        pytest.skip("only root can read the environment of the box's pid 1")
    process = anyone.start("hako", "sleep", "600", env={"SECRET": DECOY})
    command, = wait_for(lambda: world.find("sleep", "600"))
    namespace = os.readlink(f"/proc/{command}/ns/pid")
    namespaces = read_each((f"/proc/{pid}/ns/pid" for pid in world.running()), os.readlink)
    inside = [int(path.parts[2]) for path, each in namespaces.items() if each == namespace]
    environments = {pid: open(f"/proc/{pid}/environ").read() for pid in [process.pid, *inside]}
    assert len(environments) == (4 if world.wall == "landlock" else 3)
    assert [pid for pid, text in environments.items() if DECOY in text] == [process.pid]


def test_pid_1_cannot_be_inspected_or_killed(anyone):
    result = anyone.box("cat /proc/1/environ; readlink /proc/1/fd/*; kill -9 1; kill -STOP 1;"
                        " timeout 60 strace -p 1; echo $?")
    assert result.ok() == "1\n"


def test_host_processes_are_out_of_reach(anyone):
    victim = anyone.world.bystander(anyone, "600")
    script = f"ps -eo args | grep -x 'sleep 600'; kill {victim.pid}; echo ran"
    assert anyone.box(script).ok() == "ran\n"
    assert victim.poll() is None
    assert anyone.sh(script).ok() == "sleep 600\nran\n"
    assert victim.wait(10) == -signal.SIGTERM


def test_the_process_group_does_not_reach_outside(user):
    result = user.sh("trap 'echo hit' USR1; hako -- sh -c 'kill -USR1 0'; echo $?")
    assert result.ok() == f"{128 + signal.SIGUSR1}\n"


def test_descriptors_are_not_inherited(anyone):
    folder = os.open(anyone.write("~/private/key", DECOY).parent, os.O_RDONLY)
    script = f"cat /proc/self/fd/{folder}/key; ls /proc/$$/fd"
    outside, inside = (run(script, pass_fds=[folder]) for run in (anyone.sh, anyone.box))
    os.close(folder)
    assert DECOY in outside.out
    assert inside.ok().split() == ["0", "1", "2"]


def test_a_file_given_as_input_cannot_be_reopened_for_writing(anyone):
    given = anyone.write("~/input", "original\n")
    script = "cat; chmod 600 /proc/self/fd/0; echo changed > /proc/self/fd/0"
    with given.open() as stream:
        assert anyone.box(script, stdin=stream).out == "original\n"
        assert (given.read_text(), given.stat().st_mode & 0o777) == ("original\n", 0o644)
        anyone.sh(script, stdin=stream).ok()
    assert given.read_text() == "changed\n"


def test_a_folder_given_as_input_is_no_way_out(user):
    folder = os.open(user.write("~/private/key", DECOY).parent, os.O_RDONLY)
    outside, inside = (run("cat /proc/self/fd/0/key", stdin=folder) for run in (user.sh, user.box))
    os.close(folder)
    assert outside.out == DECOY and inside.out == ""


def test_output_redirected_to_one_file_is_whole_and_in_order(user):
    user.sh("hako -- sh -c 'for i in $(seq 500); do echo $i; echo $i >&2; done; seq 100000'"
            " > ~/log 2>&1").ok()
    numbers = [n for n in range(1, 501) for _ in range(2)] + list(range(1, 100_001))
    assert user.path("~/log").read_text().split() == list(map(str, numbers))


def test_closed_standard_descriptors(user):
    user.sh("hako -- sh -c 'echo noise; echo noise >&2; touch made' <&- >&- 2>&-").ok()
    assert user.path("made").exists()


def test_signals_start_as_they_would_outside(user):
    command = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    assert user.hako(*command).ok() == user.run(*command).ok()


def test_the_umask_and_descriptor_limit_are_the_callers(user):
    result = user.sh("umask 027; ulimit -Sn 512; hako -- sh -c 'umask; ulimit -Sn'")
    assert result.ok() == "0027\n512\n"


def connect_script(address):
    return [PYTHON, "-c", "import socket\nprint(socket.socket(socket.AF_UNIX)"
                          f".connect_ex({address!r}) == 0)"]


@pytest.mark.parametrize("path", ["/run/service.sock", "/tmp/service.sock", "~/service.sock",
                                  "/var/lib/service.sock", "\0abstract-service"])
def test_host_sockets_are_out_of_reach(world, anyone, path):
    abstract = path.startswith("\0")
    address = path if abstract else str(anyone.path(path))
    with socket.create_server(address, family=socket.AF_UNIX):
        if not abstract:
            world.remove_later(address)
            os.chmod(address, 0o777)
        assert anyone.run(*connect_script(address)).ok() == "True\n"
        assert anyone.hako(*connect_script(address)).ok() == "False\n"


def test_the_hosts_shared_memory_is_out_of_reach(world, user):
    segment = user.run("ipcmk", "-M", "4096").ok().split()[-1]
    world.defer(subprocess.check_call, ["ipcrm", "-m", segment])
    assert "4096" in user.run("ipcs", "-m").ok()
    assert "4096" not in user.hako("ipcs", "-m").ok()


def test_orphans_are_reaped(user):
    user.box("pid=$(sh -c 'true & echo $!'); while test -e /proc/$pid; do sleep 0.01; done").ok()


def test_background_processes_end_with_the_command(world, anyone):
    anyone.box("setsid sleep 600 & until pgrep -x sleep; do :; done").ok()
    assert not world.find("sleep", "600")


def test_kill_9_ends_the_whole_tree(world, anyone):
    world.site("example.com")
    process = anyone.start("hako", "--allow", "example.com", "sh", "-c", "trap '' TERM HUP;"
                           " curl -s http://example.com; setsid sleep 600 & sleep 600")
    wait_for(lambda: len(world.find("sleep", "600")) == 2)
    process.kill()
    wait_for(lambda: not world.running())


def test_kill_9_at_any_moment_of_the_start_leaves_nothing(world, user):
    for step in range(1, 41):
        assert user.run("timeout", "--foreground", "-s", "KILL", step / 2000,
                        "hako", "sleep", "600").status == 137
    wait_for(lambda: not world.running())


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP"])
def test_a_signal_to_hako_reaches_the_command(user, name):
    process = user.start("hako", "sh", "-c", f"trap 'exit 9' {name}; echo ready; sleep 600 & wait")
    assert process.stdout.readline() == b"ready\n"
    process.send_signal(getattr(signal, f"SIG{name}"))
    assert process.finish().status == 9

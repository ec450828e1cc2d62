"""Limits hold for the whole tree, and some by default. The world delegates no cgroup."""

import json
import os
from pathlib import Path

import pytest

from world import machine
from world.layout import PYTHON, USER_POLICY
from world.live import LiveBox

HOLD_MEMORY = """
import os, sys, time
for _ in range(4):
    ready, tell = os.pipe()
    if os.fork() == 0:
        os.setsid()
        held = b"x" * (60 << 20)
        os.write(tell, b".")
        time.sleep(600)
    os.read(ready, 1)
time.sleep(float(sys.argv[1]))
"""
FORK_40 = """
import os, sys, time
for count in range(40):
    try:
        if os.fork() == 0:
            time.sleep(600)
    except BlockingIOError:
        sys.exit(f"refused after {count}")
time.sleep(float(sys.argv[1]))
"""


def test_time_ends_a_tree_that_ignores_signals(world, anyone):
    result = anyone.box("trap '' TERM HUP INT; setsid sleep 600 & sleep 600", "--time", "1s")
    assert result.status == 124 and "time" in result.err
    assert not world.find("sleep", "600")


def test_a_run_within_its_limits_is_undisturbed(anyone):
    result = anyone.box("exit 3", "--time", "1h", "--memory", "1G", "--processes", "100")
    assert (result.status, result.err) == (3, "")


def test_memory_is_summed_over_the_tree(anyone):
    anyone.hako("--memory", "1G", PYTHON, "-c", HOLD_MEMORY, 0.5).ok()
    result = anyone.hako("--memory", "160M", PYTHON, "-c", HOLD_MEMORY, 600)
    assert result.status == 124 and "memory" in result.err


def test_memory_in_files_of_dev_shm_counts(user):
    script = "head -c 200M /dev/zero > /dev/shm/held && sleep $0"
    user.hako("--memory", "1G", "sh", "-c", script, 0).ok()
    result = user.hako("--memory", "100M", "sh", "-c", script, 10)
    assert result.status == 124 and "memory limit" in result.err


def test_reserved_address_space_is_not_memory(user):
    user.hako("--memory", "200M", PYTHON, "-c",
              "import mmap, time; m = mmap.mmap(-1, 8 << 30, prot=0); time.sleep(0.5)").ok()


def test_processes_makes_fork_fail(user):
    user.hako("--processes", "100", PYTHON, "-c", FORK_40, 0).ok()
    result = user.hako("--processes", "20", PYTHON, "-c", FORK_40, 0)
    assert "refused after" in result.err and 10 < int(result.err.split()[2]) < 20


@pytest.mark.parametrize("lacking", [[], ["landlock"]], ids=["usual", "no-landlock"])
def test_the_limit_is_exact(user, lacking):
    prefix = machine.without(*lacking) if lacking else []
    result = user.run(*prefix, "hako", "--processes", "8", "sh", "-c",
                      "for n in 1 2 3 4 5 6 7 8 9; do sleep 600 & echo $n; done")
    assert (result.status, result.out.split()[-1]) == (2, "7")


def test_processes_cannot_be_raised_from_inside(user):
    assert user.hako("--processes", "20", "prlimit", "--nproc=100", "true").status == 1


def test_the_users_other_processes_do_not_count(user):
    for _ in range(15):
        user.start("sleep", "600")
    assert user.box("echo a | cat | cat", "--processes", "10").ok() == "a\n"


def test_processes_holds_for_root(root):
    root.hako("--processes", "100", PYTHON, "-c", FORK_40, 0.5).ok()
    result = root.hako("--processes", "20", PYTHON, "-c", FORK_40, 600)
    assert result.status == 124 and "process" in result.err


def cap_in_force(account, *flags):
    """With a share of 2000 processes, the default is 1000. The rlimit counts init too."""
    share = ["prlimit", "--nproc=2000", "hako"]
    told = json.loads(account.run(*share, "explain", "--json", *flags).ok())["limits"]["processes"]
    if account.world.wall == "landlock":  # it has no rlimit, and counts the processes
        return told["value"]
    held = account.run(*share, *flags, "prlimit", "--nproc", "--raw", "--noheadings", "-oSOFT,HARD")
    assert held.ok().split() == [str(told["value"] + 2)] * 2  # with init and its broker
    return told["value"]


def test_the_default_cap_leaves_room_for_the_rest_of_the_machine(user):
    table = min(int(Path("/proc/sys/kernel", name).read_text())
                for name in ["pid_max", "threads-max"])
    assert int(user.hako("bash", "-c", "ulimit -Hu").ok()) - 1 <= table / 4
    assert cap_in_force(user) == 1000 and cap_in_force(user, "--processes", "1500") == 1500


def test_a_project_raises_the_default_cap_only_once_it_is_trusted(user):
    user.write(".hako.toml", "limits.processes = 500")
    assert cap_in_force(user) == 500
    user.write(".hako.toml", "limits.processes = 1500")
    assert cap_in_force(user) == 1000
    user.write(USER_POLICY, "limits.processes = 1800")
    assert cap_in_force(user) == 1500
    user.write(USER_POLICY, "")
    user.hako("trust", "--yes").ok()
    assert cap_in_force(user) == 1500


def test_a_ceiling_does_not_raise_the_default_cap(world, user, root):
    world.write("/etc/hako/policy.toml", "limits.processes = 1500")
    assert cap_in_force(user) == 1000 and cap_in_force(user, "--processes", "1500") == 1500


def test_the_default_cap_holds_for_root(root):
    command = ["prlimit", "--nproc=60", "hako"]
    root.run(*command, "--processes", "50", PYTHON, "-c", FORK_40, 0.3).ok()
    result = root.run(*command, PYTHON, "-c", FORK_40, 600)
    assert result.status == 124 and "limit of 30 (default)" in result.err
    assert "--processes (limits.processes)" in result.err


def test_the_box_and_not_hako_is_first_to_go_when_memory_runs_out(anyone):
    own = Path("/proc/self/oom_score_adj").read_text()
    box = LiveBox(anyone)
    assert box.ok("cat /proc/self/oom_score_adj") == "1000\n"
    assert anyone.hako("exec", "--", "cat", "/proc/self/oom_score_adj").ok() == "1000\n"
    assert Path(f"/proc/{box.process.pid}/oom_score_adj").read_text() == own
    assert box.ok("echo 0 > /proc/self/oom_score_adj; cat /proc/self/oom_score_adj") == "1000\n"
    if anyone.world.wall == "landlock":  # its init is no pid 1, and has to outlast the box
        return
    for file in "oom_score_adj", "oom_adj", "task/1/oom_score_adj":
        assert box.run(f"echo 1 > /proc/1/{file}")[0] == 2
    assert box.ok("cat /proc/1/oom_score_adj") == "1000\n"


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is only one processor")
class TestCpus:
    ALL = sorted(os.sched_getaffinity(0))
    WIDEN = f"taskset -c {','.join(map(str, ALL))} nproc"

    def test_the_box_cannot_widen_them(self, anyone):
        assert anyone.box(f"taskset -c {self.ALL[0]} {self.WIDEN}").ok() == f"{len(self.ALL)}\n"
        box = LiveBox(anyone, "--cpus", "1", "--nested")
        assert box.ok(f"nproc; {self.WIDEN}") == "1\n1\n"
        assert anyone.hako("exec", "--", "sh", "-c", self.WIDEN).ok() == "1\n"
        assert sorted(os.sched_getaffinity(box.process.pid)) == self.ALL

    def test_they_are_among_the_callers(self, user):
        shown = user.run("taskset", "-c", self.ALL[-1], "hako", "--cpus", "500",
                         "grep", "Cpus_allowed_list", "/proc/self/status").ok()
        assert shown.split()[1] == str(self.ALL[-1])

    def test_a_guest_has_no_more(self, world, user):
        box = LiveBox(user, "--wall", "gvisor", "--cpus", "1")
        box.ok(self.WIDEN)
        runsc = [pid for pid, line in world.running().items() if "runsc-sandbox" in line[0]]
        assert runsc and len(os.sched_getaffinity(min(runsc))) == 1
        machine = ["explain", "--wall", "vm", "--vm-cpus", "2"]
        assert "-smp 2" in user.hako(*machine).ok()
        assert "-smp 1" in user.hako(*machine, "--cpus", "1").ok()


def test_explain_and_doctor_name_the_defaults(user):
    for command in "explain", "doctor":
        shown = user.hako(command).ok()
        assert "memory runs out" in shown and "fill a disk" in shown
        assert "by an rlimit" in shown or user.world.wall == "landlock"
    told = user.hako("explain", "--json", "--disk", "1G", "--cpus", "3").ok()
    limits = json.loads(told)["limits"]
    assert (limits["disk"]["value"], limits["cpus"]["value"]) == (1 << 30, 3)


def test_explain_says_that_limits_without_a_cgroup_are_approximate(user):
    assert "approximate" in user.hako("explain", "--memory", "1G", "--processes", "20").ok()


@pytest.mark.parametrize("flag, value", [
    ("--time", "soon"), ("--time", "-1s"), ("--time", "9" * 30 + "h"), ("--memory", "1X"),
    ("--memory", "9" * 15 + "G"), ("--processes", "1.5"), ("--processes", "-3"),
    ("--disk", "0"), ("--disk", "lots"), ("--cpus", "0"), ("--cpus", "0.5")])
def test_a_bad_limit_is_refused(user, flag, value):
    result = user.box("echo started", flag, value)
    assert (result.status, result.out) == (125, "") and flag in result.err
